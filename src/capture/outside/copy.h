/*
 * Takes the stack of a thread that stands still, from outside. It runs the sampler's own code, and
 * so gives what a sample would have had. It blocks for as long as the reads do.
 */
#pragma once

#include "bpf/records.h"
#include "event/event.h"

/* A runtime's script_walk(), compiled for user space. */
typedef void outside_walk(uint64_t sampler, uint64_t shape, uint64_t start_code);

struct outside_walker {
	outside_walk *walk; /* or NULL */
	uint64_t sampler; /* the number of its runtime */
};

struct outside_thread {
	pid_t pid;
	const struct sample *sample; /* has its registers and its sleeper */
	size_t stack_bytes;
	bool copies_deep_stacks, wants_lines;

	bool (*read)(void *context, uint64_t address, void *out, size_t size);
	bool (*find_file)(void *context, const struct script_file_key *key,
			  struct script_file *out);
	void *context;

	struct outside_walker walkers[SCRIPT_VARIANTS]; /* tried in turn */
	/* As BPF's sets, or NULL. Without the first, each code is described. */
	__u64 *sent_codes, *hints;
};

/* As script_file_key has it. */
uint64_t outside_program_shape(const struct sleeper *sleeper);

/* A sample that has only pieces, what is known of their end, and script; or NULL. */
struct event *outside_copy(const struct outside_thread *thread);
