#include "runtime/cpython/outside.h"

#include "base/table.h"
#include "base/threads/thread.h"

/* Last, since it takes over the word "settings". */
#include "bpf/environment.h"

#define MAX_HINTS 16384
#define HINT_PAGE_BYTES 4096 /* a thread's id is less than this below its thread pointer */

struct hint_key {
	uint64_t interpreter, id_page;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Under lock. The values are addresses of thread states. */
static struct table hints = { .key_size = sizeof(struct hint_key), .value_size = sizeof(uint64_t) };

/* The walk checks a hint before it believes it. */
static __u64 *python_hint(const struct script_walker *walker, __u64 interpreter)
{
	struct hint_key key = { interpreter, walker->thread_pointer / HINT_PAGE_BYTES };
	static _Thread_local __u64 hint;

	LOCK_SCOPE(&lock);
	const uint64_t *thread = table_find(&hints, &key);

	if (!thread) {
		key.id_page--;
		thread = table_find(&hints, &key);
	}
	hint = thread ? *thread : 0;
	return &hint;
}

/* A sweep brings all threads of a process, and each would go through the whole list. */
static void python_pass_thread(__u64 interpreter, __u64 thread, __u64 id_offset)
{
	const struct hint_key key = { interpreter,
				      read_user_word(thread + id_offset) / HINT_PAGE_BYTES };

	LOCK_SCOPE(&lock);
	if (hints.count >= MAX_HINTS)
		table_done(&hints);
	*(uint64_t *)table_insert(&hints, &key, NULL) = thread;
}

#define PYTHON_HAS_OWN_HINTS
#include "runtime/cpython/bpf/walk.h"

void python_walk_outside(uint64_t sampler, uint64_t shape, uint64_t start_code)
{
	script_walk(own_builder(), sampler, shape, start_code);
}
