#include "format/view/focus.h"

#include <string.h>

#include "format/view/function_totals.h"
#include "profile/copy.h"
#include "profile/waits.h"

static bool is_called(const struct function_total *function, const char *text)
{
	size_t len = strlen(text);
	const char *rest = strncmp(function->name, text, len) == 0 ? function->name + len : "?";

	return !*rest || strcmp(rest, frame_styles[function->kind].suffix) == 0 ||
	       strncmp(rest, " (", strlen(" (")) == 0;
}

static int compare_claims(const struct function_total *a, const struct function_total *b,
			  const char *text)
{
	return COMPARE(is_called(a, text), is_called(b, text))
		       ?: COMPARE(MAX(a->tally.total, a->tally.total_before),
				  MAX(b->tally.total, b->tally.total_before));
}

char *focus_choose(const struct profile *profile, const struct filter *pattern, const char *text,
		   size_t *match_count)
{
	const struct function_total *best = NULL;
	struct function_totals totals;

	*match_count = 0;
	function_totals_init(&totals, profile);
	vector_for_each(function, &totals.functions) {
		if (!(function->tally.total || function->tally.total_before) ||
		    !(is_called(function, text) ||
		      filter_matches_name(pattern, function->name, function->kind)))
			continue;
		++*match_count;
		if (!best || compare_claims(function, best, text) > 0)
			best = function;
	}

	char *name = best ? xstrdup(best->name) : NULL;
	function_totals_done(&totals);
	return name;
}

struct profile *focus_callers(const struct profile *profile, const char *name, bool turns)
{
	struct profile_info info = *profile_info(profile);
	struct function_totals totals;
	struct copier copier;

	function_totals_init(&totals, profile);

	uint32_t focus = intern_add(&totals.names, name, strlen(name));
	copier_init(&copier, copy_empty(profile), profile);
	copier.reverses = info.shows_callers = turns;
	profile_set_info(copier.to, &info);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = waits_split(profile, profile_stack(profile, id)).own;
		size_t place = 0;

		while (place < stack.depth &&
		       totals.of_frame[frame_path_at(stack.frames, place)] != focus)
			place++;
		if (place == stack.depth)
			continue;
		stack.depth = place + 1;
		copier_add(&copier, stack);
	}
	copier_add_times(&copier);
	copier_done(&copier);
	function_totals_done(&totals);
	return copier.to;
}
