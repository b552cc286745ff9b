#include "format/pprof/extras.h"

#include <inttypes.h>
#include <string.h>

#include "profile/counts.h"

#define MAX_DECIMALS 18
#define UNIT_SCALE "1e-"

/* pprof does not show comments that start with '#'. */
#define FORMAT_VERSION "#hostprof.format_version=1"
#define SHOWS_SOURCE "#hostprof.shows_source"
#define IS_DIFF "#hostprof.diff"
#define MICROSECONDS "#hostprof.microseconds="
#define FIRST_TOTAL "#hostprof.first_total="

struct comment_field {
	const char *prefix;
	size_t offset; /* in struct profile_info */
};

static const struct comment_field text_fields[] = {
	{ "Title: ", offsetof(struct profile_info, title) },
	{ "Host: ", offsetof(struct profile_info, host) },
	{ "Event: ", offsetof(struct profile_info, event) },
};

static const struct comment_field number_fields[] = {
	{ "#hostprof.frequency_hz=", offsetof(struct profile_info, frequency_hz) },
	{ "#hostprof.taken=", offsetof(struct profile_info, taken) },
	{ "#hostprof.written=", offsetof(struct profile_info, written) },
	{ "#hostprof.complete=", offsetof(struct profile_info, complete) },
	{ "#hostprof.lost=", offsetof(struct profile_info, lost) },
};

/* What follows prefix, or NULL if text starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

/* Never the name itself: pprof would take that for mangled, and cut its templates out. */
char *pprof_system_name(struct frame frame)
{
	if (frame.system_name)
		return xstrdup(frame.system_name);
	if (frame.kind == FRAME_NATIVE && !frame.unnamed)
		return xstrdup("");
	return xasprintf("%s_[%s%s]", frame.name, frame_styles[frame.kind].tag,
			 frame.unnamed ? "?" : "");
}

bool pprof_is_unshown(struct frame function)
{
	const char *tag = function.system_name ? after(function.system_name, function.name) : NULL;

	return tag && strcmp(tag, PPROF_UNSHOWN_TAG) == 0;
}

void pprof_read_system_name(const char *system_name, struct frame *frame)
{
	const char *rest = after(system_name, frame->name);
	const char *tag = rest ? after(rest, "_[") : NULL;

	frame->system_name = system_name[0] && frame->name[0] ? system_name : NULL;
	for (size_t kind = 0; tag && kind < FRAME_KIND_COUNT; kind++) {
		const char *end = after(tag, frame_styles[kind].tag);

		if (end && (strcmp(end, "]") == 0 || strcmp(end, "?]") == 0)) {
			frame->kind = (enum frame_kind)kind;
			frame->unnamed = end[0] == '?';
			frame->system_name = NULL;
		}
	}
}

/* How many of its decimals are whole in the unit that is written. */
static unsigned int whole_decimals(const struct profile_info *info)
{
	return !quantity_has_waits(info->counted.quantity)
		       ? 0
		       : MIN(info->decimals, PPROF_TIME_DECIMALS);
}

uint64_t pprof_scale(const struct profile_info *info)
{
	return !quantity_has_waits(info->counted.quantity)
		       ? 1
		       : PPROF_TIME_SCALE / counts_power_of_ten(whole_decimals(info));
}

char *pprof_unit(const struct profile_info *info)
{
	const char *unit = info->counted.unit ? info->counted.unit : "count";
	unsigned int decimals = info->decimals - whole_decimals(info);

	if (quantity_has_waits(info->counted.quantity))
		unit = PPROF_TIME_UNIT;
	return decimals ? xasprintf(UNIT_SCALE "%u %s", decimals, unit) : xstrdup(unit);
}

void pprof_read_unit(const char *unit, struct profile_info *info)
{
	const char *digits = after(unit, UNIT_SCALE);
	char *end = NULL;
	unsigned long decimals = digits ? strtoul(digits, &end, 10) : 0;
	bool is_scaled = decimals && decimals <= MAX_DECIMALS && *end == ' ';

	info->decimals = is_scaled ? (unsigned int)decimals : 0;
	info->counted.unit = is_scaled ? end + 1 : unit;
}

void pprof_for_each_comment(const struct profile_info *info,
			    void (*visit)(void *context, const char *comment), void *context)
{
	char comment[PROFILE_MAX_NAME_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(text_fields); i++) {
		const char *text =
			*(const char *const *)((const char *)info + text_fields[i].offset);

		if (!text)
			continue;
		snprintf(comment, sizeof(comment), "%s%s", text_fields[i].prefix, text);
		visit(context, comment);
	}
	for (size_t i = 0; i < ARRAY_SIZE(number_fields); i++) {
		uint64_t number = *(const uint64_t *)((const char *)info + number_fields[i].offset);

		if (!number)
			continue;
		snprintf(comment, sizeof(comment), "%s%" PRIu64, number_fields[i].prefix, number);
		visit(context, comment);
	}
	visit(context, FORMAT_VERSION);
	if (!info->hides_source)
		visit(context, SHOWS_SOURCE);
	if (info->is_diff)
		visit(context, IS_DIFF);
}

void pprof_read_comment(const char *comment, struct profile_info *info)
{
	for (size_t i = 0; i < ARRAY_SIZE(text_fields); i++) {
		const char *text = after(comment, text_fields[i].prefix);

		if (text)
			*(const char **)((char *)info + text_fields[i].offset) = text;
	}
	for (size_t i = 0; i < ARRAY_SIZE(number_fields); i++) {
		const char *text = after(comment, number_fields[i].prefix);

		if (text)
			*(uint64_t *)((char *)info + number_fields[i].offset) =
				strtoull(text, NULL, 10);
	}
	if (strcmp(comment, SHOWS_SOURCE) == 0)
		info->hides_source = false;
	if (strcmp(comment, IS_DIFF) == 0)
		info->is_diff = true;
}

char *pprof_time_comment(uint64_t total)
{
	return xasprintf(MICROSECONDS "%" PRIu64, total);
}

bool pprof_read_time_comment(const char *comment, uint64_t *total)
{
	const char *digits = after(comment, MICROSECONDS);

	if (digits)
		*total = strtoull(digits, NULL, 10);
	return digits != NULL;
}

char *pprof_total_comment(uint64_t total)
{
	return xasprintf(FIRST_TOTAL "%" PRIu64, total);
}

void pprof_read_total_comment(const char *comment, uint64_t *total)
{
	const char *digits = after(comment, FIRST_TOTAL);

	if (digits)
		*total = strtoull(digits, NULL, 10);
}

int64_t pprof_weigh(int64_t count, uint64_t period)
{
	int64_t weight;

	if (__builtin_mul_overflow(count, period, &weight))
		return count < 0 ? -INT64_MAX : INT64_MAX;
	return weight;
}
