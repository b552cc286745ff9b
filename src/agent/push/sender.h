/* One target's spool, and the thread that empties it at the pace that the server allows. */
#pragma once

#include "agent/push/protocol.h"
#include "agent/push/pusher.h"
#include "agent/push/spool_file.h"

struct push_sender;

int push_sender_new(const struct push_options *options, const struct push_target *target,
		    struct push_sender **out, struct error *err);
void push_sender_free(struct push_sender *sender);
DEFINE_AUTO(struct push_sender *, push_sender_free)

/* The name of its folder within the spool's. */
const char *push_sender_folder(const struct push_sender *sender);
bool push_sender_has_folder(const struct push_sender *sender);

/* It may wait for the disk until the deadline, but never for the server. */
void push_sender_add(struct push_sender *sender, struct spooled_part part, uint64_t deadline_ns);
struct push_stats push_sender_stats(struct push_sender *sender);

/* Warns of the parts that were dropped since the last call. */
void push_sender_log_drops(struct push_sender *sender);

/* Cuts the back-off short. Sending ends at the next failure, when nothing waits, or at end_ns. */
void push_sender_hurry(struct push_sender *sender, uint64_t end_ns);
/* After that: waits for the end, gives the disk a second more, and says what is left. */
void push_sender_stop(struct push_sender *sender);
