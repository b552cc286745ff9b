/* What a client asks of a profile on demand, and the answer to that. The request is untrusted. */
#pragma once

#include "format/format.h"
#include "net/http_server.h"

struct server_query {
	uint64_t duration_ns;
	const struct format *format;
	const char *pod; /* [NAMESPACE/]GLOB, or NULL; borrowed from the exchange */
};

/* default_format is a format's name. */
int server_query_parse(const struct http_exchange *exchange, const char *default_format,
		       struct server_query *out, struct error *err);

void server_query_answer(const struct server_query *query, const struct profile *profile,
			 struct http_exchange *exchange);
