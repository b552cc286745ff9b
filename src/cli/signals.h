/* How the program takes signals. It belongs to the main thread: the others block them all. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* First thing in main(): makes failed writes errors, and lets children be waited for. */
void signals_init(void);

/* From now on SIGINT, SIGTERM and SIGHUP only make the returned descriptor readable. */
int signals_watch_stop(struct error *err);

/*
 * For the time after sampling, when a reader or a disk may hold us up for ever: a further stop
 * signal ends the program, but only after a few seconds, in which a healthy write can finish.
 */
void signals_allow_giving_up(int stop_fd);

/*
 * For a server, which gets one signal only: the program ends that long after the first, or after
 * this call if the signal has come already. Each call replaces the last one's limit.
 */
void signals_end_within(unsigned int seconds);

/* Since one of the two above was called. */
bool signals_stop_has_come(void);

/* For a child about to exec: puts back the mask and the dispositions that we started with. */
void signals_restore(void);
