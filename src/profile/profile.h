/*
 * The model that every format reads or writes: distinct stacks and their counts.
 *
 * Names, frames and stacks are each stored once, and are known by ids that count up from 0 and
 * stay good for the profile's life. Names are kept as they came, so they may hold any byte but
 * NUL: each format makes them safe in its own way. A profile belongs to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/vector.h"
#include "profile/frame_kind.h"
#include "profile/info.h"
#include "profile/stack_store.h"
#include "profile/timeline.h"

#define PROFILE_DEFAULT_MAX_BYTES (256 * MIB)
#define PROFILE_MAX_NAME_BYTES 4096 /* longer names and paths are cut, and end in "..." */
#define PROFILE_NONE 0 /* the ids of mappings and of sets of labels count up from 1 */

/* The keys of the labels that hostprof records: see identity.h. */
#define LABEL_PROCESS "process.executable.name"
#define LABEL_PID "process.pid"
#define LABEL_THREAD "thread.name"
#define LABEL_APP "app"
#define LABEL_UNIT "unit"
#define LABEL_CGROUP "cgroup"
#define LABEL_HOST "host.name"
#define LABEL_CONTAINER_ID "container.id"
#define LABEL_CONTAINER "container.name"
#define LABEL_IMAGE "container.image.name"
#define LABEL_NAMESPACE "k8s.namespace.name"
#define LABEL_POD "k8s.pod.name"
#define LABEL_POD_UID "k8s.pod.uid"
#define LABEL_POD_CONTAINER "k8s.container.name"

enum marker {
	MARKER_TRUNCATED,
	MARKER_UNKNOWN, /* the only one that does not count as named */
	MARKER_EXEC,
	MARKER_EXIT,
	/* The kinds of time off the CPU: see waits.h. */
	MARKER_SLEEP,
	MARKER_IO_WAIT,
	MARKER_RUNNABLE,
	MARKER_THROTTLED,
	MARKER_WOKEN_BY,
	MARKER_INTERRUPT,
	MARKER_COUNT
};

#define MARKER_NONE MARKER_COUNT

/* Two frames are the same if all their fields are. */
struct frame {
	const char *name;
	enum frame_kind kind;
	bool unnamed; /* name only says where the code is, as in "file+0x1a0" */
	bool is_library; /* in a diff, which drops what library_frames.h goes by */
	const char *file; /* the source's whole path, or NULL */
	uint32_t line; /* or 0 */
	uint32_t mapping_id; /* or PROFILE_NONE */
	/* Or 0. An inlined frame has the mapping and address of the frame before it. */
	uint64_t address;
	const char *system_name; /* as another tool gave it, or NULL */
	uint32_t start_line; /* of the function, or 0 */
	const char *unshown; /* see unshown.h; or NULL */
};

/* Code of one file. An address in it is at address - start + file_offset in the file. */
struct profile_mapping {
	const char *path;
	const char *build_id; /* in hex, or "" */
	uint64_t start, end, file_offset;
};

/* Says whose a sample is. It has a text, or else a number. */
struct label {
	const char *key;
	const char *text; /* or NULL */
	int64_t number;
	const char *unit; /* of the number, or NULL */
};

/* The frames of a stack that is being put together, root first. */
struct frame_ids {
	uint32_t *items; /* as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

struct stack {
	struct frame_path frames;
	size_t depth;
	uint32_t labels_id; /* or PROFILE_NONE */
	uint64_t count;
	uint64_t count_before; /* in a diff, where count is the one after */
	const int64_t *values,
		*values_before; /* NULL for zeros, or one for each column in the info */
	uint32_t id; /* as profile_stack() gives it */
};

struct profile;

struct profile *profile_new(size_t max_bytes);
void profile_free(struct profile *profile);
DEFINE_AUTO(struct profile *, profile_free)

