#include "runtime/hotspot/frames/follow.h"

#include "base/alloc.h"
#include "base/macros.h"

#define WORD 8
#define STRETCH_SLOTS 1021
#define MAX_STRETCH_BYTES 1024
#define WINDOW_BYTES 64
#define MAX_METHOD_STRETCHES 128
#define MAX_STUB_STRETCHES 1024
#define MAX_STORES 64
#define MAX_FRAME_BYTES (64 * KIB)
#define BRANCH_SLOTS 251
#define DEAD_END 64 /* counts as so many tries */

/* Instructions of which only the last touches control or the stack. */
struct stretch {
	uint64_t start, code_serial;
	uint32_t bytes, spoiled;
	struct hotspot_instruction last;
};

struct hotspot_stretches {
	struct stretch slots[STRETCH_SLOTS];
};

struct value {
	uint64_t number;
	bool is_known;
};

struct thread {
	uint64_t pc, registers[HOTSPOT_PC + 1], known;
	size_t store_count;
	struct {
		uint64_t address;
		struct value value;
	} stores[MAX_STORES];
};

struct search {
	const struct hotspot_stack *stack;
	const struct hotspot_frame *frame;
	bool is_method;
	struct thread thread;
	uint64_t record;
	/* How often each branch has been passed and taken. Those that share a slot take turns. */
	uint8_t tries[BRANCH_SLOTS][2], *last_try;
};

static void decode_stretch(const struct hotspot_stack *stack, const struct hotspot_code *code,
			   struct stretch *stretch)
{
	uint8_t window[WINDOW_BYTES];
	struct cursor rest = { 0 };

	do {
		uint64_t pc = stretch->start + stretch->bytes;

		if (rest.left < HOTSPOT_MAX_INSTRUCTION_BYTES) {
			size_t len = MIN(sizeof(window), code->end - pc);
			bool is_read = hotspot_code_read(stack->vm, code, pc, window, len);

			rest = cursor_over(window, is_read ? len : 0);
			if (!is_read)
				stretch->code_serial = 0;
		}
		stack->machine->decode(rest, &stretch->last);
		cursor_skip(&rest, stretch->last.length);
		stretch->bytes += stretch->last.length;
		stretch->spoiled |= stretch->last.spoiled;
	} while (stretch->last.flow == HOTSPOT_FLOW_NEXT && !stretch->last.move_count &&
		 stretch->bytes < MAX_STRETCH_BYTES &&
		 /* A long one ends where those from other starts do, which then share the rest. */
		 (stretch->start + stretch->bytes) % (4 * WINDOW_BYTES) >= stretch->last.length);
}

static const struct stretch *stretch_at(const struct hotspot_stack *stack,
					const struct hotspot_code *code, uint64_t pc)
{
	if (!*stack->stretches)
		*stack->stretches = xzalloc(sizeof(**stack->stretches));

	struct stretch *stretch = &(*stack->stretches)->slots[pc % STRETCH_SLOTS];
	if (stretch->start != pc || stretch->code_serial != code->serial) {
		*stretch = (struct stretch){ pc, .code_serial = code->serial };
		decode_stretch(stack, code, stretch);
	}
	return stretch;
}

static struct value get(const struct thread *thread, uint8_t reg)
{
	if (reg > HOTSPOT_PC || !(thread->known >> reg & 1))
		return (struct value){ 0 };
	return (struct value){ thread->registers[reg], true };
}

static void set(struct thread *thread, uint8_t reg, struct value value)
{
	thread->registers[reg] = value.number;
	thread->known = (thread->known & ~(UINT64_C(1) << reg)) | (uint64_t)value.is_known << reg;
}

static size_t find_store(const struct thread *thread, uint64_t address)
{
	size_t index = 0;

	while (index < thread->store_count && thread->stores[index].address != address)
		index++;
	return index;
}

/* fp may just as well point to an object. */
static bool is_on_stack(const struct search *search, struct value address)
{
	return address.is_known &&
	       address.number - search->frame->sp + MAX_FRAME_BYTES < 2 * MAX_FRAME_BYTES;
}

static struct value load(const struct search *search, struct value address)
{
	struct stack_memory memory = *search->stack->memory; /* a miss here explains nothing */
	struct value value = { 0 };

	if (!is_on_stack(search, address))
		return value;

	size_t index = find_store(&search->thread, address.number);
	if (index < search->thread.store_count)
		return search->thread.stores[index].value;
	value.is_known = stack_memory_read(&memory, address.number, WORD, &value.number);
	return value;
}

static bool store(struct thread *thread, uint64_t address, struct value value)
{
	size_t index = find_store(thread, address);

	if (index == MAX_STORES)
		return false;
	thread->store_count = MAX(thread->store_count, index + 1);
	thread->stores[index].address = address;
	thread->stores[index].value = value;
	return true;
}

