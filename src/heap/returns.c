#include "heap/returns.h"

#include "heap/paths.h"

#define MAX_INSTRUCTIONS 50000
#define MAX_PENDING_PATHS 1024
#define MAX_HEIGHTS 4
#define UNKNOWN_HEIGHT INT32_MIN

struct visit {
	uint8_t length;
	bool is_locked;
	uint8_t height_count;
	int32_t heights[MAX_HEIGHTS];
};

struct path {
	uint64_t elf_vaddr;
	struct trace_values values;
};

struct walk {
	struct allocator_code *code;
	const struct known_function *function;
	struct table visits; /* by address */
	struct table swept; /* by the start of the range */
	VECTOR(struct path) pending;
	struct returns *out;
	bool failed;
};

static int32_t height_of(const struct trace_values *values)
{
	struct value sp = values->registers[values->sp];

	return value_is_akin(sp, value_first(values->sp)) ? sp.offset : UNKNOWN_HEIGHT;
}

/* The result is good until the next visit. NULL if the walk has failed. */
static struct visit *visit(struct walk *walk, uint64_t elf_vaddr, struct instruction *one)
{
	if (walk->failed || walk->visits.count >= MAX_INSTRUCTIONS ||
	    !allocator_code_decode(walk->code, elf_vaddr, one)) {
		walk->failed = true;
		return NULL;
	}

	struct visit *seen = table_insert(&walk->visits, &elf_vaddr, NULL);
	seen->length = (uint8_t)(one->next_vaddr - elf_vaddr);
	seen->is_locked = one->is_locked;
	return seen;
}

static void add_label(struct walk *walk, uint64_t elf_vaddr)
{
	if (elf_vaddr > walk->function->elf_vaddr)
		walk->out->first_label_vaddr = MIN(walk->out->first_label_vaddr, elf_vaddr);
}

static void add_end(struct walk *walk, uint64_t elf_vaddr, enum heap_site kind)
{
	struct instruction one;

	if (!visit(walk, elf_vaddr, &one) || one.breakpoint == BREAKPOINT_REFUSED)
		walk->failed = true;
	else
		vector_push(&walk->out->ends, (struct call_end){ elf_vaddr, kind });
}

/* Without values, the stack is taken to be as it is at a function's start. */
static void add_path(struct walk *walk, uint64_t elf_vaddr, const struct trace_values *values)
{
	struct path path = { .elf_vaddr = elf_vaddr };

	if (values)
		path.values = *values;
	else
		instruction_init_values(&path.values, walk->code->is_arm64);
	if (walk->pending.count < MAX_PENDING_PATHS)
		vector_push(&walk->pending, path);
	else
		walk->failed = true;
}

/* An operator that merely calls malloc has no entry site. */
static bool replaces_call(struct walk *walk, struct destination to)
{
	return role_is_probed(to.role) && site_has_result(to.kind) &&
	       (to.role == ROLE_ENTRY || paths_may_bypass_probes(walk->code, to.elf_vaddr));
}

static void take_jump(struct walk *walk, const struct instruction *jump,
		      const struct trace_values *values)
{
	struct destination to = allocator_code_destination(walk->code, jump);

	if (to.role == ROLE_NO_RETURN || replaces_call(walk, to))
		return;
	if (to.elf_vaddr && to.role != ROLE_MEMSET) {
		add_label(walk, to.elf_vaddr);
		add_path(walk, to.elf_vaddr, values);
	} else if ((to.elf_vaddr || to.is_linked) && (!values || height_of(values) == 0)) {
		/* A breakpoint on a branch would be hit when it is not taken, too. */
		add_end(walk, jump->flow == FLOW_JUMP ? jump->elf_vaddr : jump->target_vaddr,
			HEAP_SITE_HAND_OFF);
	}
}

static void sweep(struct walk *walk, struct code_range range)
{
	struct instruction one = { .next_vaddr = range.start_vaddr }, target;
	bool is_new;

	table_insert(&walk->swept, &range.start_vaddr, &is_new);
	if (!is_new)
		return;
	while (code_range_holds(range, one.next_vaddr)) {
		struct instruction before = one;

		if (!visit(walk, before.next_vaddr, &one))
			return;
		if (one.flow == FLOW_RETURN)
			add_end(walk, one.elf_vaddr, HEAP_SITE_RETURN);
		if (one.flow != FLOW_BRANCH && one.flow != FLOW_JUMP)
			continue;
		if (instruction_is_switch(&before, &one)) {
			add_label(walk, range.start_vaddr + 1);
		} else if (code_range_holds(range, one.target_vaddr)) {
			add_label(walk, one.target_vaddr);
			visit(walk, one.target_vaddr, &target); /* for the check of overlaps */
		} else {
			take_jump(walk, &one, NULL);
		}
	}
	walk->failed |= one.next_vaddr != range.start_vaddr + range.size;
}

