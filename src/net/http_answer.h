/*
 * Reads an HTTP/1.1 answer, which is untrusted. libevent's client is not used for it, since that
 * cannot speak TLS through a proxy's tunnel.
 */
#pragma once

#include "net/connection.h"

#define HTTP_MAX_LINE_BYTES 8192
#define HTTP_UNKNOWN_LENGTH UINT64_MAX

struct http_head {
	const char *wanted_header; /* the caller sets it, or leaves it NULL */
	int status;
	bool is_chunked;
	uint64_t length;
	uint64_t retry_after_ns;
	char location[HTTP_MAX_LINE_BYTES], wanted_value[HTTP_MAX_LINE_BYTES];
};

struct http_sink {
	int (*take)(void *context, const void *bytes, size_t len);
	void *context;
	uint64_t room_bytes; /* past it, the result is -EFBIG */
};

/* Skips interim answers. */
int http_answer_read_head(struct connection *connection, struct http_head *head, struct error *err);

int http_answer_read_body(struct connection *connection, const struct http_head *head,
			  struct http_sink sink, struct error *err);
