#include "top/render.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/plural.h"
#include "format/view/figures.h"
#include "top/pane.h"

#define TABLE_OWNERS 10
#define TABLE_FUNCTIONS 20
#define SHORT_LINES 12 /* below it, one pane */
#define MAX_NOTICE_LINES 3
#define HELP_WIDTH 60 /* a line of suffixes ends with the one that passes it */

static const char *const help[] = {
	"Up, Down    Move; also k, j, PgUp, PgDn, Home, End",
	"Tab         Switch between the two lists",
	"Enter       Narrow both lists to a row, or list a function's callers",
	"Esc         Clear the filter, or go back; also Left",
	"s           Sort functions by self or by total time",
	"/           Filter by a PID, or by part of any name",
	"c           List containers, programs, apps, units, cgroups or processes",
	"p, Space    Pause the screen; sampling goes on",
	"w           Save a flame graph of what is shown",
	"q           Quit",
	"",
	"CPU%        100% is one CPU       THREADS  How many, on average",
	"SELF        In the function       TOTAL    In it, and in all that it calls",
	"KERNEL%     Of the row's time     WAIT%    Of the row's time, off the CPU",
	"IO%         Waiting for I/O       RUNQ%    Waiting for a CPU",
};

static const char *const path_roots[] = {
	[SUBJECT_CONTAINER] = "All containers", [SUBJECT_APP] = "All apps",
	[SUBJECT_UNIT] = "All units",		[SUBJECT_CGROUP] = "All cgroups",
	[SUBJECT_PROGRAM] = "All programs",	[SUBJECT_PROCESS] = "All processes",
};

/* On a narrow screen, those of the highest rank go first. */
static const struct {
	const char *text;
	int rank;
	bool goes_back;
} key_hints[] = {
	{ "Tab list", .rank = 2 },
	{ "Enter open", .rank = 1 },
	{ "Esc back", .rank = 3, .goes_back = true },
	{ "c group", .rank = 8 },
	{ "s sort", .rank = 5 },
	{ "/ filter", .rank = 4 },
	{ "p pause", .rank = 7 },
	{ "w save", .rank = 6 },
	{ "? help", .rank = 0 },
	{ "q quit", .rank = 0 },
};

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void add_title(const struct view *view, struct page *page)
{
	const struct profile_info *info = profile_info(view->window.profile);
	enum quantity quantity = info->counted.quantity;
	time_t end = (time_t)((info->start_unix_ns + info->duration_ns) / NS_PER_S);
	struct figure what = figure_of("%s", info->event ? info->event : "cpu");
	char clock[16] = "";
	struct tm local;

	if (localtime_r(&end, &local))
		strftime(clock, sizeof(clock), "%H:%M:%S", &local);
	if (quantity_has_waits(quantity))
		what = figure_of("%s time", quantity == QUANTITY_WALL_TIME ? "wall" : "off-CPU");
	else if (info->frequency_hz)
		what = figure_of("%s at %" PRIu64 " Hz", what.text, info->frequency_hz);
	page_add(page, view->is_paused ? STYLE_ALERT : STYLE_TITLE, "%shostprof top  %s  %s  %s",
		 view->is_paused ? "PAUSED  " : "", clock, what.text, info->host ? info->host : "");
}

static void add_load(struct page *page, const struct surroundings *around)
{
	const struct host_load *load = &around->load;

	if (!load->all) {
		page_add(page, STYLE_PLAIN, "Host: CPU use unknown");
		return;
	}
	page_add(
		page, STYLE_PLAIN,
		"Host: %.0f%% of %ld CPU%s busy (%.0f%% user, %.0f%% kernel), %.0f%% I/O wait, %.0f%% steal",
		percent(load->user + load->kernel, load->all), around->cpu_count,
		plural(around->cpu_count), percent(load->user, load->all),
		percent(load->kernel, load->all), percent(load->io_wait, load->all),
		percent(load->steal, load->all));
}

static void add_account(const struct view *view, struct page *page)
{
	const struct account *account = &view->window.account;
	uint64_t lost = account_lost(account);

	page_add(page, lost ? STYLE_ALERT : STYLE_PLAIN,
		 "Last %.1f s: %" PRIu64 " sample%s, %" PRIu64 " lost, %" PRIu64 " truncated",
		 (double)profile_info(view->window.profile)->duration_ns / NS_PER_S,
		 account->written, plural(account->written), lost,
		 account->written - MIN(account->complete, account->written));
}

char *render_path(const struct view *view)
{
	const struct query *query = &view->query;
	const char *filter = view_place(view)->filter;
	struct bytes path = { 0 };
	FILE *out = memory_stream_open(&path);

	fputs(path_roots[query->owners], out);
	for (size_t i = 0; i < query->step_count; i++) {
		bool is_caller = i && query->steps[i].subject == SUBJECT_FUNCTION &&
				 query->steps[i - 1].subject == SUBJECT_FUNCTION;

		fprintf(out, " %c %s", is_caller ? '<' : '>', query->steps[i].name);
	}
	if (filter[0])
		fprintf(out, "  [filter: %s]", filter);
	fputc('\0', out);
	fclose(out);
	return (char *)path.items;
}

