/*
 * A small HTTP/1 server on libevent: GET and HEAD, one request a connection.
 *
 * Clients are untrusted, so connections are limited in number, and requests in size and in total
 * time. libevent's own evhttp can limit neither the number nor the total time.
 * Everything runs on the thread of the event base.
 */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/cleanup.h"
#include "net/listen_address.h"

DEFINE_AUTO(struct evbuffer *, evbuffer_free)

enum http_status {
	HTTP_STATUS_OK = 200,
	HTTP_STATUS_BAD_REQUEST = 400,
	HTTP_STATUS_UNAUTHORIZED = 401,
	HTTP_STATUS_FORBIDDEN = 403,
	HTTP_STATUS_NOT_FOUND = 404,
	HTTP_STATUS_BAD_METHOD = 405,
	HTTP_STATUS_TOO_MANY = 429,
	HTTP_STATUS_HEAD_TOO_LARGE = 431,
	HTTP_STATUS_UNAVAILABLE = 503,
};

struct http_server;
/* A request that awaits its answer. Only on_end() may refer to it after that. */
struct http_exchange;

struct http_handler {
	/* Answers now, or later. */
	void (*on_request)(void *context, struct http_exchange *exchange);
	/* The connection of a request has ended, whether or not it was answered. */
	void (*on_end)(void *context, struct http_exchange *exchange);
	void *context;
};

/* Sets the port in address, if that was 0. */
int http_server_open(struct event_base *base, struct listen_address *address,
		     struct http_handler handler, struct http_server **out, struct error *err);
void http_server_free(struct http_server *server);

int http_exchange_socket(const struct http_exchange *exchange);
const char *http_exchange_path(const struct http_exchange *exchange);
/* These two return NULL if the request has none of that name. */
const char *http_exchange_parameter(const struct http_exchange *exchange, const char *name);
const char *http_exchange_header(const struct http_exchange *exchange, const char *name);
/* Stops at the first that visit fails for, and returns that. */
int http_exchange_for_each_parameter(const struct http_exchange *exchange,
				     int (*visit)(void *context, const char *name,
						  const char *value, struct error *err),
				     void *context, struct error *err);

/* Empties body. */
void http_exchange_answer(struct http_exchange *exchange, enum http_status status,
			  const char *content_type, struct evbuffer *body);
/* With one line of text. */
PRINTF_LIKE(3)
void http_exchange_say(struct http_exchange *exchange, enum http_status status, const char *format,
		       ...);
