/*
 * Who ended waits: the wakers' functions, and for each its threads. The function comes first, since
 * the threads of a pool take turns at a lock. It starts zeroed.
 */
#pragma once

#include "format/view/blame.h"
#include "format/view/ranking.h"

struct wakers {
	struct ranking functions; /* "woken by flush", under the numbers of groups */
	struct ranking threads; /* under the ids of those */
};

/* Does nothing without a waker. The group is any number, and the text comes before "woken by". */
void wakers_add(struct wakers *wakers, uint32_t group, const char *text, const struct blame *blame,
		struct stack stack);
void wakers_done(struct wakers *wakers);

/* Heaviest first. */
struct ranked_list wakers_of_group(const struct wakers *wakers, const struct profile_info *info,
				   uint32_t group);

/* "in worker-1 and 7 more"; empty if the entry is itself a thread. From malloc(). */
char *wakers_describe_threads(const struct wakers *wakers, const struct profile_info *info,
			      const struct ranked *function);