/* Its end matters most. */
static void add_path(const struct view *view, struct page *page)
{
	AUTO(free) char *path = render_path(view);
	size_t len = strlen(path), width = page->width;
	const char *tail = len > width ? path + len - width + 1 : path;

	while ((*tail & 0xc0) == 0x80)
		tail++;
	page_add(page, STYLE_TITLE, "%s%s", tail == path ? "" : "~", tail);
}

static void skip_to(struct page *page, size_t line)
{
	while (page->lines.count < MIN(line, page->height))
		page_add(page, STYLE_PLAIN, "%s", "");
}

static size_t room_left(const struct page *page)
{
	return page->height - page->lines.count;
}

static void add_lists(const struct view *view, const struct surroundings *around, struct page *page,
		      bool is_short)
{
	if (page->height > 2)
		add_title(view, page);
	if (is_short) {
		pane_add(view, view_place(view)->pane, MAX(room_left(page), 2) - 1, true, page);
		return;
	}
	add_load(page, around);
	add_account(view, page);
	add_path(view, page);

	/* A third of the room, or less if few need it; in steps, so that the lists seldom jump. */
	size_t owners = view->listing.panes[PANE_OWNERS].count;
	size_t room = MAX(MIN(room_left(page) / 3, (owners / 4 + 1) * 4), 1);
	size_t end = page->lines.count + 1 + room;

	pane_add(view, PANE_OWNERS, room, true, page);
	skip_to(page, end);
	pane_add(view, PANE_FUNCTIONS, MAX(room_left(page), 2) - 1, true, page);
}

static void add_notice(struct page *page, const char *text)
{
	while (*text && room_left(page)) {
		size_t len = strnlen(text, page->width + 1);

		if (len > page->width && room_left(page) > 1) {
			const char *space = memrchr(text, ' ', len);

			len = space && space > text ? (size_t)(space - text) : page->width;
			while (len > 1 && (text[len] & 0xc0) == 0x80)
				len--;
		} else {
			len = strlen(text);
		}
		page_add(page, STYLE_ALERT, "%.*s", (int)len, text);
		text += len + (text[len] == ' ');
	}
}

static void add_key_hints(const struct view *view, struct page *page)
{
	bool can_go_back = view->query.step_count || view_place(view)->filter[0];
	char line[128];

	for (int max_rank = ARRAY_SIZE(key_hints); max_rank >= 0; max_rank--) {
		size_t len = 0;

		for (size_t i = 0; i < ARRAY_SIZE(key_hints); i++) {
			if (key_hints[i].rank <= max_rank &&
			    (can_go_back || !key_hints[i].goes_back))
				len += (size_t)snprintf(line + len, sizeof(line) - len, "%s%s",
							len ? "  " : "", key_hints[i].text);
		}
		if (len <= page->width)
			break;
	}
	page_add(page, STYLE_HEADING, "%s", line);
}

static void add_keys(const struct view *view, struct page *page)
{
	if (view->is_typing)
		page_add(page, STYLE_SELECTED, "Filter: %s_   (Enter keeps it, Esc clears it)",
			 view_place(view)->filter);
	else if (view->shows_help)
		page_add(page, STYLE_HEADING, "Any key goes back");
	else
		add_key_hints(view, page);
}

static size_t count_notice_lines(const char *text, size_t width, size_t max_lines)
{
	struct page trial = { .width = width, .height = max_lines };

	add_notice(&trial, text);

	size_t count = trial.lines.count;
	page_done(&trial);
	return count;
}

static void add_help(struct page *page)
{
	char line[HELP_WIDTH + 32] = "";

	for (size_t i = 0; i < ARRAY_SIZE(help); i++)
		page_add(page, STYLE_PLAIN, " %s", help[i]);
	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		const struct frame_style *style = &frame_styles[kind];
		size_t len = strlen(line);

		if (style->suffix[0])
			snprintf(line + len, sizeof(line) - len, "%s %s   ", style->suffix,
				 style->label);
		if (strlen(line) >= HELP_WIDTH || kind + 1 == FRAME_KIND_COUNT) {
			page_add(page, STYLE_PLAIN, " %s", line);
			line[0] = '\0';
		}
	}
}

void render_screen(const struct view *view, const struct surroundings *around, struct page *page)
{
	size_t height = page->height;
	bool is_short = height < SHORT_LINES;
	size_t key_lines = height > 3 || view->is_typing;
	size_t notice_lines =
		count_notice_lines(around->notice, page->width,
				   MIN(is_short ? 1 : MAX_NOTICE_LINES, height - key_lines));

	page->height = height - key_lines - notice_lines;
	if (view->shows_help) {
		add_help(page);
	} else if (view->window.profile) {
		add_lists(view, around, page, is_short);
	} else {
		page_add(page, STYLE_TITLE, "hostprof top  taking the first samples");
	}
	skip_to(page, page->height);
	page->height += notice_lines;
	add_notice(page, around->notice);
	page->height = height;
	add_keys(view, page);
}

void render_table(const struct view *view, const struct surroundings *around, struct page *page)
{
	add_title(view, page);
	add_load(page, around);
	add_account(view, page);
	if (view->query.step_count || view_place(view)->filter[0])
		add_path(view, page);
	pane_add(view, PANE_OWNERS, TABLE_OWNERS, false, page);
	pane_add(view, PANE_FUNCTIONS, TABLE_FUNCTIONS, false, page);
	page_add(page, STYLE_PLAIN, "%s", "");
}
