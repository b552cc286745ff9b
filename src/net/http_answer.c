#include "net/http_answer.h"

#include <ctype.h>
#include <string.h>

#define MAX_HEAD_LINES 256
#define MAX_RETRY_AFTER_S 3600

static int malformed(struct error *err)
{
	return error_set(err, -EPROTO, "the answer is not valid HTTP");
}

static int cut_short(struct error *err)
{
	return error_set(err, -EPROTO, "the server closed the connection before it had answered");
}

static int too_large(struct error *err)
{
	return error_set(err, -EFBIG, "the answer is too large");
}

/* Without the space at its end. What does not fit is left out. */
static int read_line(struct connection *connection, char line[HTTP_MAX_LINE_BYTES],
		     struct error *err)
{
	size_t len = 0;

	line[0] = '\0';
	for (const char *byte = ""; *byte != '\n';) {
		ssize_t got = connection_read(connection, 1, &byte, err);

		if (got <= 0)
			return got < 0 ? (int)got : cut_short(err);
		if (len < HTTP_MAX_LINE_BYTES - 1)
			line[len++] = *byte;
	}
	while (len && isspace((unsigned char)line[len - 1]))
		len--;
	line[len] = '\0';
	return 0;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *parse_number(const char *text, int base, uint64_t *out)
{
	char *end;

	*out = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && end != text && *out != UINT64_MAX ? end : NULL;
}

static uint64_t parse_retry_after(const char *text)
{
	struct tm date = { 0 };
	uint64_t seconds = 0;

	if (strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date)) {
		time_t left = timegm(&date) - time(NULL);

		seconds = (uint64_t)MAX(left, 0);
	} else if (!parse_number(text, 10, &seconds)) {
		return 0;
	}
	return MIN(seconds, MAX_RETRY_AFTER_S) * NS_PER_S;
}

static bool parse_header(char *line, struct http_head *head)
{
	char *value = line;
	const char *name = strsep(&value, ":");

	if (!value)
		return true;
	value += strspn(value, " \t");
	if (head->wanted_header && strcasecmp(name, head->wanted_header) == 0)
		snprintf(head->wanted_value, sizeof(head->wanted_value), "%s", value);
	if (strcasecmp(name, "Content-Length") == 0) {
		const char *rest = parse_number(value, 10, &head->length);

		return rest && !*rest;
	}
	if (strcasecmp(name, "Transfer-Encoding") == 0) {
		head->is_chunked = strcasecmp(value, "chunked") == 0;
		return head->is_chunked;
	}
	if (strcasecmp(name, "Retry-After") == 0)
		head->retry_after_ns = parse_retry_after(value);
	else if (strcasecmp(name, "Location") == 0)
		snprintf(head->location, sizeof(head->location), "%s", value);
	return true;
}

static bool parse_status(const char *line, struct http_head *head)
{
	const char *space = strchr(line, ' ');
	uint64_t status;

	if (strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0 || !space ||
	    !parse_number(space + 1, 10, &status) || status < 100 || status > 599)
		return false;
	*head = (struct http_head){ .wanted_header = head->wanted_header,
				    .status = (int)status,
				    .length = HTTP_UNKNOWN_LENGTH };
	return true;
}

int http_answer_read_head(struct connection *connection, struct http_head *head, struct error *err)
{
	char line[HTTP_MAX_LINE_BYTES];

	head->status = 0;
	for (int i = 0; i < MAX_HEAD_LINES; i++) {
		int rc = read_line(connection, line, err);

		if (rc < 0)
			return rc;
		if (!(head->status ? parse_header(line, head) : parse_status(line, head)))
			break;
		if (!line[0] && head->status >= 200)
			return 0;
		if (!line[0])
			head->status = 0;
	}
	return malformed(err);
}

static int pass_on(struct connection *connection, uint64_t len, struct http_sink *sink,
		   struct error *err)
{
	bool until_closed = len == HTTP_UNKNOWN_LENGTH;

	if (!until_closed && len > sink->room_bytes)
		return too_large(err);
	while (len) {
		const char *bytes;
		ssize_t got = connection_read(connection, len, &bytes, err);

		if (got <= 0)
			return got < 0 || until_closed ? (int)got : cut_short(err);
		if ((uint64_t)got > sink->room_bytes)
			return too_large(err);
		sink->room_bytes -= (uint64_t)got;
		len -= (uint64_t)got;

		int rc = sink->take(sink->context, bytes, (size_t)got);
		if (rc < 0)
			return error_sys(err, rc, "keep the answer");
	}
	return 0;
}

static int pass_on_chunks(struct connection *connection, struct http_sink *sink, struct error *err)
{
	char line[HTTP_MAX_LINE_BYTES];
	uint64_t len;
	int rc;

	while ((rc = read_line(connection, line, err)) == 0) {
		if (!parse_number(line, 16, &len))
			return malformed(err);
		if (len == 0)
			break;
		rc = pass_on(connection, len, sink, err);
		if (rc == 0)
			rc = read_line(connection, line, err);
		if (rc < 0)
			break;
		if (line[0])
			return malformed(err);
	}
	return rc;
}

int http_answer_read_body(struct connection *connection, const struct http_head *head,
			  struct http_sink sink, struct error *err)
{
	if (head->status == 204 || head->status == 304)
		return 0;
	return head->is_chunked ? pass_on_chunks(connection, &sink, err)
				: pass_on(connection, head->length, &sink, err);
}
