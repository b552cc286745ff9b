/* A time as people write it. Some ways of writing mean a time only beside the data. */
#pragma once

#include <time.h>

#include "base/error.h"
#include "profile/timeline.h"

struct when {
	enum {
		WHEN_UNSET,
		WHEN_AGO,
		WHEN_FROM_START,
		WHEN_TIME_OF_DAY,
		WHEN_DATE,
		WHEN_EPOCH,
	} kind;
	const char *text; /* borrowed */
	uint64_t us; /* the whole of the first two and the last; else the fraction of the second */
	struct tm calendar;
	bool has_zone; /* or else it is local time */
	long zone_s;
};

int when_parse(const char *text, struct when *out, struct error *err);

/* What decides among the days that a time of day may be on. */
struct when_context {
	uint64_t now_us;
	struct time_range data;
	uint64_t after_us, before_us; /* the other end of the window, or 0 */
};

/* Microseconds since 1970. It fails if the time is ambiguous. */
int when_resolve(const struct when *when, const struct when_context *context, uint64_t *out_us,
		 struct error *err);

struct when_text {
	char text[112];
};

/* In local time, with the zone, and so that when_parse() takes each time. */
struct when_text when_describe(uint64_t us);
struct when_text when_describe_range(struct time_range range);
