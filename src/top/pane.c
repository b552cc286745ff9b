#include "top/pane.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "format/view/figures.h"

#define NARROW_COLUMNS 64 /* below it, two figures a row */
#define COLUMNS_PER_NAME_BYTE 5

static const char *const subject_headings[] = {
	[SUBJECT_CONTAINER] = "CONTAINER", [SUBJECT_APP] = "APP",
	[SUBJECT_UNIT] = "UNIT",	   [SUBJECT_CGROUP] = "CGROUP",
	[SUBJECT_PROGRAM] = "PROGRAM",	   [SUBJECT_PROCESS] = "PROCESS",
	[SUBJECT_THREAD] = "THREAD",
};

struct layout {
	const struct view *view;
	const struct profile_info *info;
	struct page *page;
	enum quantity quantity;
	bool has_waits;
	double count_ns; /* what one count stands for, or 0 if it is not time */
	bool is_narrow;
	bool has_over_quota; /* of any row */
	int app_width, unit_width; /* 0 where such a column would say nothing */
};

static struct layout layout_of(const struct view *view, struct page *page)
{
	const struct profile_info *info = profile_info(view->window.profile);
	struct layout layout = { .view = view,
				 .info = info,
				 .page = page,
				 .quantity = info->counted.quantity,
				 .has_waits = quantity_has_waits(info->counted.quantity),
				 .is_narrow = page->width < NARROW_COLUMNS };

	if (layout.has_waits)
		layout.count_ns = NS_PER_US;
	else if (info->weighed.unit && strcmp(info->weighed.unit, "nanoseconds") == 0)
		layout.count_ns = (double)info->period;
	vector_for_each(row, &view->listing.panes[PANE_OWNERS]) {
		int most = layout.is_narrow ? 0 : (int)page->width / COLUMNS_PER_NAME_BYTE;

		layout.has_over_quota |= row->over_quota != 0;
		if (row->app && strncmp(row->name, row->app, strcspn(row->name, " /")) != 0)
			layout.app_width =
				MAX(layout.app_width, MIN((int)strlen(row->app) + 1, most));
		if (row->unit)
			layout.unit_width =
				MAX(layout.unit_width, MIN((int)strlen(row->unit) + 1, most));
	}
	return layout;
}

static struct figure share(uint64_t part, uint64_t whole)
{
	return figure_of("%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
}

static struct figure amount(const struct layout *layout, uint64_t count)
{
	double seconds = (double)count * layout->count_ns / NS_PER_S;

	if (layout->count_ns == 0)
		return figure_of("%" PRIu64, count);
	return figure_of("%.*fs", seconds < 1000 ? 2 : 0, seconds);
}

static const char *rate_heading(const struct layout *layout)
{
	if (layout->has_waits)
		return "THREADS";
	if (figure_counts_event(layout->info))
		return "CALLS";
	return layout->count_ns > 0 ? "CPU%" : "SAMPLES";
}

static struct figure rate(const struct layout *layout, uint64_t count)
{
	double busy = (double)count * layout->count_ns / (double)MAX(layout->info->duration_ns, 1);

