/* What a client asks of a profile. The request is untrusted. */
#pragma once

#include "net/http_server.h"
#include "store/query.h"

struct server_query {
	uint64_t duration_ns; /* from now on; 0 if it asks about the past */
	const struct format *format;
	struct stored_query stored;
	VECTOR(char *) values; /* which that borrows */
};

/* default_format is a format's name. */
int server_query_parse(const struct http_exchange *exchange, const char *default_format,
		       struct server_query **out, struct error *err);

void server_query_free(struct server_query *query);
DEFINE_AUTO(struct server_query *, server_query_free)