/* The frame's id. The strings are copied. */
uint32_t profile_intern_frame(struct profile *profile, struct frame frame);
uint32_t profile_marker(struct profile *profile, enum marker marker);
const char *profile_marker_name(enum marker marker);
enum marker profile_marker_named(const char *name); /* or MARKER_NONE */
enum marker profile_marker_at(const struct profile *profile, struct stack stack, size_t place);

uint32_t profile_intern_mapping(struct profile *profile, struct profile_mapping mapping);
/* The id of that list of labels: PROFILE_NONE for an empty one. */
uint32_t profile_intern_labels(struct profile *profile, const struct label *labels, size_t count);

/* Adds the counts to those of the stack with the same frames and labels, and returns its id. */
uint32_t profile_add_stack(struct profile *profile, struct stack stack);
/* The same, without labels. */
void profile_add(struct profile *profile, const struct frame_ids *stack, uint64_t count);
/* Adds to the values of a stack that is there. Either may be NULL. */
void profile_add_values(struct profile *profile, uint32_t stack_id, const int64_t *values,
			const int64_t *values_before);
/* Leaves only the counts. */
void profile_drop_columns(struct profile *profile);
/* For a change of unit, in all columns. The caller sees to it that the total fits. */
void profile_multiply_counts(struct profile *profile, uint64_t factor);

/*
 * A profile has times for all its counts, or for none. Whoever adds to one that has them adds the
 * moments too. One whose value is 0 is left out.
 */
void profile_add_moment(struct profile *profile, struct moment moment);
void profile_note_grain(struct profile *profile, uint64_t grain_us); /* of moments to be added */
void profile_coarsen_times(struct profile *profile, size_t max_moments);
void profile_drop_times(struct profile *profile);
/* For one that has no times but knows its range: each stack gets a moment that spans it. */
void profile_spread_over_range(struct profile *profile);
/* Turns times of the steady clock into dates. The info's start was at start_ns by that clock. */
void profile_date_times(struct profile *profile, uint64_t start_ns);

const struct timeline *profile_timeline(const struct profile *profile);
bool profile_has_times(const struct profile *profile);
/* What the info says that it covers; empty if that is not known. */
struct time_range profile_range(const struct profile *profile);

void profile_set_info(struct profile *profile, const struct profile_info *info); /* copies texts */
const struct profile_info *profile_info(const struct profile *profile);

/*
 * Nothing is ever refused, so whoever adds must keep the limit: once the profile is full, add
 * only root frames and a marker. That has a reserve, past which even new roots must stop.
 */
bool profile_is_full(const struct profile *profile);
bool profile_has_used_reserve(const struct profile *profile);
size_t profile_memory_bytes(const struct profile *profile);

/*
 * Under a memory limit, each profile holds room for its writing. Most writers stream the stacks.
 * Call this, before other threads start, if one will be used that copies them.
 */
void profile_expect_buffered_writer(void);

/* The pointers in a frame or a stack are good until the profile is freed. */
size_t profile_frame_count(const struct profile *profile);
struct frame profile_frame(const struct profile *profile, uint32_t frame_id);
size_t profile_stack_count(const struct profile *profile);
struct stack profile_stack(const struct profile *profile, uint32_t stack_id);
/* The part of the stack's count that is of that quantity: 0 if no column is. */
uint64_t profile_stack_part(const struct profile *profile, struct stack stack,
			    enum quantity quantity);
/* How many of its first frames are those of --group-by. */
size_t profile_root_count(const struct profile *profile, struct stack stack);
size_t profile_mapping_count(const struct profile *profile);
struct profile_mapping profile_mapping(const struct profile *profile, uint32_t mapping_id);
size_t profile_label_set_count(const struct profile *profile);
size_t profile_label_count(const struct profile *profile, uint32_t labels_id);
struct label profile_label(const struct profile *profile, uint32_t labels_id, size_t index);
/* The text of the label with that key, or NULL. */
const char *profile_label_text(const struct profile *profile, uint32_t labels_id, const char *key);
