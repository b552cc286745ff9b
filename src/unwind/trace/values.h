/*
 * The registers and the stack on a path through code, in terms of the values that the registers had
 * where the path began. It can say what prologues and epilogues do; any other result is unknown.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACE_REGISTERS 32 /* by DWARF's numbers */
#define TRACE_MAX_STORES 28

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CONSTANT, /* offset */
	VALUE_MOVED, /* offset from where the path has put sp, as by aligning it */
	VALUE_FIRST, /* base + offset */
	VALUE_LOADED, /* [base + slot] + offset, as memory was before the path */
	VALUE_LOADED_TWICE, /* [[base + slot] + offset] */
};

struct value {
	uint16_t kind; /* enum value_kind */
	uint16_t base; /* a register; for VALUE_MOVED, which of the moves */
	int32_t slot, offset;
};

struct trace_values {
	struct value registers[TRACE_REGISTERS];
	uint8_t sp, fp, move_count, store_count;
	struct {
		struct value address, value;
	} stores[TRACE_MAX_STORES];
};

static inline struct value value_first(unsigned int number)
{
	return (struct value){ VALUE_FIRST, number, 0, 0 };
}

static inline bool value_is_first(struct value value, unsigned int number)
{
	return value.kind == VALUE_FIRST && value.base == number && value.offset == 0;
}

/* Whether the two differ by their offsets alone. */
static inline bool value_is_akin(struct value a, struct value b)
{
	return a.kind != VALUE_UNKNOWN && a.kind != VALUE_LOADED_TWICE && a.kind == b.kind &&
	       a.base == b.base && a.slot == b.slot;
}

struct value value_plus(struct value value, int64_t amount);

void trace_values_init(struct trace_values *values, unsigned int sp, unsigned int fp);

/* After each instruction. Though sp be unknown, what is pushed can be popped. */
void trace_values_settle(struct trace_values *values);

struct value trace_values_load(const struct trace_values *values, struct value address);
void trace_values_store(struct trace_values *values, struct value address, struct value value);
