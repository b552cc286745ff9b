#include "format/view/wakers.h"

void wakers_add(struct wakers *wakers, uint32_t group, const char *text, const struct blame *blame,
		struct stack stack)
{
	if (!blame->waker)
		return;

	AUTO(free)
	char *name = xasprintf("%swoken by %s", text, blame->waker_function ?: blame->waker);
	uint32_t id = ranking_add(&wakers->functions, group, name, stack);

	if (blame->waker_function)
		ranking_add(&wakers->threads, id, blame->waker, stack);
}

void wakers_done(struct wakers *wakers)
{
	ranking_done(&wakers->functions);
	ranking_done(&wakers->threads);
}

struct ranked_list wakers_of_group(const struct wakers *wakers, const struct profile_info *info,
				   uint32_t group)
{
	return ranking_children(&wakers->functions, info, group);
}

char *wakers_describe_threads(const struct wakers *wakers, const struct profile_info *info,
			      const struct ranked *function)
{
	struct ranked_list threads = ranking_children(&wakers->threads, info, function->id);
	char *text;

	if (threads.count > 1)
		text = xasprintf("in %s and %zu more", threads.items->name, threads.count - 1);
	else
		text = threads.count ? xasprintf("in %s", threads.items->name) : xstrdup("");
	vector_done(&threads);
	return text;
}
