#include "store/when.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/vector.h"

#define US_PER_S UINT64_C(1000000)
#define DAY_S 86400
#define MAX_DAYS 4000
#define DIGITS "0123456789"
#define FORMS "write 10m (ago), 14:05, 2026-01-31T14:05:30Z, or +2.5s from the start"

struct instants {
	uint64_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* What follows the first of the formats that the text starts with, or NULL. */
static const char *read_any(const char *text, const char *const *formats, struct tm *calendar)
{
	for (; *formats && isdigit((unsigned char)*text); formats++) {
		struct tm read = *calendar;
		const char *rest = strptime(text, *formats, &read);

		if (rest && !isdigit((unsigned char)*rest)) {
			*calendar = read;
			return rest;
		}
	}
	return NULL;
}

static const char *read_fraction(const char *text, uint64_t *us)
{
	if (!*text || !strchr(".,", *text) || !isdigit((unsigned char)text[1]))
		return text;
	for (uint64_t worth = US_PER_S / 10; isdigit((unsigned char)*++text); worth /= 10)
		*us += worth * (uint64_t)(*text - '0');
	return text;
}

static bool read_zone(const char *text, struct when *when)
{
	struct tm zoned = { 0 };

	text += strspn(text, " ");
	when->has_zone = *text;
	if (!*text || !strcasecmp(text, "Z") || !strcasecmp(text, "UTC") ||
	    !strcasecmp(text, "GMT"))
		return true;
	text = strptime(text, "%z", &zoned);
	when->zone_s = zoned.tm_gmtoff;
	return text && !*text;
}

static bool is_real_date(struct tm calendar)
{
	int day = calendar.tm_mday;

	calendar.tm_sec = 0;
	return timegm(&calendar) >= 0 && calendar.tm_mday == day;
}

static bool read_calendar(const char *text, struct when *when)
{
	static const char *const dates[] = { "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", NULL };
	static const char *const clocks[] = { "%H:%M:%S", "%H:%M", NULL };
	static const char *const tight_clocks[] = { "%H%M%S", NULL }, *const hours[] = { "%H%M",
											 "%H",
											 NULL };
	size_t digits = strspn(text, DIGITS);
	const char *rest =
		digits == 4 || digits == 8 ? read_any(text, dates, &when->calendar) : NULL;

	when->kind = rest && (digits == 8 || text[4]) ? WHEN_DATE : WHEN_TIME_OF_DAY;
	if (when->kind == WHEN_TIME_OF_DAY) {
		rest = read_any(text, clocks, &when->calendar);
	} else if (*rest && strchr("Tt _", *rest) && isdigit((unsigned char)rest[1])) {
		size_t len = strspn(++rest, DIGITS);

		if (rest[len] == ':')
			rest = read_any(rest, clocks, &when->calendar);
		else
			rest = len % 2 ? NULL
				       : read_any(rest,
						  len == 6 ? tight_clocks : hours + (len == 2),
						  &when->calendar);
	}
	return rest && read_zone(read_fraction(rest, &when->us), when) &&
	       (when->kind != WHEN_DATE || is_real_date(when->calendar));
}

static bool read_length(const char *text, uint64_t *us)
{
	AUTO(free) char *length = xstrdup(text);
	char *ago = strstr(length, " ago");
	uint64_t ns = 0;

	if (ago && !ago[strlen(" ago")])
		*ago = '\0';
	if (quantity_parse_time_or_zero(length, &ns, NULL) < 0)
		return false;
	*us = ns / NS_PER_US;
	return true;
}

int when_parse(const char *text, struct when *out, struct error *err)
{
	size_t digits = strspn(text, DIGITS);

	*out = (struct when){ .text = text };
	if (read_calendar(text, out))
		return 0;
	*out = (struct when){ WHEN_AGO, .text = text };
	if (digits && !text[digits])
		return error_usage(err, -EINVAL, "'%s' is ambiguous without a unit; " FORMS, text);
	if (digits && digits <= 2 && strchr("/.-", text[digits]) &&
	    strchr(text + digits + 1, text[digits]))
		return error_usage(
			err, -EINVAL,
			"'%s' is ambiguous: the day or the month may come first; write the year first, as in 2026-01-31",
			text);
	/* In a URL, a plus becomes a space. */
	if (*text == '+' || *text == ' ')
		out->kind = WHEN_FROM_START;
	if (*text == '@')
		out->kind = WHEN_EPOCH;
	if (strcmp(text, "now") == 0 ||
	    read_length(text + (*text && strchr("+ @-", *text)), &out->us))
		return 0;
	return error_usage(err, -EINVAL, "'%s' is not a time; " FORMS, text);
}

/* A local time is there twice when summer time ends, and not at all when it begins. */
static void add_instants(const struct when *when, struct tm calendar, struct instants *found)
{
	for (int is_summer = 0; is_summer < (when->has_zone ? 1 : 2); is_summer++) {
		struct tm settled = calendar;

		settled.tm_isdst = is_summer;

		time_t seconds =
			when->has_zone ? timegm(&settled) - when->zone_s : mktime(&settled);
		uint64_t us = (uint64_t)seconds * US_PER_S + when->us;

		if (seconds > 0 && (when->has_zone || settled.tm_isdst == is_summer) &&
		    (when->has_zone ||
		     (settled.tm_hour == calendar.tm_hour && settled.tm_min == calendar.tm_min)))
			vector_push(found, us);
	}
}

static void add_each_day(const struct when *when, struct time_range data, struct instants *found)
{
	time_t first_s = (time_t)(data.from_us / US_PER_S) - 2L * DAY_S;
	time_t days =
		MIN((time_t)((data.until_us - data.from_us) / US_PER_S / DAY_S) + 5, MAX_DAYS);

	for (time_t day = 0; day < days; day++) {
		time_t seconds = first_s + day * DAY_S;
		struct tm calendar;

		gmtime_r(&seconds, &calendar);
		calendar.tm_hour = when->calendar.tm_hour;
		calendar.tm_min = when->calendar.tm_min;
		calendar.tm_sec = when->calendar.tm_sec;
		add_instants(when, calendar, found);
	}
}

static uint64_t distance_us(uint64_t us, struct time_range range)
{
	return us < range.from_us ? range.from_us - us : us - MIN(us, range.until_us);
}

/* The one in the data, or else the nearest to it. */
static int choose(const struct when *when, struct when_context context,
		  const struct instants *found, uint64_t *out_us, struct error *err)
{
	uint64_t least_us = UINT64_MAX;

	if (when->kind == WHEN_TIME_OF_DAY && context.after_us)
		context.data = (struct time_range){ context.after_us, context.after_us };
	else if (when->kind == WHEN_TIME_OF_DAY && context.before_us)
		context.data = (struct time_range){ context.before_us, context.before_us };
	vector_for_each(us, found) {
		uint64_t away_us = distance_us(*us, context.data);

		if (when->kind == WHEN_TIME_OF_DAY &&
		    (*us <= context.after_us || (context.before_us && *us >= context.before_us)))
			continue;
		if (!away_us && !least_us)
			return error_usage(
				err, -EINVAL,
				"'%s' is ambiguous: it may be %s or %s; give one of those",
				when->text, when_describe(*out_us).text, when_describe(*us).text);
		if (away_us < least_us)
			*out_us = *us;
		least_us = MIN(least_us, away_us);
	}
	if (least_us == UINT64_MAX)
		return error_usage(err, -EINVAL,
				   found->count
					   ? "'%s' is on the wrong side of the window's other end"
					   : "'%s' is a time that the local clock has skipped",
				   when->text);
	return 0;
}

int when_resolve(const struct when *when, const struct when_context *context, uint64_t *out_us,
		 struct error *err)
{
	struct instants found = { 0 };

