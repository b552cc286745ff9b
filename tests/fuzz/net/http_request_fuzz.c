/*
 * A client of the agent's HTTP server, on a Unix socket: through the parser, the token and the
 * query, to the answer. The first byte gives the size of the pieces that the request comes in.
 *
 * Short run: 5000 inputs
 */
#include <sys/un.h>

#include "../fuzz.h"
#include "agent/http/query.h"
#include "agent/http/token.h"
#include "base/clock.h"

#define TOKEN "sesame"
#define MAX_PIECES 16

static int requests, ends;

static void on_request(void *context, struct http_exchange *exchange)
{
	static struct server_token token = { .path = "", .text = TOKEN };
	const char *authorization = http_exchange_header(exchange, "Authorization");
	AUTO(server_query_free) struct server_query *query = NULL;
	struct error err;

	requests++;
	FUZZ_CHECK(http_exchange_path(exchange));
	fuzz_touch_string(http_exchange_path(exchange));
	if (server_token_admits(&token, authorization))
		FUZZ_CHECK(strstr(authorization, TOKEN));
	if (server_query_parse(exchange, "collapsed", &query, &err) < 0) {
		http_exchange_say(exchange, HTTP_STATUS_BAD_REQUEST, "%s", err.text);
		return;
	}
	FUZZ_CHECK(query->duration_ns <= 600 * NS_PER_S &&
		   !query->duration_ns == query_has_window(&query->stored));
	http_exchange_say(exchange, HTTP_STATUS_OK, "%s", query->format->name);
}

static void on_end(void *context, struct http_exchange *exchange)
{
	ends++;
}

static void send_in_pieces(struct event_base *base, int fd, const uint8_t *bytes, size_t len,
			   size_t piece_bytes)
{
	for (size_t sent = 0, pieces = 1; sent < len; pieces++) {
		size_t step = pieces < MAX_PIECES ? MIN(piece_bytes, len - sent) : len - sent;

		send(fd, bytes + sent, step, MSG_NOSIGNAL | MSG_DONTWAIT);
		sent += step;
		event_base_loop(base, EVLOOP_NONBLOCK);
	}
}

/* A name that starts with NUL is in no folder. */
static struct listen_address own_address(void)
{
	struct listen_address address = { .len = sizeof(struct sockaddr_un) };
	struct sockaddr_un name = { .sun_family = AF_UNIX };

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "hostprof-fuzz-%d", getpid());
	memcpy(&address.socket, &name, sizeof(name));
	return address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	struct listen_address address = own_address();
	struct event_base *base = event_base_new();
	struct http_server *server;
	AUTO(close) int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	char answer[sizeof("HTTP/1.1 ")] = "";

	requests = ends = 0;
	FUZZ_CHECK(http_server_open(base, &address,
				    (struct http_handler){ on_request, on_end, NULL }, &server,
				    NULL) == 0);
	FUZZ_CHECK(connect(fd, (struct sockaddr *)&address.socket, address.len) == 0);
	send_in_pieces(base, fd, data + 1, size - 1, data[0] ? data[0] : size);

	bool is_answered = recv(fd, answer, sizeof(answer) - 1, MSG_DONTWAIT) > 0;

	FUZZ_CHECK(is_answered ? strcmp(answer, "HTTP/1.1 ") == 0 : requests == 0);
	shutdown(fd, SHUT_RDWR);
	event_base_loop(base, EVLOOP_NONBLOCK);
	http_server_free(server);
	event_base_free(base);
	FUZZ_CHECK(requests <= 1 && ends == requests);
	return 0;
}
