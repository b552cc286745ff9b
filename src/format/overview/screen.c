#include "format/overview/screen.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "format/view/figures.h"
#include "format/view/noise.h"
#include "profile/counts.h"
#include "profile/heap.h"

#define USUAL_LINES 24
#define MAX_LINES 50
#define USUAL_COLUMNS 100 /* of a file */
#define MIN_COLUMNS 60
#define LINES_AROUND 4
#define LEAST_NAME 14
#define LEAST_REMARK 18
#define ELLIPSIS "..."

static bool starts_character(char byte)
{
	return ((unsigned char)byte & 0xc0) != 0x80;
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += starts_character(*text);
	return width;
}

static const char *skip(const char *text, size_t characters)
{
	for (; *text && (characters || !starts_character(*text)); text++)
		characters -= starts_character(*text);
	return text;
}

/* A long name has its method at the end. */
static void write_within(const char *name, size_t room, FILE *out)
{
	size_t width = width_of(name), head = room / 4;

	if (width <= room)
		fputs(name, out);
	else
		fprintf(out, "%.*s" ELLIPSIS "%s", (int)(skip(name, head) - name), name,
			skip(name, width - (room - head - strlen(ELLIPSIS))));
}

void screen_say(struct screen *screen, const char *format, ...)
{
	AUTO(free) char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	fprintf(screen->out, "%s\n", text ?: "");
	screen->free_lines -=
		MIN(screen->free_lines, 1 + width_of(text ?: "") / (screen->columns + 1));
}

struct screen screen_open(const struct profile *profile, const struct function_totals *totals,
			  FILE *out)
{
	struct winsize size = { 0 };

	ioctl(fileno(out), TIOCGWINSZ, &size);

	struct screen screen = { out, profile_info(profile),
				 MAX(size.ws_col ?: USUAL_COLUMNS, MIN_COLUMNS),
				 MIN(MAX(size.ws_row, USUAL_LINES), MAX_LINES) - LINES_AROUND };
	AUTO(free) char *title = figures_title(screen.info, "");
	AUTO(free) char *facts = figures_describe(screen.info, totals->sum_before, totals->sum);
	const char *remark = noise_remark(screen.info, totals->sum_before, totals->sum);

	if (*title)
		screen_say(&screen, "%s", title);
	screen_say(&screen, "%s", facts);
	if (remark)
		screen_say(&screen, "%s", remark);
	return screen;
}

/* What one count is in nanoseconds, or 0. */
static double time_of_count(const struct profile_info *info)
{
	return (double)figure_ns_of_count(info) / (double)counts_power_of_ten(info->decimals);
}

static bool is_time(const struct profile_info *info)
{
	return quantity_has_waits(info->counted.quantity) || time_of_count(info) > 0;
}

/* Whether the figure or its heading says what it is. */
static bool needs_no_unit(const struct profile_info *info)
{
	return is_time(info) || info->is_diff || column_is_bytes(info->counted) ||
	       heap_is_counted(info);
}

static struct figure amount_of(const struct profile_info *info, uint64_t count)
{
	if (time_of_count(info) > 0)
		return figure_time((double)count * time_of_count(info) / 1000);
	if (needs_no_unit(info))
		return figure_count(info, count);
	/* The line above names the event, which is too long for a column. */
	if (figure_counts_event(info))
		return figure_count(info, count);
	return figure_of("%s %.12s", figure_count(info, count).text,
			 figure_unit_of(info, count).text);
}

static int amount_width(const struct profile_info *info)
{
	return needs_no_unit(info) ? 10 : 16;
}

static const char *amount_heading(const struct profile_info *info)
{
	static const char *const of_heap[HEAP_COLUMN_COUNT] = {
		[HEAP_COLUMN_ALLOC_OBJECTS] = "OBJECTS",
		[HEAP_COLUMN_ALLOC_SPACE] = "ALLOCATED",
		[HEAP_COLUMN_INUSE_OBJECTS] = "OBJECTS",
		[HEAP_COLUMN_INUSE_SPACE] = "IN USE",
	};

	if (heap_is_counted(info))
		return of_heap[heap_column_of(info->counted)];
	return is_time(info) ? "TIME" : "AMOUNT";
}

/* Memory runs out by bytes, and not by percent. */
static struct figure change_of(const struct profile_info *info, const struct ranked *entry)
{
	return column_is_bytes(info->counted) ? figure_change(info, entry->before, entry->count)
					      : figure_growth(entry->before, entry->count);
}

static int change_width(const struct profile_info *info)
{
	return column_is_bytes(info->counted) ? 10 : 8;
}

void screen_heading(struct screen *screen, const char *text)
{
	int width = amount_width(screen->info);

	screen_say(screen, "%s", "");
	if (screen->info->is_diff)
		screen_say(screen, "%*s %*s %*s   %s", width, "BEFORE", width, "AFTER",
			   change_width(screen->info), "CHANGE", text);
	else
		screen_say(screen, "%*s %6s  %s", width, amount_heading(screen->info), "SHARE",
			   text);
}

static int write_figures(const struct screen *screen, const struct ranked *entry, uint64_t whole)
{
	const struct profile_info *info = screen->info;
	int width = amount_width(info);

	if (!info->is_diff)
		return fprintf(screen->out, "%*s %6s  ", width, amount_of(info, entry->count).text,
			       whole ? figure_share(entry->count, whole).text : "-");
	return fprintf(screen->out, "%*s %*s %*s%c  ", width, amount_of(info, entry->before).text,
		       width, amount_of(info, entry->count).text, change_width(info),
		       change_of(info, entry).text,
		       noise_explains(info, entry->before, entry->count) ? '~' : ' ');
}

void screen_row(struct screen *screen, const struct ranked *entry, uint64_t whole, int indent,
		const char *remark)
{
	int of_figures = write_figures(screen, entry, whole);
	size_t used = (size_t)MAX(0, of_figures) + (size_t)indent;
	size_t room = MAX(screen->columns, used + LEAST_NAME) - used;
	size_t of_remark = remark && *remark ? width_of(remark) + strlen("  ") : 0;
	size_t of_name = MIN(width_of(entry->name), MAX(room - MIN(room, of_remark), room * 2 / 3));

	if (room - MIN(room, of_name) < MIN(of_remark, LEAST_REMARK))
		of_remark = 0;
	fprintf(screen->out, "%*s", indent, "");
	write_within(entry->name, of_remark ? of_name : room, screen->out);
	if (of_remark) {
		fputs("  ", screen->out);
		write_within(remark, room - of_name - strlen("  "), screen->out);
	}
	putc('\n', screen->out);
	screen->free_lines -= MIN(screen->free_lines, 1);
}
