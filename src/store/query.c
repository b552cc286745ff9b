#include "store/query.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"

#define DAY_US (UINT64_C(86400) * 1000 * 1000)

static int set_grouping(struct stored_query *query, const char *value, struct error *err)
{
	int rc = grouping_parse(value, &query->grouping, err);

	if (rc == 0 && (grouping_has(&query->grouping, GROUP_TID) ||
			grouping_has(&query->grouping, GROUP_CPU)))
		return error_usage(
			err, -EINVAL,
			"no label stores the tid or the CPU; give that --group-by when you record");
	return rc;
}

int query_set(struct stored_query *query, const char *term, const char *value, struct error *err)
{
	static const char *const kinds[SELECTOR_KIND_COUNT] = {
		[SELECT_PID] = "pid",	    [SELECT_COMM] = "comm",
		[SELECT_APP] = "app",	    [SELECT_UNIT] = "unit",
		[SELECT_CGROUP] = "cgroup", [SELECT_CONTAINER] = "container",
		[SELECT_POD] = "pod",	    [SELECT_HOST] = "host",
	};

	for (enum selector_kind kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
		if (strcmp(term, kinds[kind]) == 0)
			return selector_add(&query->selector, kind, value, err);
	}
	if (strcmp(term, "since") == 0)
		return when_parse(value, &query->since, err);
	if (strcmp(term, "until") == 0)
		return when_parse(value, &query->until, err);
	if (strcmp(term, "include") == 0 || strcmp(term, "exclude") == 0)
		return filter_add(&query->filter, value, term[0] == 'e', err);
	if (strcmp(term, "hide") == 0)
		return filter_add(&query->hidden, value, true, err);
	if (strcmp(term, "min-wait") == 0)
		return quantity_parse_time(value, &query->min_wait_ns, err);
	if (strcmp(term, "group-by") == 0)
		return set_grouping(query, value, err);
	return -ENOENT;
}

void query_cater_for(struct stored_query *query, const struct format *format)
{
	query->keeps_times |= format->shows_times;
	query->keeps_waits |= format->counts_waits;
	query->keeps_addresses |= format->shows_addresses;
}

void query_done(struct stored_query *query)
{
	selector_done(&query->selector);
	filter_done(&query->filter);
	filter_done(&query->hidden);
}

/* A time of day takes its day from the other end, if that has one of its own. */
static int resolve(const struct stored_query *query, struct time_range data, struct time_range *out,
		   struct error *err)
{
	struct when_context context = { clock_read_ns(CLOCK_REALTIME) / NS_PER_US, .data = data };
	const struct when *since = &query->since, *until = &query->until;
	bool has_fixed_end = until->kind != WHEN_UNSET && until->kind != WHEN_TIME_OF_DAY;
	int rc = 0;

	*out = TIME_RANGE_ALL;
	if (has_fixed_end)
		rc = when_resolve(until, &context, &out->until_us, err);
	context.before_us = has_fixed_end ? out->until_us : 0;
	if (rc == 0 && since->kind != WHEN_UNSET)
		rc = when_resolve(since, &context, &out->from_us, err);
	context.after_us = out->from_us;
	if (rc == 0 && until->kind == WHEN_TIME_OF_DAY)
		rc = when_resolve(until, &context, &out->until_us, err);
	/* Ends that were swapped must not pass for a window that lasts until tomorrow. */
	if (rc == 0 && until->kind == WHEN_TIME_OF_DAY && out->until_us > data.until_us &&
	    out->until_us >= data.from_us + DAY_US && out->until_us <= out->from_us + DAY_US)
		out->until_us -= DAY_US;
	if (rc == 0 && since->kind != WHEN_UNSET && out->from_us >= out->until_us)
		return error_usage(
			err, -EINVAL, "the window starts at %s, which is not before its end at %s",
			when_describe(out->from_us).text, when_describe(out->until_us).text);
	return rc;
}

int query_window(const struct stored_query *query, struct sources *sources, struct time_range *out,
		 struct error *err)
{
	struct time_range data;

	*out = TIME_RANGE_ALL;
	if (!query_has_window(query))
		return 0;

	int rc = sources_range(sources, &data, err);
	if (rc < 0)
		return rc;
	rc = resolve(query, data, out, err);
	if (rc == 0 && out->from_us >= data.until_us)
		rc = error_set(err, -ERANGE, "'%s' is %s, after the last sample", query->since.text,
			       when_describe(out->from_us).text);
	if (rc == 0 && out->until_us <= data.from_us)
		rc = error_set(err, -ERANGE, "'%s' is %s, before the first sample",
			       query->until.text, when_describe(out->until_us).text);
	return rc < 0 ? error_advise(err, rc, "the data is from %s", when_describe_range(data).text)
		      : 0;
}