	if (when->kind == WHEN_AGO)
		*out_us = context->now_us - MIN(context->now_us, when->us);
	else if (when->kind == WHEN_FROM_START)
		*out_us = context->data.from_us + when->us;
	else if (when->kind == WHEN_EPOCH)
		*out_us = when->us;
	else if (when->kind == WHEN_DATE)
		add_instants(when, when->calendar, &found);
	else
		add_each_day(when, context->data, &found);

	int rc = when->kind == WHEN_DATE || when->kind == WHEN_TIME_OF_DAY
			 ? choose(when, *context, &found, out_us, err)
			 : 0;
	vector_done(&found);
	return rc;
}

struct when_text when_describe(uint64_t us)
{
	time_t seconds = (time_t)(us / US_PER_S);
	char stamp[32] = "", zone[8] = "";
	struct when_text out;
	struct tm local;

	if (localtime_r(&seconds, &local)) {
		strftime(stamp, sizeof(stamp), "%FT%T", &local);
		strftime(zone, sizeof(zone), local.tm_gmtoff ? "%z" : "Z", &local);
	}
	snprintf(out.text, sizeof(out.text), "%s.%03u%s", stamp,
		 (unsigned int)(us % US_PER_S / 1000), zone);
	return out;
}

struct when_text when_describe_range(struct time_range range)
{
	struct when_text out;

	snprintf(out.text, sizeof(out.text), "%.48s to %.48s", when_describe(range.from_us).text,
		 when_describe(range.until_us).text);
	return out;
}
