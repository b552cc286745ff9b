#include "format/overview/overview.h"

#include <inttypes.h>
#include <string.h>

#include "base/plural.h"
#include "format/overview/idle_threads.h"
#include "format/overview/owners.h"
#include "format/overview/sandwich.h"
#include "format/overview/screen.h"
#include "format/view/figures.h"
#include "format/view/wakers.h"
#include "profile/copy.h"
#include "profile/identity.h"
#include "profile/waits.h"

#define MAX_OWNERS 12
#define LINES_AT_END 3
#define LEAST_WEIGHT_ONE_IN 200 /* of the heaviest row's */
#define MAX_WAKERS 3 /* of a function */
#define LEAST_WAKER_ONE_IN 5 /* of the function's weight, but for its first */

/* The ranking has owners, their functions, and where the time of those went. */
struct overview {
	struct blamer blamer;
	struct ranking ranking, pids; /* the second has the same owners */
	struct idle_threads idle;
	struct ranking sleepers; /* the functions of those */
	struct wakers wakers; /* grouped by the ids of the ranking's functions */
	uint8_t *waker_rows; /* by the same ids: how many are shown */
	struct screen screen;
	uint64_t whole;
};

struct group {
	struct ranked owner;
	struct ranked_list functions;
	size_t shown;
};

static void add_pid(struct overview *overview, const char *owner, struct stack stack)
{
	int64_t pid = identity_of_labels(overview->blamer.profile, stack.labels_id).pid;
	uint32_t id = ranking_add(&overview->pids, RANKING_TOP, owner, stack);

	if (pid)
		ranking_add(&overview->pids, id, figure_of("pid %" PRId64, pid).text, stack);
}

static void add_stack(struct overview *overview, struct stack stack, struct wait_tally waits)
{
	struct ranking *ranking = &overview->ranking;
	struct blame blame = blame_of(&overview->blamer, stack);
	AUTO(free) char *owner = owner_of(&overview->blamer, stack);
	AUTO(free)
	char *name = xasprintf("%s%s%s", blame.function, blame.wait ? " " : "", blame.wait ?: "");
	uint32_t id =
		ranking_add(ranking, ranking_add(ranking, RANKING_TOP, owner, stack), name, stack);

	wait_tally_add(&ranking->entries.items[id].waits, waits);
	if (blame.within)
		ranking_add(ranking, id, blame.within, stack);
	wakers_add(&overview->wakers, id, "", &blame, stack);
	add_pid(overview, owner, stack);
	overview->whole += stack.count;
}

static void add_stacks(struct overview *overview)
{
	const struct profile *profile = overview->blamer.profile;
	AUTO(free) struct wait_tally *waits = wait_tallies_of_stacks(profile);

	/* If no thread has woken, as in a deadlock, where they sleep is the answer. */
	bool hides_idle = overview->idle.sum < overview->blamer.totals.sum;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		if (hides_idle && overview->idle.of_stack[id]) {
			ranking_add(&overview->sleepers, RANKING_TOP,
				    blame_of(&overview->blamer, stack).function,
				    (struct stack){ .count = overview->idle.of_stack[id] });
			stack.count -= MIN(stack.count, overview->idle.of_stack[id]);
			waits[id] = (struct wait_tally){ 0 };
		}
		if (stack.count || stack.count_before)
			add_stack(overview, stack, waits[id]);
	}
}

/* From malloc(). */
static char *remark_on_function(const struct overview *overview, const struct ranked *function)
{
	const struct profile_info *info = overview->screen.info;
	struct ranked_list places = ranking_children(&overview->ranking, info, function->id);
	const struct ranked *place = places.items;
	bool has_place = places.count && !info->is_diff && 2 * place->count > function->count;
	struct figure share = { "" }, waits = { "" };

	if (has_place && place->count < function->count - function->count / 20)
		share = figure_of("%.0f%% ", 100 * (double)place->count / (double)function->count);
	if (function->waits.count)
		waits = figure_of("%s%" PRIu64 " wait%s, up to %s", has_place ? ", " : "",
				  function->waits.count, plural(function->waits.count),
				  figure_time((double)function->waits.longest_us).text);

	char *remark = xasprintf("%s%s%s%s", share.text, has_place ? "in " : "",
				 has_place ? place->name : "", waits.text);
	vector_done(&places);
	return remark;
}

