/*
 * What the later stages may ask of the one that makes the events. The capture is one, and a test
 * that makes its own events takes what it needs from event_source_none. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct script_file;
struct script_file_key;
struct stack_lesson;

/* Gives the ELF bytes of a sampler's BPF object. */
typedef const void *sampler_object(size_t *size);

typedef bool live_block_visitor(void *context, uint64_t block, uint64_t since_ns);

/* Short batches cost more for each sample, since little stays in the CPU's caches between two. */
enum promptness {
	PROMPT_SOON, /* for a process whose code seldom changes */
	PROMPT_AT_ONCE,
	PROMPTNESS_COUNT,
};

struct event_source {
	void *context;

	/*
	 * Returns once all that was reported by that time, which has passed, has had its first
	 * look. False if that takes more than a second.
	 */
	bool (*await)(void *context, uint64_t time_ns);

	/* Makes batches short until then, for samples that need their process alive. */
	void (*be_prompt)(void *context, enum promptness promptness, uint64_t until_ns);

	/* Under a filter on containers: takes no more samples with this cgroup_name. */
	void (*exclude_cgroup)(void *context, const char *name);

	/*
	 * Has the sampler walk the frames of the processes that run this file, and starts to load
	 * it if it is new. Telling a file again does no harm.
	 */
	void (*add_script_file)(void *context, const struct script_file_key *key,
				const struct script_file *file, sampler_object *object);

	/* Has the next sample that runs this code describe it again. */
	void (*forget_script_code)(void *context, uint64_t key);

	/* Has the later copies of the thread's stack go by what a walk of it has shown. */
	void (*teach_stack)(void *context, pid_t pid, pid_t tid, const struct stack_lesson *lesson);

	/*
	 * Shows the blocks of HEAP_ALLOCATE that have not been freed by now, and forgets those for
	 * which keep returns false. Returns 0 or -errno.
	 */
	int (*sweep_heap)(void *context, live_block_visitor *keep, void *keep_context);
};

/* Holds nothing back, and ignores every request. */
extern const struct event_source event_source_none;
