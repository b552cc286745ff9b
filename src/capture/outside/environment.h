/* What bpf/environment.h is in user space: the thread that outside_copy() is at work on. */
#pragma once

#include <string.h>

#include "bpf/records.h"
#include "capture/outside/copy.h"

struct outside_work {
	const struct outside_thread *thread;
	struct settings settings;
	struct record_builder *builder;
	struct script_file file; /* the one that was looked up last */
	__u64 spare_slot;
};

/* The code was written for BPF, where its state is global. */
extern _Thread_local struct outside_work *outside_work;

#define settings (outside_work->settings)
#define VERIFIED_ONCE static __attribute__((unused))
#define barrier_var(variable) ((void)(variable))

static inline struct record_builder *own_builder(void)
{
	return outside_work->builder;
}

static inline bool read_user(void *to, __u64 size, __u64 address)
{
	const struct outside_thread *thread = outside_work->thread;

	if (thread->read(thread->context, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

static inline __u64 thread_tls(void)
{
	return outside_work->thread->sample->sleeper.thread_pointer;
}

static inline __u64 thread_register(unsigned int number)
{
	return outside_work->thread->sample->registers[number];
}

static inline bool thread_is_main(void)
{
	return outside_work->thread->sample->tid == outside_work->thread->pid;
}

static inline bool thread_is_alone(void)
{
	return outside_work->thread->sample->sleeper.is_only_thread;
}

static inline __u64 thread_main_stack_top(void)
{
	return outside_work->thread->sample->sleeper.start_stack;
}

static inline __u64 thread_signal_stack(void)
{
	return outside_work->thread->sample->sleeper.signal_stack;
}

static inline __u64 thread_signal_stack_bytes(void)
{
	return outside_work->thread->sample->sleeper.signal_stack_bytes;
}

static inline const struct thread_gaps *thread_stack_gaps(__u64 tid)
{
	return NULL;
}

static inline bool thread_has_go_handler(void)
{
	return outside_work->thread->sample->sleeper.has_go_handler;
}

static inline const struct script_file *script_known_file(__u64 shape, __u64 variant)
{
	const struct outside_thread *thread = outside_work->thread;
	const struct script_file_key key = { shape, variant };

	return thread->find_file(thread->context, &key, &outside_work->file) ? &outside_work->file
									     : NULL;
}

static inline __u64 *outside_slot(__u64 *slots, size_t index)
{
	outside_work->spare_slot = 0;
	return slots ? &slots[index] : &outside_work->spare_slot;
}

static inline __u64 *script_sent_slot(__u64 key)
{
	return outside_slot(outside_work->thread->sent_codes, key % SCRIPT_SENT_SLOTS);
}

static inline __u64 *script_hint_slot(__u64 hash)
{
	return outside_slot(outside_work->thread->hints, hash % SCRIPT_HINT_SLOTS);
}