static bool is_new_height(struct walk *walk, struct visit *seen, int32_t height)
{
	for (size_t i = 0; i < seen->height_count; i++) {
		if (seen->heights[i] == height)
			return false;
	}
	if (seen->height_count == MAX_HEIGHTS) {
		walk->failed = true;
		return false;
	}
	seen->heights[seen->height_count++] = height;
	return true;
}

static struct code_range symbol_range(const struct walk *walk)
{
	return (struct code_range){ walk->function->elf_vaddr, walk->function->size };
}

static bool goes_on_after(struct walk *walk, const struct instruction *call)
{
	struct allocator_code *code = walk->code;

	return call->next_vaddr != walk->function->elf_vaddr + walk->function->size &&
	       !known_functions_at(code->functions, call->next_vaddr) &&
	       !allocator_code_range(code, call->next_vaddr).size &&
	       paths_may_return(code, allocator_code_destination(code, call));
}

/* The cases of a switch can only be found where the function's extent is known. */
static void follow_jump(struct walk *walk, const struct instruction *before,
			const struct instruction *jump, const struct trace_values *values)
{
	bool is_switch = instruction_is_switch(before, jump) ||
			 (!jump->target_vaddr && !jump->slot_vaddr && height_of(values) != 0);

	if (!is_switch) {
		take_jump(walk, jump, values);
	} else if (code_range_holds(symbol_range(walk), jump->elf_vaddr)) {
		add_label(walk, walk->function->elf_vaddr + 1);
		sweep(walk, symbol_range(walk));
	} else {
		walk->failed = true;
	}
}

static void follow(struct walk *walk, struct path *path)
{
	struct instruction one = { .next_vaddr = path->elf_vaddr };

	for (;;) {
		struct instruction before = one;
		struct visit *seen = visit(walk, before.next_vaddr, &one);
		int32_t height = height_of(&path->values);

		if (!seen || !is_new_height(walk, seen, height))
			return;
		switch (one.flow) {
		case FLOW_NEXT:
			instruction_apply(&one, &path->values);
			break;
		case FLOW_CALL:
			if (!goes_on_after(walk, &one))
				return;
			break;
		case FLOW_BRANCH:
			take_jump(walk, &one, &path->values);
			break;
		case FLOW_JUMP:
			follow_jump(walk, &before, &one, &path->values);
			return;
		case FLOW_RETURN:
			walk->failed |= height == UNKNOWN_HEIGHT;
			if (height == 0)
				add_end(walk, one.elf_vaddr, HEAP_SITE_RETURN);
			return;
		case FLOW_TRAP:
			return;
		}
	}
}

static bool has_overlaps(const struct walk *walk)
{
	table_for_each(const struct visit, seen, &walk->visits) {
		uint64_t start_vaddr;

		memcpy(&start_vaddr, table_key_of(&walk->visits, seen), sizeof(start_vaddr));
		/* glibc jumps over a lock prefix while there is only one thread. */
		for (uint64_t i = seen->is_locked ? 2 : 1; i < seen->length; i++) {
			if (table_find(&walk->visits, &(uint64_t){ start_vaddr + i }))
				return true;
		}
	}
	return false;
}

bool returns_find(struct allocator_code *code, const struct known_function *function,
		  struct returns *out)
{
	struct walk walk = { .code = code,
			     .function = function,
			     .visits = TABLE_OF(uint64_t, struct visit),
			     .swept = TABLE_OF(uint64_t, bool),
			     .out = out };

	*out = (struct returns){ .first_label_vaddr = UINT64_MAX };
	add_path(&walk, function->elf_vaddr, NULL);
	while (walk.pending.count && !walk.failed) {
		struct path path = walk.pending.items[--walk.pending.count];
		struct code_range range = allocator_code_range(code, path.elf_vaddr);
		struct instruction first;

		if (!range.size)
			follow(&walk, &path);
		else if (visit(&walk, path.elf_vaddr, &first))
			sweep(&walk, range);
	}

	bool is_certain = !walk.failed && !has_overlaps(&walk);
	table_done(&walk.visits);
	table_done(&walk.swept);
	vector_done(&walk.pending);
	return is_certain;
}

void returns_done(struct returns *returns)
{
	vector_done(&returns->ends);
}
