#include "profile/stack_store.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "unit.h"

#define STACKS 3000
#define MAX_DEPTH 600

struct made_stack {
	uint32_t labels_id, frame_ids[MAX_DEPTH];
	size_t depth;
};

/* Most begin as an earlier one does. Few frames, so that some are equal by chance. */
static void make(struct made_stack *stacks, size_t index, unsigned short seed[3])
{
	struct made_stack *stack = &stacks[index];

	if (index && nrand48(seed) % 20) {
		size_t fewer = nrand48(seed) % 12;

		*stack = stacks[nrand48(seed) % index];
		stack->depth -= MIN(stack->depth, fewer);
	}
	stack->labels_id = nrand48(seed) % 2;
	for (size_t more = nrand48(seed) % (stack->depth ? 12 : MAX_DEPTH);
	     more-- && stack->depth < MAX_DEPTH;)
		stack->frame_ids[stack->depth++] = nrand48(seed) % 3;
}

static uint32_t add(struct stack_store *store, const struct made_stack *stack)
{
	return stack_store_add(store, stack->labels_id, stack->frame_ids, stack->depth);
}

static void stacks_come_back_whole_and_share_their_outer_frames(void **state)
{
	AUTO(free) struct made_stack *stacks = xcalloc(STACKS, sizeof(*stacks));
	struct stack_store store = { 0 };
	unsigned short seed[3] = { 1, 2, 3 };
	uint32_t ids[STACKS];
	size_t flat_bytes = 0;

	for (size_t i = 0; i < STACKS; i++) {
		make(stacks, i, seed);
		ids[i] = add(&store, &stacks[i]);
		flat_bytes += stacks[i].depth * sizeof(uint32_t);
	}
	for (size_t i = 0; i < STACKS; i++) {
		struct frame_path path = stack_store_path(&store, ids[i]);

		assert_int_equal(add(&store, &stacks[i]), ids[i]);
		assert_int_equal(store.stacks.items[ids[i]].depth, stacks[i].depth);
		assert_int_equal(store.stacks.items[ids[i]].labels_id, stacks[i].labels_id);
		for (size_t at = 0; at < stacks[i].depth; at++)
			assert_int_equal(frame_path_at(path, at), stacks[i].frame_ids[at]);
	}
	assert_in_range(store.stacks.count, STACKS / 2, STACKS - 1);
	assert_in_range(stack_store_memory_bytes(&store), 1, flat_bytes / 3);
	stack_store_done(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_come_back_whole_and_share_their_outer_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
