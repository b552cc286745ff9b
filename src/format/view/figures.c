#include "format/view/figures.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "profile/counts.h"
#include "profile/heap.h"

#define MAX_DECIMALS 19 /* more would overflow the scale */

struct figure figure_of(const char *format, ...)
{
	struct figure figure;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(figure.text, sizeof(figure.text), format, arguments);
	va_end(arguments);
	return figure;
}

struct figure figure_time(double microseconds)
{
	if (microseconds >= 999950)
		return figure_of("%.2f s", microseconds / 1e6);
	if (microseconds >= 999.5)
		return figure_of("%.1f ms", microseconds / 1e3);
	return microseconds > 0 ? figure_of("%.0f us", microseconds) : figure_of("0");
}

/* Three digits, or four from 1000 to 1023. page/text.js does the same. */
struct figure figure_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 1023.5; unit++)
		size /= 1024;

	double steps = size < 10 ? 100 : size < 100 ? 10 : 1;
	return figure_of("%g %s", round(size * steps) / steps, units[unit]);
}

struct figure figure_count(const struct profile_info *info, uint64_t count)
{
	int decimals = (int)MIN(info->decimals, MAX_DECIMALS);
	uint64_t scale = counts_power_of_ten((unsigned int)decimals);

	if (quantity_has_waits(info->counted.quantity))
		return figure_time((double)count / (double)scale);
	if (column_is_bytes(info->counted))
		return figure_size(count / scale);

	/* A scaled count has more decimals than say anything: two stay, or three digits. */
	if (info->is_diff) {
		uint64_t step = 1;

		for (int left = decimals; left > 2 && count / step >= 1000; left--)
			step *= 10;
		count = (count + step / 2) / step * step;
	}

	uint64_t fraction = count % scale;

	if (!fraction)
		return figure_of("%" PRIu64, count / scale);
	for (; fraction % 10 == 0; fraction /= 10)
		decimals--;
	return figure_of("%" PRIu64 ".%0*" PRIu64, count / scale, decimals, fraction);
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	/* Rounding must not turn some into none, or nearly all into all. */
	if (percent > 0 && percent < 0.05)
		return figure_of("<0.1%%");
	return figure_of("%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
}

uint64_t figure_ns_of_count(const struct profile_info *info)
{
	if (strcmp(info->counted.unit ?: "", "nanoseconds") == 0)
		return 1;
	return strcmp(info->weighed.unit ?: "", "nanoseconds") == 0 ? info->period : 0;
}

bool figure_counts_event(const struct profile_info *info)
{
	return info->event && info->counted.type && strcmp(info->event, info->counted.type) == 0;
}

static struct figure printable(struct figure figure)
{
	utf8_make_printable(figure.text, strlen(figure.text));
	return figure;
}

struct figure figure_bare_unit(const struct profile_info *info)
{
	const char *unit = info->counted.unit;

	if (!unit || !unit[0] || strcmp(unit, "count") == 0)
		unit = info->counted.type;
	return printable(figure_of("%s", unit && unit[0] ? unit : "samples"));
}

struct figure figure_unit(const struct profile_info *info)
{
	static const char *const of_heap[HEAP_COLUMN_COUNT] = {
		[HEAP_COLUMN_ALLOC_OBJECTS] = "objects allocated",
		[HEAP_COLUMN_ALLOC_SPACE] = "allocated",
		[HEAP_COLUMN_INUSE_OBJECTS] = "objects in use",
		[HEAP_COLUMN_INUSE_SPACE] = "in use",
	};
	const char *type = info->counted.type;

	if (quantity_has_waits(info->counted.quantity))
		return figure_of("of %s time",
				 info->counted.quantity == QUANTITY_WALL_TIME ? "wall" : "off-CPU");
	if (heap_is_counted(info))
		return figure_of("%s", of_heap[heap_column_of(info->counted)]);
	if (column_is_bytes(info->counted))
		return printable(figure_of("of %s", type && type[0] ? type : "data"));
	return figure_bare_unit(info);
}

struct figure figure_unit_of(const struct profile_info *info, uint64_t count)
{
	struct figure unit = figure_unit(info);
	bool is_one = strcmp(figure_count(info, count).text, "1") == 0;

	return is_one && strcmp(unit.text, "samples") == 0 ? figure_of("sample") : unit;
}

const char *figure_measure(const struct profile_info *info)
{
	if (column_is_bytes(info->counted))
		return "size";
	return heap_is_counted(info) ? "count" : "time";
}

struct figure figure_change(const struct profile_info *info, uint64_t before, uint64_t after)
{
	if (after < before)
		return figure_of("-%s", figure_count(info, before - after).text);
	return figure_of("%s%s", after > before ? "+" : "",
			 figure_count(info, after - before).text);
}

struct figure figure_growth(uint64_t before, uint64_t after)
{
	if (before == after)
		return figure_of("0.0%%");
	if (!before || !after)
		return figure_of("%s", after ? "new" : "gone");
	return figure_of("%+.1f%%", 100 * ((double)after - (double)before) / (double)before);
}

struct figure figure_whole_growth(const struct profile_info *info, uint64_t before, uint64_t after)
{
	if (!column_is_bytes(info->counted) || before == after)
		return figure_growth(before, after);
	return figure_of("%s, %s", figure_change(info, before, after).text,
			 figure_growth(before, after).text);
}

static void add_fact(char **facts, const char *prefix, const char *text)
{
	char *longer = xasprintf("%s, %s%s", *facts, prefix, text);

	free(*facts);
	*facts = longer;
}

static void add_start(char **facts, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm parts;
	char text[32];

	if (gmtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%F %T UTC", &parts))
		add_fact(facts, "", text);
}

static char *describe_sums(const struct profile_info *info, uint64_t before, uint64_t after)
{
	if (!info->is_diff)
		return xasprintf("%s %s", figure_count(info, after).text,
				 figure_unit_of(info, after).text);
	return xasprintf("%s %s before, %s after (%s)", figure_count(info, before).text,
			 figure_unit_of(info, before).text, figure_count(info, after).text,
			 figure_whole_growth(info, before, after).text);
}

char *figures_describe(const struct profile_info *info, uint64_t sum_before, uint64_t sum)
{
	char *facts = describe_sums(info, sum_before, sum);

	if (info->event && info->event[0] && strcmp(info->event, figure_unit(info).text) != 0)
		add_fact(&facts, "", info->event);
	if (info->frequency_hz)
		add_fact(&facts, "", figure_of("%" PRIu64 " Hz", info->frequency_hz).text);
	if (info->host && info->host[0])
		add_fact(&facts, "host ", info->host);
	if (info->start_unix_ns >= PROFILE_FIRST_DATE_NS)
		add_start(&facts, info->start_unix_ns);
	if (info->duration_ns)
		add_fact(&facts, "", figure_of("%.1f s", (double)info->duration_ns / 1e9).text);
	if (info->taken) {
		add_fact(&facts, figure_share(info->complete, info->written).text, " complete");
		add_fact(&facts, figure_share(info->lost, info->taken).text, " lost");
	}
	utf8_make_printable(facts, strlen(facts));
	return facts;
}

char *figures_title(const struct profile_info *info, const char *fallback)
{
	char *title = xstrdup(info->title && info->title[0] ? info->title : fallback);

	utf8_make_printable(title, strlen(title));
	return title;
}
