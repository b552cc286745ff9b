#include "net/http_client.h"

#include <string.h>

#include "base/memory_stream.h"
#include "base/version.h"
#include "net/http_answer.h"
#include "net/proxy.h"

/* One request of a chain of redirects. */
struct hop {
	const struct http_request *request;
	const struct url *url;
	const struct url *proxy; /* or NULL */
	bool is_at_origin;
};

static void put_credentials(FILE *out, const char *header, const struct url *url)
{
	if (url->credentials)
		fprintf(out, "%s: Basic %s\r\n", header, url->credentials);
}

static int open_tunnel(struct connection *connection, const struct hop *hop, struct error *err)
{
	bool is_ipv6 = strchr(hop->url->host, ':');
	AUTO(free)
	char *place = xasprintf("%s%s%s:%u", is_ipv6 ? "[" : "", hop->url->host, is_ipv6 ? "]" : "",
				hop->url->port);
	AUTO(bytes_done) struct bytes text = { 0 };
	FILE *out = memory_stream_open(&text);
	struct http_head head = { 0 };

	fprintf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", place, place);
	put_credentials(out, "Proxy-Authorization", hop->proxy);
	fputs("\r\n", out);
	fclose(out);

	int rc = connection_write(connection, text.items, text.count, err);
	if (rc < 0)
		return rc;
	rc = http_answer_read_head(connection, &head, err);
	if (rc == 0 && head.status / 100 != 2)
		return error_set(err, -ECONNREFUSED, "it answered CONNECT with %d", head.status);
	return rc;
}

static int reach_server(const struct hop *hop, struct connection **out, struct error *err)
{
	const struct url *first = hop->proxy ? hop->proxy : hop->url;
	struct deadline deadline = { hop->request->deadline_ns, hop->request->cancel,
				     hop->request->progress_deadline_ns };
	int rc = connection_open(first->host, first->port, deadline, out, err);

	if (rc == 0 && hop->proxy && hop->url->is_tls)
		rc = open_tunnel(*out, hop, err);
	if (rc < 0)
		return hop->proxy ? error_wrap(err, rc, "proxy %s", hop->proxy->shown) : rc;
	if (!hop->url->is_tls)
		return 0;
	return connection_start_tls(*out, hop->url->host, hop->request->ca_file, err);
}

static int write_request(struct connection *connection, const struct hop *hop, struct error *err)
{
	const struct http_request *request = hop->request;
	const char *const *header = hop->is_at_origin ? request->headers : NULL;
	bool is_for_proxy = hop->proxy && !hop->url->is_tls;
	AUTO(bytes_done) struct bytes text = { 0 };
	FILE *out = memory_stream_open(&text);

	fputs(request->body ? "POST " : "GET ", out);
	if (is_for_proxy)
		fprintf(out, "http://%s", hop->url->authority);
	fprintf(out, "%s HTTP/1.1\r\nHost: %s\r\n", hop->url->target, hop->url->authority);
	fputs("User-Agent: hostprof/" HOSTPROF_VERSION "\r\nConnection: close\r\n", out);
	put_credentials(out, "Authorization", hop->url);
	if (is_for_proxy)
		put_credentials(out, "Proxy-Authorization", hop->proxy);
	for (; header && *header; header++)
		fprintf(out, "%s\r\n", *header);
	if (request->body)
		fprintf(out, "Content-Length: %zu\r\n", request->body_len);
	fputs("\r\n", out);
	fclose(out);

	int rc = connection_write(connection, text.items, text.count, err);
	return rc < 0 ? rc : connection_write(connection, request->body, request->body_len, err);
}

static int take_excerpt(void *context, const void *bytes, size_t len)
{
	struct http_response *response = context;
	size_t used = strlen(response->excerpt), room = sizeof(response->excerpt) - 1 - used;

	for (size_t i = 0; i < MIN(len, room); i++) {
		char byte = ((const char *)bytes)[i];

		response->excerpt[used + i] = (char)(byte >= ' ' && byte <= '~' ? byte : ' ');
	}
	return len < room ? 0 : -EFBIG;
}

static int exchange(const struct hop *hop, struct http_head *head, struct http_response *response,
		    struct error *err)
{
	const struct http_request *request = hop->request;
	AUTO(connection_free) struct connection *connection = NULL;
	int rc = reach_server(hop, &connection, err);

	if (rc < 0)
		return rc;

	/* A server may refuse a request, and hang up, before it has read all of it. */
	int write_rc = write_request(connection, hop, err);

	rc = http_answer_read_head(connection, head, write_rc < 0 ? NULL : err);
	if (rc < 0 || (write_rc < 0 && head->status / 100 == 2))
		return write_rc < 0 ? write_rc : rc;

	*response = (struct http_response){ .status = head->status,
					    .retry_after_ns = head->retry_after_ns };
	if (strlen(head->wanted_value) < sizeof(response->wanted_value))
		memcpy(response->wanted_value, head->wanted_value, strlen(head->wanted_value));
	if (head->status >= 400) {
		struct http_sink sink = { take_excerpt, response, UINT64_MAX };

		http_answer_read_body(connection, head, sink, NULL);
	} else if (head->status < 300 && request->sink) {
		struct http_sink sink = { request->sink, request->sink_context,
					  request->max_body_bytes };

		return http_answer_read_body(connection, head, sink, err);
	}
	return 0;
}

static int send_from(const struct http_request *request, const struct url *origin,
		     struct http_response *response, struct error *err)
{
	AUTO(url_free) struct url *moved = NULL;

	for (unsigned int redirects = 0;; redirects++) {
		const struct url *url = moved ? moved : origin;
		AUTO(url_free) struct url *proxy = NULL;
		AUTO(free) struct http_head *head = xzalloc(sizeof(*head));
		struct url *next = NULL;
		int rc = proxy_for(url, &proxy, err);
		struct hop hop = { request, url, proxy, url_same_origin(url, origin) };

		head->wanted_header = request->wanted_header;
		if (rc == 0)
			rc = exchange(&hop, head, response, err);
		if (rc < 0 || head->status / 100 != 3 || !head->location[0] ||
		    redirects == request->max_redirects)
			return rc;
		if (url_follow(url, head->location, &next, err) < 0)
			return error_wrap(err, -EPROTO, "redirect");

		bool loses_tls = url->is_tls && !next->is_tls;

		url_free(moved);
		moved = next;
		if (loses_tls)
			return error_set(err, -EPROTO, "the server redirects from https to http");
	}
}

int http_client_send(const struct http_request *request, struct http_response *response,
		     struct error *err)
{
	AUTO(url_free) struct url *origin = NULL;
	int rc = url_parse(request->url, &origin, err);

	*response = (struct http_response){ 0 };
	return rc < 0 ? rc : send_from(request, origin, response, err);
}
