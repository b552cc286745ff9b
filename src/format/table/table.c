#include "format/table/table.h"

#include <inttypes.h>
#include <string.h>

#include "format/overview/sandwich.h"
#include "format/view/call_tree.h"
#include "format/view/figures.h"
#include "format/view/function_totals.h"
#include "format/view/noise.h"
#include "format/view/wakers.h"

#define FUNCTION_ROWS 25
#define STACK_ROWS 10
#define INNER_FRAMES 6 /* how much of a stack is shown, besides its root */
#define MAX_COLUMNS 8

/* One list of functions. Its first row has the headings. */
struct listing {
	struct row {
		struct figure cells[MAX_COLUMNS]; /* those at the end may be empty */
		const char *name;
	} rows[1 + FUNCTION_ROWS];
	size_t count;
};

static const struct row plain_headings = {
	{ { "SELF" }, { "SELF%" }, { "TOTAL" }, { "TOTAL%" } },
	"FUNCTION",
};
static const struct row wall_headings = {
	{ { "SELF" }, { "SELF%" }, { "TOTAL" }, { "TOTAL%" }, { "ON-CPU" }, { "OFF-CPU" } },
	"FUNCTION",
};
static const struct row diff_headings = {
	{ { "SELF" }, { "CHANGE" }, { "CHANGE%" }, { "TOTAL" }, { "CHANGE" }, { "CHANGE%" } },
	"FUNCTION",
};
static const struct row waker_headings = { { { "TIME" }, { "TIME%" } }, "WAIT AND WAKER" };
static const struct row waker_diff_headings = { { { "TIME" }, { "CHANGE" } }, "WAIT AND WAKER" };

static struct figure marked_growth(const struct profile_info *info, uint64_t before, uint64_t after)
{
	return figure_of("%s%s", noise_explains(info, before, after) ? "~" : "",
			 figure_growth(before, after).text);
}

static struct row make_row(const struct profile_info *info, const struct function_total *function,
			   uint64_t sum)
{
	const struct frame_tally *tally = &function->tally;
	struct row row = { .name = function->name };
	struct figure *cell = row.cells;

	*cell++ = figure_count(info, tally->self);
	if (info->is_diff) {
		*cell++ = figure_change(info, tally->self_before, tally->self);
		*cell++ = marked_growth(info, tally->self_before, tally->self);
		*cell++ = figure_count(info, tally->total);
		*cell++ = figure_change(info, tally->total_before, tally->total);
		*cell = marked_growth(info, tally->total_before, tally->total);
	} else {
		*cell++ = figure_share(tally->self, sum);
		*cell++ = figure_count(info, tally->total);
		*cell++ = figure_share(tally->total, sum);
		if (info->counted.quantity == QUANTITY_WALL_TIME) {
			*cell++ = figure_count(info, tally->total - tally->off_cpu);
			*cell = figure_count(info, tally->off_cpu);
		}
	}
	return row;
}

static void append_cells(struct row *row, struct figure first, struct figure second)
{
	struct figure *cell = row->cells;

	while (cell->text[0])
		cell++;
	cell[0] = first;
	cell[1] = second;
}

static void write_listing(const struct listing *listing, FILE *out)
{
	int widths[MAX_COLUMNS] = { 0 };

	for (size_t i = 0; i < listing->count; i++) {
		for (size_t column = 0; column < MAX_COLUMNS; column++) {
			int len = (int)strlen(listing->rows[i].cells[column].text);

			widths[column] = MAX(widths[column], len);
		}
	}
	for (size_t i = 0; i < listing->count; i++) {
		for (size_t column = 0; column < MAX_COLUMNS && widths[column]; column++)
			fprintf(out, "  %*s", widths[column], listing->rows[i].cells[column].text);
		fprintf(out, "  %s\n", listing->rows[i].name);
	}
}

static void write_heading(const char *heading, size_t count, size_t limit, FILE *out)
{
	if (count > limit)
		fprintf(out, "\n%s (top %zu of %zu):\n", heading, limit, count);
	else
		fprintf(out, "\n%s:%s\n", heading, count ? "" : " none");
}

static void write_functions(const struct profile_info *info, struct function_totals *totals,
			    enum function_order order, FILE *out)
{
	const struct row *headings =
		info->counted.quantity == QUANTITY_WALL_TIME ? &wall_headings : &plain_headings;
	struct listing listing = { { info->is_diff ? diff_headings : *headings }, 1 };
	struct figure heading =
		figure_of("%s %s %s", info->is_diff ? "Changes in" : "By",
			  order == BY_SELF ? "self" : "total", figure_measure(info));
	size_t count = 0;

	function_totals_sort(totals, order);
	if (totals->waits.longest_us)
		append_cells(&listing.rows[0], figure_of("WAITS"), figure_of("LONGEST"));
	vector_for_each(function, &totals->functions) {
		if (!function_weight(function, order) || count++ >= FUNCTION_ROWS)
			continue;

		struct row *row = &listing.rows[listing.count++];
		*row = make_row(info, function, totals->sum);
		if (totals->waits.longest_us)
			append_cells(row, figure_of("%" PRIu64, function->waits.count),
				     figure_time((double)function->waits.longest_us));
	}
	write_heading(heading.text, count, FUNCTION_ROWS, out);
	if (count)
		write_listing(&listing, out);
}

