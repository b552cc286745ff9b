#include "net/http_server.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <stdarg.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"

#define MAX_CONNECTIONS 64
#define MAX_HEAD_BYTES (8 * KIB)
#define REQUEST_TIME_S 5
#define ANSWER_TIME_S 30
/* To close with unread input would reset the connection, and could destroy the answer. */
#define LINGER_TIME_S 1
#define ACCEPT_PAUSE_S 1

struct http_exchange {
	TAILQ_ENTRY(http_exchange) link;
	struct http_server *server;
	struct bufferevent *connection;
	struct event *deadline;
	enum {
		READING,
		HANDLING,
		WRITING,
		LINGERING
	} state;
	bool was_handled, omits_body;
	size_t head_bytes;
	struct evhttp_uri *uri;
	struct evkeyvalq parameters, headers;
};

struct http_server {
	struct http_handler handler;
	struct evconnlistener *listener;
	struct event *resume;
	TAILQ_HEAD(, http_exchange) exchanges; /* the oldest first */
	size_t exchange_count;
};

static void end_exchange(struct http_exchange *exchange)
{
	struct http_server *server = exchange->server;

	if (exchange->was_handled)
		server->handler.on_end(server->handler.context, exchange);
	TAILQ_REMOVE(&server->exchanges, exchange, link);
	server->exchange_count--;
	if (exchange->connection)
		bufferevent_free(exchange->connection);
	if (exchange->deadline)
		event_free(exchange->deadline);
	if (exchange->uri)
		evhttp_uri_free(exchange->uri);
	evhttp_clear_headers(&exchange->parameters);
	evhttp_clear_headers(&exchange->headers);
	free(exchange);
}

static void start_timer(struct event *timer, time_t seconds)
{
	evtimer_add(timer, &(struct timeval){ .tv_sec = seconds });
}

static const char *status_line_end(enum http_status status)
{
	switch (status) {
	case HTTP_STATUS_OK:
		return "OK";
	case HTTP_STATUS_BAD_REQUEST:
		return "Bad Request";
	case HTTP_STATUS_UNAUTHORIZED:
		return "Unauthorized\r\nWWW-Authenticate: Bearer";
	case HTTP_STATUS_FORBIDDEN:
		return "Forbidden";
	case HTTP_STATUS_NOT_FOUND:
		return "Not Found";
	case HTTP_STATUS_BAD_METHOD:
		return "Method Not Allowed\r\nAllow: GET, HEAD";
	case HTTP_STATUS_TOO_MANY:
		return "Too Many Requests";
	case HTTP_STATUS_HEAD_TOO_LARGE:
		return "Request Header Fields Too Large";
	case HTTP_STATUS_UNAVAILABLE:
		return "Service Unavailable";
	}
	return "";
}

void http_exchange_answer(struct http_exchange *exchange, enum http_status status,
			  const char *content_type, struct evbuffer *body)
{
	struct evbuffer *output = bufferevent_get_output(exchange->connection);

	evbuffer_add_printf(output,
			    "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
			    "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"
			    "Connection: close\r\n\r\n",
			    status, status_line_end(status), content_type,
			    evbuffer_get_length(body));
	if (exchange->omits_body)
		evbuffer_drain(body, evbuffer_get_length(body));
	evbuffer_add_buffer(output, body);
	exchange->state = WRITING;
	bufferevent_disable(exchange->connection, EV_READ);
	start_timer(exchange->deadline, ANSWER_TIME_S);
}

void http_exchange_say(struct http_exchange *exchange, enum http_status status, const char *format,
		       ...)
{
	AUTO(evbuffer_free) struct evbuffer *body = evbuffer_new();
	va_list arguments;

	va_start(arguments, format);
	evbuffer_add_vprintf(body, format, arguments);
	va_end(arguments);
	evbuffer_add(body, "\n", 1);
	http_exchange_answer(exchange, status, "text/plain; charset=utf-8", body);
}

static void take_request_line(struct http_exchange *exchange, char *line)
{
	const char *method = strsep(&line, " "), *target = strsep(&line, " ");

	if (line && (strcmp(line, "HTTP/1.1") == 0 || strcmp(line, "HTTP/1.0") == 0))
		exchange->uri = evhttp_uri_parse_with_flags(target, EVHTTP_URI_NONCONFORMANT);

	const char *query = exchange->uri ? evhttp_uri_get_query(exchange->uri) : NULL;

	exchange->omits_body = strcmp(method, "HEAD") == 0;
	if (!exchange->uri || (query && evhttp_parse_query_str(query, &exchange->parameters) < 0))
		http_exchange_say(exchange, HTTP_STATUS_BAD_REQUEST, "the request is malformed");
	else if (!exchange->omits_body && strcmp(method, "GET") != 0)
		http_exchange_say(exchange, HTTP_STATUS_BAD_METHOD, "use GET");
}

static void take_header(struct http_exchange *exchange, char *line)
{
	const char *name = strsep(&line, ":");

	if (!line || evhttp_add_header(&exchange->headers, name, line + strspn(line, " \t")) < 0)
		http_exchange_say(exchange, HTTP_STATUS_BAD_REQUEST, "a header is malformed");
}

static void hand_over(struct http_exchange *exchange)
{
	const struct http_handler *handler = &exchange->server->handler;

	evtimer_del(exchange->deadline);
	exchange->state = HANDLING;
	exchange->was_handled = true;
	handler->on_request(handler->context, exchange);
}

