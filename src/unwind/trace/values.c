#include "unwind/trace/values.h"

#include <stddef.h>

#include "base/macros.h"

#define MAX_OFFSET (16 * (int64_t)MIB)
/* What is known must find room, since it may be a register that a prologue has saved. */
#define MAX_UNKNOWN_STORES (TRACE_MAX_STORES / 3)

static const struct value unknown;

struct value value_plus(struct value value, int64_t amount)
{
	if (!amount)
		return value;
	if (value.kind == VALUE_UNKNOWN || value.kind == VALUE_LOADED_TWICE ||
	    amount > MAX_OFFSET - value.offset || amount < -MAX_OFFSET - value.offset)
		return unknown;
	value.offset += (int32_t)amount;
	return value;
}

void trace_values_init(struct trace_values *values, unsigned int sp, unsigned int fp)
{
	*values = (struct trace_values){ .sp = sp, .fp = fp };
	for (unsigned int number = 0; number < TRACE_REGISTERS; number++)
		values->registers[number] = value_first(number);
}

void trace_values_settle(struct trace_values *values)
{
	struct value *sp = &values->registers[values->sp];

	if (sp->kind == VALUE_UNKNOWN && values->move_count < UINT8_MAX)
		*sp = (struct value){ VALUE_MOVED, values->move_count++, 0, 0 };
}

static size_t find_store(const struct trace_values *values, struct value address)
{
	size_t i = 0;

	while (i < values->store_count && !(values->stores[i].address.offset == address.offset &&
					    value_is_akin(values->stores[i].address, address)))
		i++;
	return i;
}

struct value trace_values_load(const struct trace_values *values, struct value address)
{
	size_t index = find_store(values, address);

	if (index < values->store_count)
		return values->stores[index].value;
	if (address.kind == VALUE_FIRST)
		return (struct value){ VALUE_LOADED, address.base, address.offset, 0 };
	if (address.kind != VALUE_LOADED)
		return unknown;
	address.kind = VALUE_LOADED_TWICE;
	return address;
}

/* A store through another register is taken not to reach the stack. */
static bool is_on_stack(const struct trace_values *values, struct value address)
{
	return value_is_akin(address, values->registers[values->sp]) ||
	       (address.kind == VALUE_FIRST &&
		(address.base == values->sp || address.base == values->fp));
}

void trace_values_store(struct trace_values *values, struct value address, struct value value)
{
	if (!is_on_stack(values, address))
		return;

	size_t index = find_store(values, address);
	if (index == values->store_count) {
		if (index >= (value.kind == VALUE_UNKNOWN ? MAX_UNKNOWN_STORES : TRACE_MAX_STORES))
			return;
		values->store_count++;
	}
	values->stores[index].address = address;
	values->stores[index].value = value;
}
