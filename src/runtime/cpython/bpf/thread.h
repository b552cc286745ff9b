/*
 * Finds a thread's PyThreadStates, one for each interpreter that it is running, in the runtime's
 * lists. That needs no GIL, and nothing of the C library.
 */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/cpython/abi.h"

#define PYTHON_MAX_THREAD_STATES 4
#define PYTHON_SEARCH_STEPS_PER_CALL 64
#define PYTHON_SEARCH_CALLS 64
/* A pthread_t is the thread pointer on x86, and lies just below it on arm64. */
#define PYTHON_PTHREAD_REACH 4096

SCRIPT_WALKER(python, abi, {
	__u64 interpreter, next_interpreter, thread; /* where the search is */
	__u64 thread_states[PYTHON_MAX_THREAD_STATES], thread_state_count;
	__u64 frame, cframe, may_skip_run, string_type;
});

/* Where to look first. From outside each step is a system call, so there more is remembered. */
#ifndef PYTHON_HAS_OWN_HINTS
static __always_inline __u64 *python_hint(const struct script_walker *walker, __u64 interpreter)
{
	return script_hint_slot(script_mix(walker->thread_pointer, interpreter));
}

static __always_inline void python_pass_thread(__u64 interpreter, __u64 thread, __u64 id_offset)
{
}
#endif

static __always_inline bool python_has_frames_in_cframes(const struct python_abi *abi)
{
	return abi->minor_version == 11 || abi->minor_version == 12;
}

static __always_inline bool python_is_in_eval_loop(const struct python_abi *abi, __u64 thread)
{
	if (python_has_frames_in_cframes(abi))
		return read_user_word(read_user_word(thread + abi->thread_cframe) +
				      abi->cframe_previous);
	return read_user_word(thread + abi->thread_frame);
}

/* In every version, prev comes just before next. */
static __always_inline __u64 python_previous_thread(const struct python_abi *abi, __u64 thread)
{
	return read_user_word(thread + abi->thread_next - sizeof(__u64));
}

static __always_inline bool python_runs_on_thread(const struct python_walker *walker, __u64 thread)
{
	const struct python_abi *abi = &walker->abi;

	/* Before 3.13, any thread may run a subinterpreter in the state of the one that made it. */
	if (walker->next_interpreter && abi->thread_cframe && walker->script.stack_bytes)
		return read_user_word(thread + abi->thread_cframe) - walker->script.registers.sp <
		       walker->script.stack_bytes;

	__u64 id = read_user_word(thread + abi->thread_id);
	if (id && walker->script.thread_pointer - id < PYTHON_PTHREAD_REACH)
		return true;
	/* After an exec on arm64, the thread pointer is not known until the task leaves the CPU. */
	return walker->script.is_only_thread && !read_user_word(thread + abi->thread_next) &&
	       !python_previous_thread(abi, thread);
}

static __always_inline bool python_is_own_state(const struct python_walker *walker, __u64 thread)
{
	const struct python_abi *abi = &walker->abi;

	if (!thread || !python_runs_on_thread(walker, thread))
		return false;

	/* A state that was freed keeps its contents, but is in no list. */
	__u64 previous = python_previous_thread(abi, thread);
	__u64 link = previous ? previous + abi->thread_next
			      : walker->interpreter + abi->interpreter_threads;
	/* Before 3.12, a state that awaits its thread has its creator's id, but no frames. */
	return read_user_word(link) == thread &&
	       read_user_word(thread + abi->thread_interpreter) == walker->interpreter &&
	       python_is_in_eval_loop(abi, thread);
}

/* Looks at one thread state. Returns whether to go on. */
VERIFIED_ONCE int python_search_step(void)
{
	struct python_walker *walker = python_walker();
	if (!walker || !walker->interpreter)
		return false;

	const struct python_abi *abi = &walker->abi;
	__u64 *hint = python_hint(&walker->script, walker->interpreter);
	__u64 thread = walker->thread ?: *hint;

	/* The main interpreter is the last. */
	if (!walker->thread)
		walker->next_interpreter =
			read_user_word(walker->interpreter + abi->interpreter_next);
	if (!python_is_own_state(walker, thread)) {
		/* Each list is searched only after the remembered state has been tried. */
		thread = read_user_word(walker->thread
						? thread + abi->thread_next
						: walker->interpreter + abi->interpreter_threads);
		if (!thread)
			goto next_interpreter;
		/* This is what shows that the file is the one that it was taken for. */
		if (!walker->thread &&
		    read_user_word(thread + abi->thread_interpreter) != walker->interpreter)
			walker->interpreter = 0;
		walker->thread = thread;
		python_pass_thread(walker->interpreter, thread, abi->thread_id);
		return true;
	}
	*hint = thread;

	__u64 count = walker->thread_state_count;
	if (count >= PYTHON_MAX_THREAD_STATES)
		return false;
	walker->thread_states[count] = thread;
	walker->thread_state_count = count + 1;
next_interpreter:
	walker->thread = 0;
	walker->interpreter = walker->next_interpreter;
	return true;
}

VERIFIED_ONCE int python_search_steps(void)
{
	for (int i = 0; i < PYTHON_SEARCH_STEPS_PER_CALL; i++) {
		if (!python_search_step())
			return false;
	}
	return true;
}

/* It is the interpreter if it has a state of the thread, or too many to tell. */
static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct python_walker *walker = (struct python_walker *)script;

	walker->thread = walker->thread_state_count = walker->string_type = 0;
	walker->interpreter =
		read_user_word(bias + walker->abi.runtime_vaddr + walker->abi.runtime_interpreters);
	for (int i = 0; i < PYTHON_SEARCH_CALLS && python_search_steps(); i++)
		;
	if (walker->interpreter)
		script->outcome = RECORD_SCRIPT_FAILED;
	script->is_found = walker->thread_state_count || walker->interpreter;
	script->version = walker->abi.minor_version;
}
