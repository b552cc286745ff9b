#include "unwind/trace/trace.h"

#include "base/alloc.h"
#include "base/io/read_scope.h"

#define INSTRUCTION_BUDGET 8192
#define MAX_PENDING_PATHS 64
#define SEEN_SLOTS 2048

struct trace {
	const struct architecture *arch;
	struct code_reader *code;
	uint64_t goal_address; /* 0 when any exit will do */
	int budget;

	enum confidence confidence;
	struct traced_rule *rule;

	size_t pending_count, seen_count;
	struct trace_path *pending;
	uint32_t seen[SEEN_SLOTS]; /* where paths have begun or branched to; a hash set */
};

static bool is_new(struct trace *trace, uint64_t address)
{
	uint32_t key = (uint32_t)address ?: 1;
	size_t slot = (key * 0x9e3779b1U >> 16) % SEEN_SLOTS;

	for (; trace->seen[slot]; slot = (slot + 1) % SEEN_SLOTS) {
		if (trace->seen[slot] == key)
			return false;
	}
	if (trace->seen_count == SEEN_SLOTS * 3 / 4)
		return false;
	trace->seen[slot] = key;
	trace->seen_count++;
	return true;
}

static void postpone(struct trace *trace, const struct trace_path *path, uint64_t address)
{
	if (!is_new(trace, address))
		return;

	/* The later ones are nearer to an exit. */
	size_t index = trace->pending_count < MAX_PENDING_PATHS
			       ? trace->pending_count++
			       : trace->seen_count % MAX_PENDING_PATHS;
	trace->pending[index] = *path;
	trace->pending[index].address = address;
}

/* Any call may be one that never returns, so the path with the fewest is the best. */
static struct trace_path take_best_path(struct trace *trace)
{
	size_t best = 0;

	for (size_t i = 1; i < trace->pending_count; i++)
		if (trace->pending[i].call_count <= trace->pending[best].call_count)
			best = i;

	struct trace_path path = trace->pending[best];
	trace->pending[best] = trace->pending[--trace->pending_count];
	return path;
}

static void note_call(const struct architecture *arch, struct trace_path *path)
{
	path->call_count++;
	if (!path->left_function)
		path->sp_at_call = path->values.registers[arch->sp];
	/* The others stay: code that relies on one after a call must know that it is kept. */
	if (arch->link_register)
		path->values.registers[arch->link_register] = (struct value){ 0 };
}

bool trace_can_follow_jump(const struct architecture *arch, const struct trace_path *path,
			   struct value target)
{
	if (target.kind == VALUE_FIRST)
		return !path->call_count || target.base != arch->syscall_result;
	return target.kind == VALUE_LOADED && (target.base == arch->sp || target.base == arch->fp);
}

static void note_exit(struct trace *trace, const struct trace_path *path,
		      const struct trace_move *move)
{
	struct traced_rule rule;

	if (trace->goal_address || move->confidence <= trace->confidence ||
	    !traced_rule_from_exit(trace->arch, &path->values, move->target, &rule))
		return;
	rule.may_jump = move->may_jump;
	*trace->rule = rule;
	trace->confidence = move->confidence;
}

/* Of the two ways, it takes the one that skips more, since kernels of assembly are long. */
static bool branch(struct trace *trace, struct trace_path *path, uint64_t target)
{
	bool skips =
		target > path->address && (!trace->goal_address || target <= trace->goal_address);
	uint64_t later = skips ? path->address : target;

	path->address = skips ? target : path->address;
	postpone(trace, path, later);
	return is_new(trace, path->address);
}

/* Returns whether the path goes on. */
static bool advance(struct trace *trace, struct trace_path *path)
{
	struct trace_move move = trace->arch->advance(trace->arch, trace->code, path);

	switch (move.kind) {
	case MOVE_ON:
		trace_values_settle(&path->values);
		return true;
	case MOVE_CALL:
		note_call(trace->arch, path);
		postpone(trace, path, path->address);
		return false;
	case MOVE_BRANCH:
		return branch(trace, path, move.target_address);
	case MOVE_JUMP:
		path->address = move.target_address;
		return is_new(trace, path->address);
	case MOVE_EXIT:
		note_exit(trace, path, &move);
		return false;
	default:
		return false;
	}
}

static void follow(struct trace *trace, struct trace_path path)
{
	do {
		if (trace->goal_address && path.address == trace->goal_address) {
			if (traced_rule_from_start(trace->arch, &path.values, trace->rule))
				trace->confidence = CONFIDENCE_HIGH;
			return;
		}
	} while (trace->budget-- > 0 && advance(trace, &path));
}

static enum confidence run(struct trace *trace, uint64_t address, bool is_return)
{
	AUTO(free) struct trace_path *pending = xmalloc(MAX_PENDING_PATHS * sizeof(*pending));
	struct trace_path first = { .address = address };
	READ_SCOPE(reads);

	trace->pending = pending;
	trace->budget = INSTRUCTION_BUDGET;
	trace_values_init(&first.values, trace->arch->sp, trace->arch->fp);
	if (is_return)
		note_call(trace->arch, &first);
	follow(trace, first);
	/* Of generated code, the pages at hand may do. */
	while (trace->pending_count && trace->budget > 0 && trace->confidence != CONFIDENCE_HIGH &&
	       (!reads.rc || trace->code->is_generated))
		follow(trace, take_best_path(trace));
	trace->pending = NULL;
	trace->code->instruction_count += INSTRUCTION_BUDGET - trace->budget;
	return trace->confidence;
}

enum confidence trace_to_exit(const struct architecture *arch, struct code_reader *code,
			      uint64_t address, bool is_return, struct traced_rule *rule)
{
	return run(&(struct trace){ arch, code, .rule = rule }, address, is_return);
}

bool trace_from_start(const struct architecture *arch, struct code_reader *code,
		      uint64_t start_address, uint64_t address, struct traced_rule *rule)
{
	struct traced_rule found;

	if (!run(&(struct trace){ arch, code, address, .rule = &found }, start_address, false))
		return false;
	*rule = found;
	return true;
}