static struct figure remark_on_owner(struct overview *overview, const struct ranked *owner)
{
	uint32_t id = ranking_add(&overview->pids, RANKING_TOP, owner->name, (struct stack){ 0 });
	struct ranked_list pids = ranking_children(&overview->pids, overview->screen.info, id);
	struct figure remark = pids.count > 1 ? figure_of("%zu processes", pids.count)
					      : figure_of("%s", pids.count ? pids.items->name : "");

	vector_done(&pids);
	return remark;
}

/* In a diff, an owner's sum may stay while its functions change. */
static double weight_of_group(const struct profile_info *info, const struct group *group)
{
	return MAX(ranked_weight(info, &group->owner), ranked_weight(info, group->functions.items));
}

static int compare_groups(const void *a, const void *b, void *info)
{
	return COMPARE(weight_of_group(info, b), weight_of_group(info, a));
}

/* Returns how many lines they take. */
static size_t choose_wakers(struct overview *overview, const struct ranked *function, size_t room)
{
	const struct profile_info *info = overview->screen.info;
	struct ranked_list wakers = wakers_of_group(&overview->wakers, info, function->id);
	double least = ranked_weight(info, function) / LEAST_WAKER_ONE_IN;
	size_t most = MIN(wakers.count, room), rows = 0;

	while (rows < MIN(most, MAX_WAKERS) &&
	       (!rows || ranked_weight(info, &wakers.items[rows]) >= least))
		rows++;
	overview->waker_rows[function->id] = (uint8_t)rows;
	vector_done(&wakers);
	return rows;
}

/*
 * An owner comes with its first function, and a function with its wakers. Of all rows that could
 * come next, the heaviest does.
 */
static void choose_rows(struct overview *overview, struct group *groups, size_t count)
{
	const struct screen *screen = &overview->screen;
	double least = count ? weight_of_group(screen->info, groups) / LEAST_WEIGHT_ONE_IN : 0;

	for (size_t lines = LINES_AT_END;;) {
		struct group *best = NULL;
		double most = 0;

		for (struct group *group = groups; group < groups + count; group++) {
			if (group->shown == group->functions.count ||
			    lines + 1 + !group->shown > screen->free_lines)
				continue;

			double weight =
				group->shown ? ranked_weight(screen->info,
							     &group->functions.items[group->shown])
					     : weight_of_group(screen->info, group);
			if (weight > most && weight >= least) {
				best = group;
				most = weight;
			}
		}
		if (!best)
			return;
		lines += 1 + !best->shown;
		lines += choose_wakers(overview, &best->functions.items[best->shown++],
				       screen->free_lines - lines);
	}
}

static void write_wakers(struct overview *overview, const struct ranked *function)
{
	const struct profile_info *info = overview->screen.info;
	struct ranked_list wakers = wakers_of_group(&overview->wakers, info, function->id);

	for (size_t i = 0; i < overview->waker_rows[function->id]; i++) {
		AUTO(free)
		char *threads = wakers_describe_threads(&overview->wakers, info, &wakers.items[i]);

		screen_row(&overview->screen, &wakers.items[i], overview->whole, 4, threads);
	}
	vector_done(&wakers);
}

static void write_group(struct overview *overview, const struct group *group)
{
	screen_row(&overview->screen, &group->owner, overview->whole, 0,
		   remark_on_owner(overview, &group->owner).text);
	for (size_t i = 0; i < group->shown; i++) {
		AUTO(free) char *remark = remark_on_function(overview, &group->functions.items[i]);

		screen_row(&overview->screen, &group->functions.items[i], overview->whole, 2,
			   remark);
		write_wakers(overview, &group->functions.items[i]);
	}
}

