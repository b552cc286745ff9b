/*
 * The agent's HTTP endpoints: health, metrics and profiles on demand.
 *
 * They are served by a thread of their own, which shares nothing with sampling but the status
 * board, the windows and the figures of quotas. The functions here belong to the agent's thread.
 */
#pragma once

#include "agent/push/pusher.h"
#include "agent/status.h"
#include "agent/windows.h"
#include "net/listen_address.h"
#include "recorder/quota_watch.h"

struct server_options {
	bool listens;
	struct listen_address address;
	const char *token_file; /* or NULL */
};

/* All borrowed, until the server is freed. */
struct server_sources {
	struct status_board *board;
	struct windows *windows;
	struct pusher *pusher; /* may be NULL */
	const char *folder; /* NULL unless the agent writes one that can be read back */
	struct quota_watch *quotas; /* may be NULL */
};

struct server;

int server_start(const struct server_options *options, struct server_sources sources,
		 struct server **out, struct error *err);

/* After windows_close(), clients that were waiting get a moment to take what there is. */
void server_free(struct server *server);
DEFINE_AUTO(struct server *, server_free)
