/*
 * Which app, unit and cgroup a sample is of. A job reads them from /proc at a program's first
 * sample, and keeps nothing else of the command line. Any thread may call these.
 */
#pragma once

#include "base/threads/job.h"
#include "pipeline/traced_sample.h"
#include "proc/membership.h"

/* It is counted by reference, as its job. The texts never change once it has been given out. */
struct service {
	struct job job;
	char *app;
	struct membership membership;
};

struct services;

struct services *services_new(void);
void services_free(struct services *services);

/* To be shown samples as early as can be. Never blocks. */
void services_see(struct services *services, const struct traced_sample *sample);

/* It may wait for the job. The answer is good until services_tidy(), or while it is held. */
struct service *services_find(struct services *services, const struct traced_sample *sample);

/* Forgets the programs that have had no sample for some seconds before that time. */
void services_tidy(struct services *services, uint64_t horizon_ns);