	if (layout->has_waits)
		return figure_of("%.2f", busy);
	return layout->count_ns > 0 ? figure_of("%.1f%%", 100 * busy) : amount(layout, count);
}

/* The figures of a row, or their headings. */
struct cells {
	VECTOR(struct figure) list;
	const char *name;
};

#define ADD_CELL(heading, value) vector_push(&cells->list, row ? (value) : figure_of("%s", heading))

static void fill_owner(const struct layout *layout, const struct row *row, struct cells *cells)
{
	const struct listing *listing = &layout->view->listing;
	bool has_pid = listing->owners == SUBJECT_PROCESS;

	ADD_CELL(rate_heading(layout), rate(layout, row->total));
	if (!layout->is_narrow || !has_pid)
		ADD_CELL("SHARE", share(row->total, listing->whole));
	if (!layout->is_narrow && !layout->has_waits)
		ADD_CELL("KERNEL%", share(row->kernel, row->total));
	if (!layout->is_narrow && layout->quantity == QUANTITY_WALL_TIME)
		ADD_CELL("WAIT%", share(row->off_cpu, row->total));
	if (!layout->is_narrow && layout->has_waits) {
		ADD_CELL("IO%", share(row->io_wait, row->total));
		ADD_CELL("RUNQ%", share(row->runnable, row->total));
	}
	if (!layout->is_narrow && layout->has_over_quota)
		ADD_CELL("QUOTA%", share(row->over_quota, row->total));
	if (has_pid)
		ADD_CELL("PID", figure_of("%" PRId64, row->pid));
	if (!layout->is_narrow && listing->owners < SUBJECT_PROCESS)
		ADD_CELL("PROCS", figure_of("%zu", row->process_count));
	cells->name = row ? row->name : subject_headings[listing->owners];
}

static void fill_function(const struct layout *layout, const struct row *row, struct cells *cells)
{
	const struct listing *listing = &layout->view->listing;
	bool by_self = layout->view->query.order == BY_SELF;

	if (listing->callee) {
		ADD_CELL("SHARE", share(row->total, listing->whole));
		ADD_CELL("TOTAL", amount(layout, row->total));
	} else {
		ADD_CELL(by_self ? "*SELF%" : "SELF%", share(row->self, listing->whole));
		ADD_CELL(by_self ? "TOTAL%" : "*TOTAL%", share(row->total, listing->whole));
	}
	if (!layout->is_narrow && !listing->callee) {
		ADD_CELL("SELF", amount(layout, row->self));
		ADD_CELL("TOTAL", amount(layout, row->total));
	}
	if (!layout->is_narrow && layout->quantity == QUANTITY_WALL_TIME)
		ADD_CELL("WAIT%", share(row->off_cpu, row->total));
	if (row)
		cells->name = row->name;
	else
		cells->name = listing->callee ? "CALLERS OF " : "FUNCTION";
}

static enum style style_of(const struct row *row)
{
	if (!row)
		return STYLE_HEADING;
	if (frame_kind_has(row->kind, FRAME_OF_RUNTIME))
		return STYLE_RUNTIME;
	return row->kind == FRAME_KERNEL ? STYLE_KERNEL : STYLE_PLAIN;
}

static void append_name(char *line, size_t size, int width, const char *heading, const char *name)
{
	size_t len = strlen(line);

	width = width ? MAX(width, (int)strlen(heading) + 1) : 0;
	if (width)
		snprintf(line + len, size - len, " %-*.*s", width - 1, width - 1, name ?: heading);
}

/* The headings, if row is NULL. */
static void add_row(const struct layout *layout, enum pane pane, const struct row *row,
		    bool is_selected)
{
	const struct step *callee = layout->view->listing.callee;
	struct cells cells = { 0 };
	char figures[512] = "";

	(pane == PANE_OWNERS ? fill_owner : fill_function)(layout, row, &cells);
	vector_for_each(figure, &cells.list) {
		size_t len = strlen(figures);

		snprintf(figures + len, sizeof(figures) - len, "%7s ", figure->text);
	}
	if (pane == PANE_OWNERS) {
		append_name(figures, sizeof(figures), layout->unit_width, "UNIT",
			    row ? row->unit ?: "" : NULL);
		append_name(figures, sizeof(figures), layout->app_width, "APP",
			    row ? row->app ?: "" : NULL);
	}
	page_add(layout->page, is_selected ? STYLE_SELECTED : style_of(row), "%c%s %s%s",
		 is_selected ? '>' : ' ', figures, cells.name,
		 !row && callee && pane == PANE_FUNCTIONS ? callee->name : "");
	vector_done(&cells.list);
}

void pane_add(const struct view *view, enum pane pane, size_t room, bool has_cursor,
	      struct page *page)
{
	struct layout layout = layout_of(view, page);
	const struct rows *rows = &view->listing.panes[pane];
	const struct place *place = view_place(view);
	size_t selected = has_cursor ? place->selections[pane].index : 0;
	/* The list scrolls once the cursor has passed its middle. */
	size_t first =
		MIN(selected - MIN(selected, room / 2), rows->count - MIN(rows->count, room));

	add_row(&layout, pane, NULL, false);
	if (!rows->count)
		page_add(page, STYLE_PLAIN, "  %s",
			 view->listing.whole ? "Nothing matches" : "No samples");
	for (size_t i = first; i < MIN(first + room, rows->count); i++)
		add_row(&layout, pane, &rows->items[i],
			has_cursor && place->pane == pane && i == selected);
}
