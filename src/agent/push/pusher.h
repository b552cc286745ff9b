/*
 * Sends profiles to the user's servers, and keeps them until each server has taken them.
 *
 * Each target has a spool and a thread of its own, so that a slow one holds up neither the caller
 * nor the others. Any thread may read the stats; one thread makes all other calls.
 */
#pragma once

#include "agent/push/protocol.h"
#include "base/error.h"
#include "profile/grouping.h"

struct push_target {
	const struct push_dialect *dialect;
	const char *url; /* the server's base */
	const char *header_file; /* or NULL */
};

#define PUSH_DEFAULT_SPOOL_DIR "/var/lib/hostprof/spool"
#define PUSH_NO_SPOOL_DIR "none"
#define PUSH_MAX_TARGETS 8
#define PUSH_MAX_LABELS 12 /* with our own, within Pyroscope's 30 */
#define PUSH_MAX_KEY_BYTES 128

/* The texts must outlive the pusher. */
struct push_options {
	struct push_target targets[PUSH_MAX_TARGETS];
	size_t target_count;
	char label_keys[PUSH_MAX_LABELS][PUSH_MAX_KEY_BYTES];
	const char *label_values[PUSH_MAX_LABELS];
	size_t label_count;
	const char *ca_file, *spool_dir; /* each may be NULL */
	struct grouping grouping; /* of the profiles */
	uint64_t spool_bytes; /* for all targets together; 0 for the default */
	uint64_t timeout_ns; /* of one request; 0 for the default */
};

/* NULL for memory. */
const char *push_spool_dir(const struct push_options *options);

/* Gives the enum, the metrics' labels and the log's words. */
#define FOR_EACH_PUSH_DROP(X)                                        \
	X(REJECTED, "rejected", "the server refused them")           \
	X(EXPIRED, "expired", "they were too old for the server")    \
	X(SPOOL_FULL, "spool_full", "the spool was full")            \
	X(DAMAGED, "damaged", "their files were damaged or removed") \
	X(SHUTDOWN, "shutdown", "they were not on disk when the agent ended")

enum push_drop {
#define X(id, name, why) PUSH_DROP_##id,
	FOR_EACH_PUSH_DROP(X)
#undef X
	PUSH_DROP_COUNT
};

const char *push_drop_name(enum push_drop reason);

/* Of one target. A part is what one request carries: a service's stacks, or some of them. */
struct push_stats {
	const char *protocol, *url; /* without secrets; good for the pusher's life */
	uint64_t sent_parts, sent_bytes;
	uint64_t failed_requests;
	uint64_t dropped_parts[PUSH_DROP_COUNT];
	uint64_t waiting_parts, waiting_bytes;
	uint64_t spool_write_failures;
	uint64_t last_success_unix_ns; /* or 0 */
};

struct pusher;

/* Checks the options' files, and starts on what an earlier run left. It needs a target. */
int pusher_new(const struct push_options *options, struct pusher **out, struct error *err);

/* Encodes and spools the profile. It never waits for the network, and keeps no pointer. */
void pusher_submit(struct pusher *pusher, const struct profile *profile);

size_t pusher_target_count(const struct pusher *pusher);
struct push_stats pusher_stats(struct pusher *pusher, size_t target);

/* Tries at once to send what waits, until that fails or deadline_ns has come. Then sending ends. */
void pusher_finish(struct pusher *pusher, uint64_t deadline_ns);

void pusher_free(struct pusher *pusher);
DEFINE_AUTO(struct pusher *, pusher_free)
