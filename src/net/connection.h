/*
 * A TCP connection, plain or with TLS, on which no call outlasts the deadline. It belongs to one
 * thread, which blocks or ignores SIGPIPE.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "net/deadline.h"

struct connection;

int connection_open(const char *host, uint16_t port, struct deadline deadline,
		    struct connection **out, struct error *err);
void connection_free(struct connection *connection);
DEFINE_AUTO(struct connection *, connection_free)

/* From here on, all is encrypted, and the peer is known to be host. */
int connection_start_tls(struct connection *connection, const char *host, const char *ca_file,
			 struct error *err);

int connection_write(struct connection *connection, const void *bytes, size_t len,
		     struct error *err);

/* Points *bytes at up to max bytes, good until the next call. Returns how many: 0 at the end. */
ssize_t connection_read(struct connection *connection, size_t max, const char **bytes,
			struct error *err);
