/*
 * One HTTP/1.1 request at a time, which blocks the calling thread.
 *
 * The server is untrusted: its answer is bounded in time and size. For https, its certificate
 * and name are verified; OpenSSL is not set up before the first such request. http_proxy,
 * https_proxy and no_proxy are heeded, also in capitals. An error never quotes a header, nor a
 * URL's password or query. Any thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HTTP_MAX_WANTED_BYTES 2200

struct http_request {
	const char *url; /* user:password@ in it becomes basic authentication */
	const char *const *headers; /* "Name: value"; NULL ends the list; may be NULL */
	const void *body; /* with one it is a POST, and otherwise a GET */
	size_t body_len;

	const char *ca_file; /* or NULL for the system's bundle */
	unsigned int max_redirects; /* never from https to http; headers stay with their origin */
	uint64_t deadline_ns; /* by clock_now_ns(), for all of it */
	const uint64_t *progress_deadline_ns; /* or NULL; a second one, which the sink may move */
	const atomic_bool *cancel; /* or NULL; once it is set, the call returns within 50 ms */

	/* Gets the body of a 2xx answer piece by piece, or is NULL. A negative errno ends the call.
	 */
	int (*sink)(void *context, const void *bytes, size_t len);
	void *sink_context;
	uint64_t max_body_bytes; /* that the sink may get */
	const char *wanted_header; /* of the answer, or NULL */
};

struct http_response {
	int status;
	uint64_t retry_after_ns; /* or 0 */
	char excerpt[256]; /* how the body of an answer other than 2xx starts */
	char wanted_value[HTTP_MAX_WANTED_BYTES]; /* "" if it is absent or too long */
};

/*
 * Returns 0 if the server has answered, with whatever status; a 2xx body has then gone to the sink
 * in full. Otherwise -ETIMEDOUT, -ECANCELED, -EFBIG, -EKEYREJECTED for a bad certificate, -EPROTO,
 * the sink's error, or that of a system call.
 */
int http_client_send(const struct http_request *request, struct http_response *response,
		     struct error *err);