static void on_input(struct bufferevent *connection, void *context)
{
	struct http_exchange *exchange = context;
	struct evbuffer *input = bufferevent_get_input(connection);

	while (exchange->state == READING) {
		size_t before = evbuffer_get_length(input);
		AUTO(free) char *line = evbuffer_readln(input, NULL, EVBUFFER_EOL_CRLF);
		size_t taken = before - evbuffer_get_length(input);

		if (exchange->head_bytes + (line ? taken : before) >= MAX_HEAD_BYTES)
			http_exchange_say(exchange, HTTP_STATUS_HEAD_TOO_LARGE,
					  "the request is too large");
		else if (!line)
			return;
		else if (!exchange->uri)
			take_request_line(exchange, line);
		else if (line[0])
			take_header(exchange, line);
		else
			hand_over(exchange);
		exchange->head_bytes += taken;
	}

	/* No request has a body, but reading is how we learn that the client has left. */
	exchange->head_bytes += evbuffer_get_length(input);
	evbuffer_drain(input, evbuffer_get_length(input));
	if (exchange->head_bytes > MIB)
		bufferevent_disable(connection, EV_READ);
}

static void on_written(struct bufferevent *connection, void *context)
{
	struct http_exchange *exchange = context;

	if (exchange->state != WRITING)
		return;
	exchange->state = LINGERING;
	shutdown(bufferevent_getfd(connection), SHUT_WR);
	bufferevent_enable(connection, EV_READ);
	start_timer(exchange->deadline, LINGER_TIME_S);
}

static void on_closed(struct bufferevent *connection, short what, void *context)
{
	end_exchange(context);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	end_exchange(context);
}

/* Idle connections give way, or they could keep a health check out and so get the agent killed. */
static bool make_room(struct http_server *server)
{
	struct http_exchange *exchange;

	if (server->exchange_count < MAX_CONNECTIONS)
		return true;
	TAILQ_FOREACH(exchange, &server->exchanges, link) {
		if (exchange->state == READING || exchange->state == LINGERING) {
			end_exchange(exchange);
			return true;
		}
	}
	return false;
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
			int peer_len, void *context)
{
	struct http_server *server = context;
	struct event_base *base = evconnlistener_get_base(listener);
	struct bufferevent *connection =
		make_room(server) ? bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE) : NULL;

	if (!connection) {
		close(fd);
		return;
	}

	struct http_exchange *exchange = xzalloc(sizeof(*exchange));

	exchange->server = server;
	exchange->connection = connection;
	exchange->deadline = evtimer_new(base, on_deadline, exchange);
	TAILQ_INIT(&exchange->parameters);
	TAILQ_INIT(&exchange->headers);
	TAILQ_INSERT_TAIL(&server->exchanges, exchange, link);
	server->exchange_count++;
	bufferevent_setcb(connection, on_input, on_written, on_closed, exchange);
	if (exchange->deadline && bufferevent_enable(connection, EV_READ) == 0)
		start_timer(exchange->deadline, REQUEST_TIME_S);
	else
		end_exchange(exchange);

	/* Read before accepting more, or a burst would push out requests that have arrived. */
	if (server->exchange_count >= MAX_CONNECTIONS) {
		evconnlistener_disable(listener);
		start_timer(server->resume, 0);
	}
}

/* With no descriptor left, the listener would stay readable and we would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
	struct http_server *server = context;

	evconnlistener_disable(listener);
	start_timer(server->resume, ACCEPT_PAUSE_S);
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
	struct http_server *server = context;

	evconnlistener_enable(server->listener);
}

DEFINE_AUTO(struct http_server *, http_server_free)

int http_server_open(struct event_base *base, struct listen_address *address,
		     struct http_handler handler, struct http_server **out, struct error *err)
{
	AUTO(http_server_free) struct http_server *server = xzalloc(sizeof(*server));
	AUTO(free) char *text = listen_address_text(address);
	struct sockaddr *socket = (struct sockaddr *)&address->socket;

	server->handler = handler;
	TAILQ_INIT(&server->exchanges);
	server->resume = evtimer_new(base, on_resume, server);
	server->listener = evconnlistener_new_bind(base, on_accepted, server,
						   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
							   LEV_OPT_REUSEABLE,
						   -1, socket, (int)address->len);
	if (!server->resume || !server->listener ||
	    getsockname(evconnlistener_get_fd(server->listener), socket, &address->len) < 0)
		return error_sys(err, -errno, "listen on %s", text);
	evconnlistener_set_error_cb(server->listener, on_accept_failed);
	*out = TAKE(server);
	return 0;
}

void http_server_free(struct http_server *server)
{
	for (struct http_exchange *exchange = TAILQ_FIRST(&server->exchanges), *next; exchange;
	     exchange = next) {
		next = TAILQ_NEXT(exchange, link);
		end_exchange(exchange);
	}
	if (server->listener)
		evconnlistener_free(server->listener);
	if (server->resume)
		event_free(server->resume);
	free(server);
}

int http_exchange_socket(const struct http_exchange *exchange)
{
	return bufferevent_getfd(exchange->connection);
}

const char *http_exchange_path(const struct http_exchange *exchange)
{
	return evhttp_uri_get_path(exchange->uri);
}

const char *http_exchange_parameter(const struct http_exchange *exchange, const char *name)
{
	return evhttp_find_header(&exchange->parameters, name);
}

const char *http_exchange_header(const struct http_exchange *exchange, const char *name)
{
	return evhttp_find_header(&exchange->headers, name);
}

int http_exchange_for_each_parameter(const struct http_exchange *exchange,
				     int (*visit)(void *context, const char *name,
						  const char *value, struct error *err),
				     void *context, struct error *err)
{
	const struct evkeyval *parameter;

	TAILQ_FOREACH(parameter, &exchange->parameters, next) {
		int rc = visit(context, parameter->key, parameter->value, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}
