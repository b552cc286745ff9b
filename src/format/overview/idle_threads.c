#include "format/overview/idle_threads.h"

#include "base/table.h"
#include "profile/waits.h"

/* Its sleep is counted from a moment after the start. */
#define LEAST_SHARE_ASLEEP 0.95

struct thread {
	uint32_t stack_id;
	uint64_t value, span_us;
	bool has_woken;
};

/* One that hangs in I/O or gets no CPU is what a person is looking for. */
static bool sleeps(const struct profile *profile, struct stack stack)
{
	struct stack_halves halves = waits_split(profile, stack);

	return halves.wait == MARKER_SLEEP && !halves.waker.depth;
}

struct idle_threads idle_threads_find(const struct profile *profile)
{
	struct idle_threads idle = { .of_stack = xcalloc(profile_stack_count(profile) + 1,
							 sizeof(*idle.of_stack)) };
	struct time_range range = profile_range(profile);
	struct table threads = TABLE_OF(uint32_t, struct thread);

	vector_for_each(moment, profile_timeline(profile)) {
		struct thread *thread = table_insert(&threads, &moment->tid, NULL);

		thread->has_woken |= !moment->tid || moment->waits > 1 ||
				     (thread->value && thread->stack_id != moment->stack_id);
		thread->stack_id = moment->stack_id;
		thread->value += moment->value;
		thread->span_us += moment->span_us;
	}
	table_for_each(struct thread, thread, &threads) {
		if (thread->has_woken ||
		    !sleeps(profile, profile_stack(profile, thread->stack_id)) ||
		    (double)thread->span_us <
			    LEAST_SHARE_ASLEEP * (double)(range.until_us - range.from_us))
			continue;
		idle.count++;
		idle.sum += thread->value;
		idle.of_stack[thread->stack_id] += thread->value;
	}
	table_done(&threads);
	return idle;
}
