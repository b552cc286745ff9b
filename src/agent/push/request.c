#include "agent/push/request.h"

#include <errno.h>

#include "agent/push/headers.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "net/http_client.h"

#define MAX_ANSWER_BYTES (64 * KIB)

static int keep_answer(void *context, const void *bytes, size_t len)
{
	bytes_append(context, bytes, len);
	return 0;
}

static bool is_about_access(int status)
{
	return status == 401 || status == 403 || status == 407;
}

/* These speak of the setup or of the moment, so the same part may be taken later. */
static bool may_pass(const struct push_dialect *dialect, int status)
{
	if (status >= 500)
		return dialect->retries_every_5xx || (status >= 502 && status <= 504);
	return status < 400 || is_about_access(status) || status == 404 || status == 405 ||
	       status == 408 || status == 429;
}

/* The server's limit on age can be raised, so only the server can say that a part is too old. */
static enum push_verdict judge_failure(const struct push_dialect *dialect, int status,
				       struct spooled_part part)
{
	bool is_old = dialect->max_age_ns &&
		      part.made_unix_ns + dialect->max_age_ns < clock_read_ns(CLOCK_REALTIME);

	/* With 500, lest a part that the server trips over holds up the rest for good. */
	if (is_old && (status == 400 || status == 500))
		return PUSH_EXPIRED;
	return may_pass(dialect, status) ? PUSH_TRY_AGAIN : PUSH_REJECTED;
}

static void explain(const struct push_endpoint *endpoint, const struct push_headers *secrets,
		    const struct http_response *response, struct error *why)
{
	int status = response->status;
	bool quotes = response->excerpt[0] && !is_about_access(status) && !endpoint->has_password &&
		      !push_headers_show_in(secrets, response->excerpt);

	error_set(why, -EPROTO, "the server answered %d%s%s", status, quotes ? ": " : "",
		  quotes ? response->excerpt : "");
	if (status == 407)
		error_advise(why, -EPROTO, "check the proxy's password");
	else if (is_about_access(status))
		error_advise(why, -EPROTO, "check the credentials in --header-file");
	else if (status < 400 || status == 404 || status == 405)
		error_advise(why, -EPROTO, "check that the URL is the base of a server that has %s",
			     endpoint->dialect->path);
}

/* Many servers answer any path with 200 and a page. Both protocols answer in the request's type. */
static bool is_receipt(const struct push_dialect *dialect, const struct http_response *response)
{
	size_t len = strcspn(response->wanted_value, "; \t");

	return len == strlen(dialect->content_type) &&
	       strncasecmp(response->wanted_value, dialect->content_type, len) == 0;
}

static void explain_stranger(const struct push_dialect *dialect, struct http_response *response,
			     struct error *why)
{
	char *type = response->wanted_value;

	utf8_make_printable(type, strlen(type));
	error_set(
		why, -EPROTO,
		"the server answered %d with %.60s in place of %s, so it has not taken the profile; check that the URL is the base of a server that has %s, with no login page before it",
		response->status, *type ? type : "no Content-Type", dialect->content_type,
		dialect->path);
}

static int post(const struct push_endpoint *endpoint, const struct push_headers *secrets,
		struct http_request request, struct http_response *response, struct error *err)
{
	VECTOR(const char *) headers = { 0 };
	AUTO(free) char *type = xasprintf("Content-Type: %s", endpoint->dialect->content_type);

	vector_push(&headers, type);
	for (const char *const *header = endpoint->dialect->headers; *header; header++)
		vector_push(&headers, *header);
	vector_for_each(header, secrets)
		vector_push(&headers, *header);
	vector_push(&headers, NULL);
	request.url = endpoint->url;
	request.headers = headers.items;
	request.wanted_header = "Content-Type";
	request.ca_file = endpoint->ca_file;
	request.deadline_ns = clock_now_ns() + endpoint->timeout_ns;

	int rc = http_client_send(&request, response, err);

	vector_done(&headers);
	if (rc == -EKEYREJECTED)
		error_advise(err, rc, "for a CA of your own, give --ca-file");
	/* The status is what counts, even if the rest of the answer does not come. */
	return response->status ? 0 : rc;
}

void push_request_send(const struct push_endpoint *endpoint, struct spooled_part part,
		       const atomic_bool *cancel, struct push_outcome *outcome)
{
	const struct push_dialect *dialect = endpoint->dialect;
	AUTO(push_headers_done) struct push_headers secrets = { 0 };
	AUTO(bytes_done) struct bytes answer = { 0 };
	struct http_response response;
	struct http_request request = { .body = part.body.pos,
					.body_len = part.body.left,
					.cancel = cancel,
					.sink = keep_answer,
					.sink_context = &answer,
					.max_body_bytes = MAX_ANSWER_BYTES };

	*outcome = (struct push_outcome){ .verdict = PUSH_TRY_AGAIN };
	if (endpoint->header_file &&
	    push_headers_read(endpoint->header_file, &secrets, &outcome->why) < 0)
		return;
	if (post(endpoint, &secrets, request, &response, &outcome->why) < 0)
		return;

	outcome->status = response.status;
	if (response.status / 100 != 2) {
		outcome->verdict = judge_failure(dialect, response.status, part);
		outcome->retry_after_ns = response.retry_after_ns;
		explain(endpoint, &secrets, &response, &outcome->why);
	} else if (!is_receipt(dialect, &response)) {
		explain_stranger(dialect, &response, &outcome->why);
	} else if (dialect->is_refusal &&
		   dialect->is_refusal(cursor_over(answer.items, answer.count))) {
		outcome->verdict = PUSH_REJECTED;
		error_set(&outcome->why, -EPROTO, "the server's answer counts it as rejected");
	} else {
		outcome->verdict = PUSH_TAKEN;
	}
}