static void find_wakers(const struct profile *profile, struct wakers *wakers)
{
	struct blamer blamer;

	blamer_init(&blamer, profile);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		struct blame blame = blame_of(&blamer, stack);
		AUTO(free) char *wait = xasprintf("%s %s, ", blame.function, blame.wait ?: "");

		wakers_add(wakers, RANKING_TOP, wait, &blame, stack);
	}
	blamer_done(&blamer);
}

static void write_wakers(const struct profile *profile, uint64_t sum, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	struct listing listing = { { info->is_diff ? waker_diff_headings : waker_headings }, 1 };
	char *names[FUNCTION_ROWS] = { 0 };
	struct wakers wakers = { 0 };

	find_wakers(profile, &wakers);

	struct ranked_list pairs = wakers_of_group(&wakers, info, RANKING_TOP);
	for (size_t i = 0; i < MIN(pairs.count, FUNCTION_ROWS); i++) {
		const struct ranked *pair = &pairs.items[i];
		AUTO(free) char *threads = wakers_describe_threads(&wakers, info, pair);
		struct figure second = info->is_diff
					       ? figure_change(info, pair->before, pair->count)
					       : figure_share(pair->count, sum);

		names[i] = xasprintf("%s%s%s", pair->name, *threads ? " " : "", threads);
		listing.rows[listing.count++] =
			(struct row){ { figure_count(info, pair->count), second }, names[i] };
	}
	if (pairs.count) {
		write_heading("By waker", pairs.count, FUNCTION_ROWS, out);
		write_listing(&listing, out);
	}
	for (size_t i = 0; i < FUNCTION_ROWS; i++)
		free(names[i]);
	vector_done(&pairs);
	wakers_done(&wakers);
}

/* Of the frames from first up to end: so many outer ones, and the innermost. */
static void write_frames(const struct call_tree *tree, size_t path, uint32_t first, uint32_t end,
			 uint32_t outer, FILE *out)
{
	for (uint32_t at = first; at < end; at++) {
		if (at == first + outer && end > at + INNER_FRAMES) {
			fputs(";...", out);
			at = end - INNER_FRAMES;
		}

		struct caption caption =
			call_tree_caption(tree, (struct call_node){ path, path + 1, at + 1 });

		fprintf(out, "%s%s%s", at ? ";" : "", caption.text,
			frame_styles[caption.kind].suffix);
	}
}

static void write_stack(const struct call_tree *tree, size_t path, FILE *out)
{
	const struct call_path *whole = &tree->paths.items[path];

	write_frames(tree, path, 0, whole->own_end, 1, out);
	write_frames(tree, path, whole->own_end, whole->depth, 2, out); /* [woken by];THREAD */
	fputc('\n', out);
}

/* A stack that only one side of a diff has. */
struct lone_stack {
	size_t path;
	uint64_t count;
};

static int compare_lone_stacks(const void *left, const void *right)
{
	const struct lone_stack *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->path, b->path);
}

static void write_lone_stacks(const struct profile_info *info, const struct call_tree *tree,
			      bool are_new, FILE *out)
{
	VECTOR(struct lone_stack) stacks = { 0 };
	int width = 0;

	for (size_t i = 0; i < tree->paths.count; i++) {
		const struct call_path *path = &tree->paths.items[i];
		uint64_t here = are_new ? path->count : path->count_before;
		uint64_t there = are_new ? path->count_before : path->count;

		if (path->depth && here && !there)
			vector_push(&stacks, (struct lone_stack){ i, here });
	}
	vector_sort(&stacks, compare_lone_stacks);
	write_heading(are_new ? "New stacks" : "Stacks that are gone", stacks.count, STACK_ROWS,
		      out);
	stacks.count = MIN(stacks.count, STACK_ROWS);
	vector_for_each(stack, &stacks)
		width = MAX(width, (int)strlen(figure_count(info, stack->count).text));
	vector_for_each(stack, &stacks) {
		fprintf(out, "  %*s  ", width, figure_count(info, stack->count).text);
		write_stack(tree, stack->path, out);
	}
	vector_done(&stacks);
}

static void write_diff(const struct profile *profile, struct function_totals *totals, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	struct call_tree tree;

	if (noise_is_known(info))
		fprintf(out, "%s\n", noise_remark(info, totals->sum_before, totals->sum));
	write_functions(info, totals, BY_SELF, out);
	write_functions(info, totals, BY_TOTAL, out);
	call_tree_init(&tree, profile);
	write_lone_stacks(info, &tree, true, out);
	write_lone_stacks(info, &tree, false, out);
	call_tree_done(&tree);
}

void table_format_write(const struct profile *profile, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	struct function_totals totals;

	if (info->focus) {
		sandwich_write(profile, out);
		return;
	}
	function_totals_init(&totals, profile);

	AUTO(free) char *title = figures_title(info, "");
	AUTO(free) char *facts = figures_describe(info, totals.sum_before, totals.sum);

	fprintf(out, "%s%s%s\n", title, title[0] ? "\n" : "", facts);
	if (info->counted.quantity == QUANTITY_WALL_TIME && !info->is_diff)
		fprintf(out, "%s on CPU, %s off CPU (%s)\n",
			figure_count(info, totals.sum - totals.sum_off_cpu).text,
			figure_count(info, totals.sum_off_cpu).text,
			figure_share(totals.sum_off_cpu, totals.sum).text);
	if (info->is_diff) {
		write_diff(profile, &totals, out);
	} else {
		write_functions(info, &totals, BY_SELF, out);
		write_functions(info, &totals, BY_TOTAL, out);
	}
	if (quantity_has_waits(info->counted.quantity))
		write_wakers(profile, totals.sum, out);
	function_totals_done(&totals);
}
