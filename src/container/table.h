/*
 * The containers that have been sampled, and their names, which jobs read from the files of the
 * node: those of process 1. One thread at a time may use it, but for container_table_see().
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "container/id.h"
#include "container/names.h"

#define CONTAINER_TABLE_MAX_ENTRIES 1024

struct container {
	char id[CONTAINER_ID_SIZE];
	bool is_named; /* from then on, it does not change */
	struct container_names names;
	uint64_t first_seen_ns;
	uint64_t unjudged_samples; /* that a filter by name has left out for want of one */
};

struct container_table;

struct container_table *container_table_new(void);
void container_table_free(struct container_table *table);
DEFINE_AUTO(struct container_table *, container_table_free)

/* Starts to look for a new container's names, while its files are still there. Never blocks. */
void container_table_see(struct container_table *table, const char id[CONTAINER_ID_SIZE]);

/* Looks again for missing names, ever more rarely. Good until any are forgotten. */
struct container *container_table_get(struct container_table *table,
				      const char id[CONTAINER_ID_SIZE]);

/* Has the next container_table_get() of each unnamed container look again. */
void container_table_hurry(struct container_table *table);

/* If there are too many, forgets those that have not been asked for the longest. */
void container_table_trim(struct container_table *table);

/* Forgets those that have been neither asked for nor kept since the last call. */
void container_table_expire(struct container_table *table);
void container_table_keep(struct container_table *table, const char id[CONTAINER_ID_SIZE]);
