/*
 * Holds the pages of deep stacks (bpf/samplers/deep_stack.h) until the records of their samples
 * come. It starts zeroed, and belongs to the thread that reads the rings.
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "bpf/records.h"

struct stack_pages {
	VECTOR(struct stack_page_record) held;
	VECTOR(uint8_t) joined;
};

void stack_pages_done(struct stack_pages *pages);

bool stack_pages_is_page(struct cursor record);

/* False if the record is malformed. */
bool stack_pages_add(struct stack_pages *pages, struct cursor record);

/*
 * A sample's record with its pages as more sections, good until the next call. Without has_room
 * they are dropped, and the stack is as if it had been cut.
 */
struct cursor stack_pages_join(struct stack_pages *pages, struct cursor record, bool has_room);

/* Gives memory back, if no stack has been deep since the last call. */
void stack_pages_tidy(struct stack_pages *pages);
