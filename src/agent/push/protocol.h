/* What differs between the servers that profiles are pushed to. */
#pragma once

#include "agent/push/services.h"
#include "base/cursor.h"
#include "base/memory_stream.h"

/*
 * Before compression. Pyroscope's default burst is 2 MiB, and a request must fit into what is left
 * of that, after its conversion from OTLP.
 */
#define PUSH_MAX_PART_BYTES MIB

struct push_dialect {
	const char *name;
	const char *path;
	const char *content_type; /* of a request, and so of its answer */
	const char *const *headers; /* ends in NULL */
	uint64_t max_age_ns; /* the server's default, or 0 */
	bool retries_every_5xx, sends_times;

	/* Makes a request's body, and returns the profile's size in it before compression. */
	size_t (*encode)(const struct profile *part, const struct push_service *service,
			 struct bytes *body);
	/* Whether a 2xx answer's body says that the part was refused after all. May be NULL. */
	bool (*is_refusal)(struct cursor answer);
};

extern const struct push_dialect pyroscope_dialect, parca_dialect, otlp_dialect;

/* By the first len bytes of name; or NULL. */
const struct push_dialect *push_dialect_named(const char *name, size_t len);

/* Gzips plain onto out. */
void push_compress(const struct bytes *plain, struct bytes *out);
