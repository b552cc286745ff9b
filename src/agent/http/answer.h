/*
 * Makes the body of a profile on a thread of its own, since reading the folder may take long, or
 * hang. Whoever waits can walk away, and the thread then frees it.
 */
#pragma once

#include "agent/http/query.h"

struct answer;

/*
 * Takes the query and the profile. folder is NULL, or lasts until the program ends. The eventfd
 * wake_fd is written to when it is ready. Returns NULL if that cannot be done.
 */
struct answer *answer_start(struct server_query *query, struct profile *profile, const char *folder,
			    int wake_fd);

bool answer_is_ready(const struct answer *answer);
void answer_send(struct answer *answer, struct http_exchange *exchange);
void answer_release(struct answer *answer);

/* How many threads are at work, also for clients that have left. */
size_t answer_count_running(void);
