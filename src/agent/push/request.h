/* Offers one part to a server, and judges the answer. */
#pragma once

#include <stdatomic.h>

#include "agent/push/protocol.h"
#include "agent/push/spool_file.h"
#include "base/error.h"

struct push_endpoint {
	const struct push_dialect *dialect;
	char *url; /* with the dialect's path */
	bool has_password;
	const char *header_file, *ca_file; /* each may be NULL */
	uint64_t timeout_ns;
};

enum push_verdict {
	PUSH_TAKEN,
	PUSH_TRY_AGAIN,
	PUSH_REJECTED,
	PUSH_EXPIRED
};

struct push_outcome {
	enum push_verdict verdict;
	int status; /* 0 without an answer */
	uint64_t retry_after_ns; /* or 0 */
	struct error why; /* unless it was taken */
};

/* The header file is read each time, so that a renewed token needs no restart. */
void push_request_send(const struct push_endpoint *endpoint, struct spooled_part part,
		       const atomic_bool *cancel, struct push_outcome *outcome);
