/* One process, as it was at the time of the last event that the table took. */
#pragma once

#include "container/id.h"
#include "process/address_space.h"
#include "process/code_location.h"
#include "process/text_watch.h"

/* What unmap_watch.h has found. Whoever changes the mappings makes it unknown again. */
enum unmap_urgency {
	UNMAP_URGENCY_UNKNOWN,
	UNMAP_URGENT,
	UNMAP_NOT_URGENT,
};

struct process {
	pid_t pid;
	pid_t family; /* its eldest ancestor below init whose forks were seen, or itself */
	uint64_t start_time_ns; /* 0 until an event tells */
	uint32_t exec_count;
	bool knows_exec_count;
	char comm[COMM_SIZE];
	char container_id[CONTAINER_ID_SIZE]; /* empty outside one */
	struct root *root; /* as it was at the exec or the last sample, or NULL */
	struct root *first_root; /* of this program, if it has left that; else NULL */

	struct address_space *space;
	uint64_t mappings_added; /* ever; so a search of them can tell if it would find more */
	uint64_t files_added; /* the same for those of files */
	bool knows_all_mappings;
	bool has_inherited_files; /* whose claims are its parent's */
	bool has_put_off_files;
	uint64_t next_snapshot_ns; /* earlier samples ask for none */
	uint64_t blurred_until_ns; /* or 0; but the first sample after this does */
	uint64_t hidden_start, hidden_end; /* where that flood of mappings may hide files */
	struct snapshot *early_snapshot; /* started for a sample that is yet to be taken */
	bool knows_moved_text; /* but for what text_watch says */
	struct text_watch text_watch;
	struct file_claim *executable;
	bool awaits_executable; /* it is the first file that an exec maps */
	struct binary *vdso; /* borrowed, as is the next */
	struct lookahead *lookahead;
	struct job *unmap_look;
	uint64_t last_unmap_look_ns;
	enum unmap_urgency unmap_urgency;

	struct attachments *runtimes; /* from its first sample on; the table's listener frees it */
	uint64_t samples; /* since its last exec */
	bool was_sampled; /* ever */
	bool has_exited;
	uint64_t last_event_ns;
};

/* Keeps the last mapping, since most frames are in that of the frame before. */
struct process_locator {
	const struct process *process;
	struct code_location last;
};

/* It lives in locator, and is good until the process table takes its next event. */
struct code_map process_code_map(const struct process *process, struct process_locator *locator);

/* NULL if it is not known. Good until the end of the batch. */
struct binary *process_executable_binary(const struct process *process);

/* Each returns a string to free, or NULL if it is not known. */
char *process_executable_path(const struct process *process);
char *process_container_id(const struct process *process);
char *process_build_id(const struct process *process);