static bool apply(struct search *search, const struct hotspot_move *move)
{
	struct thread *thread = &search->thread;
	struct value value = get(thread, move->base);

	if (move->kind == HOTSPOT_MOVE_AND)
		value.number &= (uint64_t)move->number;
	else
		value.number += (uint64_t)move->number;
	if (move->kind == HOTSPOT_MOVE_STORE)
		return !is_on_stack(search, value) ||
		       store(thread, value.number, get(thread, move->reg));
	set(thread, move->reg, move->kind == HOTSPOT_MOVE_LOAD ? load(search, value) : value);
	return true;
}

/*
 * A method is taken the likely way: its loops go round, and compilers put what is rare further on.
 * A stub is taken the short way. Where that has been tried, the other one is.
 */
static bool takes_branch(struct search *search, int32_t distance)
{
	uint8_t *tries = search->tries[search->thread.pc % BRANCH_SLOTS];
	bool is_taken =
		tries[0] == tries[1] ? (distance < 0) == search->is_method : tries[1] < tries[0];

	search->last_try = &tries[is_taken];
	if (*search->last_try < DEAD_END)
		++*search->last_try;
	return is_taken;
}

static void start(struct search *search)
{
	const struct hotspot_frame *frame = search->frame;
	const struct hotspot_machine *machine = search->stack->machine;
	struct thread *thread = &search->thread;

	thread->pc = frame->pc;
	thread->known = thread->store_count = 0;
	if (frame->registers) {
		memcpy(thread->registers, frame->registers, sizeof(thread->registers));
		thread->known = UINT32_MAX;
	}
	set(thread, machine->sp_register, (struct value){ frame->sp, true });
	set(thread, machine->fp_register, (struct value){ frame->fp, true });
	search->last_try = NULL;
}

/* Returns HOTSPOT_FLOW_NEXT to go on, and HOTSPOT_FLOW_RETURN at a record too. */
static enum hotspot_flow advance(struct search *search)
{
	const struct hotspot_code *code = search->frame->code;
	struct thread *thread = &search->thread;

	if (thread->pc < code->start || thread->pc >= code->end)
		return HOTSPOT_FLOW_LOST;

	const struct stretch *stretch = stretch_at(search->stack, code, thread->pc);
	const struct hotspot_instruction *last = &stretch->last;
	uint64_t record = search->is_method
				  ? hotspot_code_record_after(search->stack->vm, code, thread->pc)
				  : 0;

	thread->known &= ~(uint64_t)stretch->spoiled;
	thread->pc += stretch->bytes;
	/* One that lies at the very end describes the last instruction, or else the next. */
	for (size_t i = 0; (!record || record >= thread->pc) && i < last->move_count; i++) {
		if (!apply(search, &last->moves[i]))
			return HOTSPOT_FLOW_LOST;
	}
	if (record && record < thread->pc + (last->flow != HOTSPOT_FLOW_RETURN)) {
		search->record = record;
		return HOTSPOT_FLOW_RETURN;
	}
	if (last->flow == HOTSPOT_FLOW_JUMP ||
	    (last->flow == HOTSPOT_FLOW_BRANCH && takes_branch(search, last->distance)))
		thread->pc += (uint64_t)last->distance;
	return last->flow >= HOTSPOT_FLOW_RETURN ? last->flow : HOTSPOT_FLOW_NEXT;
}

/* Returns whether it has come to a record or a return, and knows sp there. */
static bool follow(struct search *search, const struct hotspot_stack *stack,
		   const struct hotspot_frame *frame, bool is_method)
{
	search->stack = stack;
	search->frame = frame;
	search->is_method = is_method;
	search->record = 0;
	memset(search->tries, 0, sizeof(search->tries));
	start(search);
	for (int left = is_method ? MAX_METHOD_STRETCHES : MAX_STUB_STRETCHES; left; left--) {
		enum hotspot_flow flow = advance(search);

		if (flow == HOTSPOT_FLOW_RETURN)
			return is_on_stack(search,
					   get(&search->thread, stack->machine->sp_register));
		if (flow == HOTSPOT_FLOW_NEXT)
			continue;
		if (!search->last_try || *search->last_try > DEAD_END)
			break;
		*search->last_try = DEAD_END + 1;
		start(search);
	}
	return false;
}

struct hotspot_outlook hotspot_follow_method(const struct hotspot_stack *stack,
					     const struct hotspot_frame *frame)
{
	struct search search;

	if (!follow(&search, stack, frame, true))
		return (struct hotspot_outlook){ .record = search.record };

	uint64_t sp = search.thread.registers[stack->machine->sp_register];
	if (!search.record)
		sp -= frame->code->frame_bytes;
	return (struct hotspot_outlook){ search.record, (int64_t)(sp - frame->sp) };
}

bool hotspot_follow_stub(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			 struct hotspot_frame *caller)
{
	struct search search;

	if (!follow(&search, stack, frame, false))
		return false;

	struct value pc = get(&search.thread, HOTSPOT_PC);
	*caller = (struct hotspot_frame){
		.pc = pc.number,
		.sp = get(&search.thread, stack->machine->sp_register).number,
		.fp = get(&search.thread, stack->machine->fp_register).number,
	};
	return pc.is_known &&
	       (caller->sp > frame->sp || (caller->sp == frame->sp && frame->registers));
}
