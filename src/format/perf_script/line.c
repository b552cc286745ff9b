#include "format/perf_script/line.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define MAX_ID_DIGITS 9
#define MAX_SECONDS_DIGITS 10
#define MAX_SECONDS UINT64_C(9000000000) /* nanoseconds must fit in 63 bits */
#define US_DIGITS 6
#define PERIOD_COLUMNS 10

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, BLANKS);
}

static bool ends_word(char c)
{
	return !c || c == ' ' || c == '\t';
}

/* Each of these returns the end of its field, or NULL if another is there. */

static const char *take_id(const char *at, uint32_t *id)
{
	size_t digits = strspn(at, DIGITS);

	*id = 0;
	if (strncmp(at, "-1", 2) == 0) /* a thread that is gone */
		return at + 2;
	if (!digits || digits > MAX_ID_DIGITS)
		return NULL;
	*id = (uint32_t)strtoul(at, NULL, 10);
	return at + digits;
}

static const char *take_ids(const char *at, struct perf_script_head *head)
{
	at = take_id(at, &head->tid);
	if (at && *at == '/') {
		head->pid = head->tid;
		at = take_id(at + 1, &head->tid);
	}
	return at && ends_word(*at) ? at : NULL;
}

static const char *take_cpu(const char *at)
{
	size_t digits = *at == '[' ? strspn(at + 1, "-" DIGITS) : 0;

	return digits && at[1 + digits] == ']' ? at + digits + 2 : NULL;
}

static const char *take_time(const char *at, struct perf_script_head *head)
{
	size_t whole = strspn(at, DIGITS);

	if (!whole || whole > MAX_SECONDS_DIGITS || at[whole] != '.')
		return NULL;

	const char *fraction = at + whole + 1;
	size_t decimals = strspn(fraction, DIGITS);
	uint64_t time = strtoull(at, NULL, 10);

	if (fraction[decimals] != ':' || time > MAX_SECONDS)
		return NULL;
	for (size_t i = 0; i < US_DIGITS; i++)
		time = 10 * time + (i < decimals ? (uint64_t)(fraction[i] - '0') : 0);
	head->time_us = time;
	head->has_time = true;
	return fraction + decimals + 1;
}

static const char *take_event(const char *at, struct perf_script_head *head)
{
	size_t len = strcspn(at, BLANKS);

	if (len < 2 || len - 1 > PERF_SCRIPT_MAX_EVENT_BYTES || at[len - 1] != ':' ||
	    strspn(at, DIGITS ".") == len - 1)
		return NULL;
	head->event = (struct perf_script_text){ at, len - 1 };
	return at + len;
}

/* With no time between them, only its padding tells a period from the id after "worker 1". */
static const char *take_period(const char *before, struct perf_script_head *head)
{
	const char *at = skip_blanks(before), *end = at + strspn(at, DIGITS);

	if (end == at || !ends_word(*end) || (!head->has_time && end - before <= PERIOD_COLUMNS) ||
	    (*end && !take_event(skip_blanks(end), head)))
		return NULL;
	head->period = strtoull(at, NULL, 10);
	head->has_period = true;
	return end;
}

static bool parse_fields(const char *at, struct perf_script_head *head)
{
	at = take_ids(at, head);
	if (!at)
		return false;
	at = take_cpu(skip_blanks(at)) ?: at;
	at = take_time(skip_blanks(at), head) ?: at;
	head->is_sample = strncmp(skip_blanks(at), "PERF_RECORD_", strlen("PERF_RECORD_")) != 0;
	at = take_period(at, head) ?: at;
	at = take_event(skip_blanks(at), head) ?: at;
	head->rest = skip_blanks(at);
	return head->has_time || head->event.len || !*head->rest;
}

bool perf_script_parse_head(const char *line, struct perf_script_head *out)
{
	const char *comm = skip_blanks(line);

	if (take_time(comm, out))
		return false;
	/* The name ends at the first word after which all the fields make sense, but before a time.
	 */
	for (const char *end = comm + strcspn(comm, BLANKS);
	     *end && end - comm <= PERF_SCRIPT_MAX_COMM_BYTES;) {
		const char *next = skip_blanks(end);

		*out = (struct perf_script_head){ .comm = { comm, (size_t)(end - comm) } };
		if (parse_fields(next, out))
			return out->has_time || out->event.len || comm == line;
		if (take_time(next, out))
			break;
		end = next + strcspn(next, BLANKS);
	}
	return false;
}

/* Where the last parentheses open, as in "(/bin/app (deleted))"; or NULL. */
static const char *find_dso(const char *start, const char *end)
{
	size_t depth = 0;

	if (end == start || end[-1] != ')')
		return NULL;
	for (const char *at = end; at-- > start;) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at == start || at[-1] == ' ' ? at : NULL;
	}
	return NULL;
}

static const char *before_offset(const char *start, const char *end)
{
	const char *plus = memrchr(start, '+', (size_t)(end - start));

	return plus && strncmp(plus, "+0x", 3) == 0 &&
			       plus + 3 + strspn(plus + 3, HEX_DIGITS) == end
		       ? plus
		       : end;
}

bool perf_script_parse_frame(const char *line, struct perf_script_frame *out)
{
	const char *address = skip_blanks(line);
	size_t digits = strspn(address, HEX_DIGITS);

	if (!digits || digits > PERF_SCRIPT_ADDRESS_DIGITS || !ends_word(address[digits]))
		return false;

	const char *symbol = skip_blanks(address + digits), *end = symbol + strlen(symbol);
	const char *dso = find_dso(symbol, end);

	*out = (struct perf_script_frame){ .address = { address, digits }, .dso = { end, 0 } };
	if (dso) {
		out->dso = (struct perf_script_text){ dso + 1, (size_t)(end - dso) - 2 };
		end = dso;
	}
	while (end > symbol && end[-1] == ' ')
		end--;
	out->symbol =
		(struct perf_script_text){ symbol, (size_t)(before_offset(symbol, end) - symbol) };
	/* Prose may start with "a" or "bad". */
	return dso || address > line;
}
