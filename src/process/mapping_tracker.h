/*
 * Keeps a process's mappings true to the time of its samples: by its events where they tell all,
 * and else by snapshots, which are rationed. It is part of process_table.h, and has its thread.
 */
#pragma once

#include "process/lookahead.h"
#include "process/process.h"

struct mapping_tracker {
	struct file_store *store; /* borrowed, as is the next */
	struct lookahead *lookahead;
	uint64_t gap_end_ns; /* up to then, events were lost */
	pthread_mutex_t refresh_lock;
	size_t grown_bytes; /* of address spaces, since the table looked at their sum */
};

void mapping_tracker_init(struct mapping_tracker *tracker, struct file_store *store,
			  struct lookahead *lookahead);
void mapping_tracker_done(struct mapping_tracker *tracker);

/* These take an EVENT_MAPPING and an EVENT_DISCOVERY. */
void mapping_tracker_apply(struct mapping_tracker *tracker, struct process *process,
			   const struct event *event);
void mapping_tracker_discover(struct mapping_tracker *tracker, struct process *process,
			      const struct event *discovery);

/* Before sampling starts. False if the process cannot be read; else it sets *root. */
bool mapping_tracker_preload(struct mapping_tracker *tracker, struct process *process,
			     struct root_id *root);

/* For a sample with a user stack: whether a snapshot is due, and the taking of it. */
bool mapping_tracker_needs_reading(const struct mapping_tracker *tracker,
				   const struct process *process, const struct event *sample);
void mapping_tracker_read_for(struct mapping_tracker *tracker, struct process *process,
			      const struct event *sample);

/* Starts the snapshot that a sample of that time will need. Returns whether it has. */
bool mapping_tracker_read_early(struct mapping_tracker *tracker, struct process *process,
				uint64_t time_ns);
void mapping_tracker_drop_early_read(struct process *process);

/* As process_table_refresh(). */
bool mapping_tracker_refresh(struct mapping_tracker *tracker, struct process *process,
			     uint64_t time_ns);

/* They are read again for a later sample. */
void mapping_tracker_forget(struct process *process);

/* Also forgets all else that it knows of the program. */
void mapping_tracker_end_program(struct process *process);