static void write_groups(struct overview *overview)
{
	const struct profile_info *info = overview->screen.info;
	struct ranked_list owners = ranking_children(&overview->ranking, info, RANKING_TOP);
	size_t count = MIN(owners.count, info->is_diff ? 10 * MAX_OWNERS : MAX_OWNERS);
	AUTO(free) struct group *groups = xcalloc(count + 1, sizeof(*groups));
	struct ranked rest = { .count = overview->whole,
			       .before = overview->blamer.totals.sum_before };
	size_t left_out = owners.count;

	for (size_t i = 0; i < count; i++)
		groups[i] = (struct group){ owners.items[i],
					    .functions = ranking_children(&overview->ranking, info,
									  owners.items[i].id) };
	qsort_r(groups, count, sizeof(*groups), compare_groups, (void *)info);
	screen_heading(&overview->screen, info->is_diff ? "PROCESS, AND WHAT CHANGED MOST"
							: "APP OR PROCESS, AND ITS TOP FUNCTIONS");
	choose_rows(overview, groups, count);
	for (struct group *group = groups; group < groups + count; group++) {
		if (group->shown) {
			write_group(overview, group);
			rest.count -= group->owner.count;
			rest.before -= group->owner.before;
			left_out--;
		}
		vector_done(&group->functions);
	}

	struct figure name =
		figure_of("[%zu %s]", left_out, left_out < owners.count ? "more" : "unchanged");
	rest.name = name.text;
	if (left_out)
		screen_row(&overview->screen, &rest, overview->whole, 0, NULL);
	vector_done(&owners);
}

/* It names where they sleep, since they may be stuck and not idle. */
static void write_idle(struct overview *overview)
{
	const struct profile_info *info = overview->screen.info;
	struct ranked_list places = ranking_children(&overview->sleepers, info, RANKING_TOP);
	size_t count = overview->idle.count;

	if (places.count) {
		AUTO(free)
		char *name = xasprintf("%zu thread%s that never woke", count, plural(count));
		AUTO(free)
		char *remark =
			xasprintf("in %s%s%s%s", places.items[0].name, places.count > 1 ? ", " : "",
				  places.count > 1 ? places.items[1].name : "",
				  places.count > 2 ? ", ..." : "");

		screen_row(&overview->screen, &(struct ranked){ name, .count = overview->idle.sum },
			   0, 0, remark);
	} else {
		screen_say(&overview->screen, "No thread woke in this time.");
	}
	vector_done(&places);
}

static void write_owners(const struct profile *profile, FILE *out)
{
	struct overview overview = { .idle = idle_threads_find(profile) };

	blamer_init(&overview.blamer, profile);
	add_stacks(&overview);
	overview.waker_rows = xzalloc(overview.ranking.entries.count + 1);
	overview.screen = screen_open(profile, &overview.blamer.totals, out);
	if (overview.ranking.entries.count)
		write_groups(&overview);
	if (overview.idle.count)
		write_idle(&overview);
	if (overview.ranking.entries.count)
		screen_say(
			&overview.screen,
			"For more: -o FILE.html draws a flame graph, --format table lists functions.");
	free(overview.idle.of_stack);
	free(overview.waker_rows);
	wakers_done(&overview.wakers);
	ranking_done(&overview.ranking);
	ranking_done(&overview.pids);
	ranking_done(&overview.sleepers);
	blamer_done(&overview.blamer);
}

/* As --reverse saves it, with the roots last. */
static bool is_reversed(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = waits_split(profile, profile_stack(profile, id)).own;

		if (stack.depth && !profile_root_count(profile, stack) &&
		    profile_frame(profile, frame_path_at(stack.frames, stack.depth - 1)).kind ==
			    FRAME_ROOT)
			return true;
	}
	return false;
}

void overview_write(const struct profile *profile, FILE *out)
{
	AUTO(profile_free)
	struct profile *upright = is_reversed(profile) ? copy_reversed(profile) : NULL;

	(profile_info(profile)->focus ? sandwich_write : write_owners)(upright ?: profile, out);
}
