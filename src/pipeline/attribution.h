/*
 * Whose a sample is: applies the filters on containers and services, and adds its stack to the
 * profile under its roots and labels. The stacks of a container that has no name yet are held for a
 * while. Any thread may call these, and but for attribution_see() and
 * attribution_filtered_samples() they may wait for a container's name, or for each other.
 */
#pragma once

#include "event/source.h"
#include "pipeline/heap/heap_ledger.h"
#include "pipeline/traced_sample.h"
#include "process/process_table.h"
#include "profile/grouping.h"
#include "profile/selector.h"
#include "profile/summary.h"

struct attribution_options {
	struct grouping grouping;
	bool labels, times;
	struct selector filter; /* borrowed */
	const char *host; /* borrowed, or NULL */
	struct event_source source;
	struct culprits *culprits; /* borrowed, by enum truncation; or NULL */
	struct summary_time *time; /* borrowed; if counts are microseconds, it adds them up there */
	struct heap_ledger *heap; /* borrowed, or NULL; it is told the stacks of blocks */
};

struct attribution;

/* Whether it will need to know the app, unit or cgroup of samples. */
bool attribution_needs_services(const struct grouping *grouping, const struct selector *filter,
				bool labels);

/* It counts what it writes in account, which is borrowed. */
struct attribution *attribution_new(const struct attribution_options *options,
				    struct account *account);
void attribution_free(struct attribution *attribution);

/* To be shown samples as early as can be. Never blocks. */
void attribution_see(struct attribution *attribution, const struct event *event);

/* False if the filter leaves the sample out, which then need not be unwound. */
bool attribution_admits(struct attribution *attribution, const struct traced_sample *sample,
			const char *cgroup_name);

/* The same for a sample that cannot wait for a container's name. It counts nothing. */
bool attribution_passes_now(struct attribution *attribution, const struct traced_sample *sample);

/* Before it is added or copied: sets its service. */
void attribution_identify(struct attribution *attribution, struct traced_sample *sample);

/* For samples that were admitted, and have turned out not to be wanted. */
void attribution_leave_out(struct attribution *attribution, uint64_t count);

void attribution_add(struct attribution *attribution, struct profile *profile,
		     const struct traced_sample *sample);

/* Enters a waker into the account. Its frames go into the profile as part of another stack. */
void attribution_count_waker(struct attribution *attribution, const struct profile *profile,
			     const struct traced_sample *waker);

/* Adds the held stacks whose names have come, or have been awaited for long enough. */
void attribution_tidy(struct attribution *attribution, struct profile *profile,
		      uint64_t horizon_ns);

/* Forgets the containers that have had no sampled process since the last call. */
void attribution_expire(struct attribution *attribution, const struct process_table *processes);

/*
 * Adds those that are held, which refer to the profile: call it before that is given away. Those
 * that the filter cannot judge yet move on to the next profile, or are lost if that is NULL.
 */
void attribution_flush(struct attribution *attribution, struct profile *profile,
		       struct profile *next);

struct account attribution_account(struct attribution *attribution);

/* Those that were taken and then did not pass. They are no part of the account. */
uint64_t attribution_filtered_samples(const struct attribution *attribution);

/* Whether a process in that container passes the filter. The id is empty outside one. */
bool attribution_wants(struct attribution *attribution, const char id[CONTAINER_ID_SIZE]);

/* Fills in the names of process->container. */
void attribution_describe(struct attribution *attribution, struct summary_process *process);

/* Warns if the filter has let nothing through. */
void attribution_advise(const struct attribution *attribution);
