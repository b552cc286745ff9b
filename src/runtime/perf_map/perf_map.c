#include "runtime/perf_map/perf_map.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"
#include "binary/binary.h"
#include "runtime/perf_map/programs.h"

#define MAX_MAP_BYTES memory_budget_share(6, 12 * MIB)
#define MAX_TOTAL_BYTES memory_budget_share(4, 64 * MIB)
#define MAX_WARNINGS 3
#define RETRY_NS NS_PER_S

struct jit_names {
	struct programs programs;

	/* For the rest, and the programs' maps, while samples are named. */
	pthread_mutex_t maps_lock;
	size_t map_bytes, warnings;
	bool lacked_memory; /* for the sample in hand */
};

static void *open_names(const struct runtime_host *host)
{
	struct jit_names *names = xzalloc(sizeof(*names));

	pthread_mutex_init(&names->programs.lock, NULL);
	pthread_mutex_init(&names->maps_lock, NULL);
	names->programs.by_pid = TABLE_OF(pid_t, struct program *);
	return names;
}

static void see_event(void *shared, const struct event *event, bool selected)
{
	programs_see_event(&((struct jit_names *)shared)->programs, event, selected);
}

static void drop_map(struct jit_names *names, struct program *program)
{
	if (!program->map)
		return;
	names->map_bytes -= perf_map_memory_bytes(program->map);
	perf_map_free(TAKE(program->map));
}

static void read_map(struct jit_names *names, struct program *program, struct perf_map_file *file)
{
	bool is_new = !program->map;

	program->read_ns = clock_now_ns();
	if (is_new && names->map_bytes > MAX_TOTAL_BYTES)
		return;
	if (is_new)
		program->map = perf_map_new(MAX_MAP_BYTES);

	size_t bytes_before = perf_map_memory_bytes(program->map);
	int rc = perf_map_file_read(file, program->map, is_new);
	size_t bytes = perf_map_memory_bytes(program->map);

	names->map_bytes += bytes - bytes_before;
	names->lacked_memory |= perf_map_was_refused(program->map);
	if (rc < 0 || perf_map_was_refused(program->map) ||
	    (bytes > bytes_before && names->map_bytes > MAX_TOTAL_BYTES + MAX_MAP_BYTES))
		drop_map(names, program);
}

/* Only tidying takes it away. */
static struct perf_map_file *file_of(struct jit_names *names, const struct program *program)
{
	LOCK_SCOPE(&names->programs.lock);
	return program->file;
}

static void catch_up(struct jit_names *names, struct program *program, uint64_t time_ns)
{
	/* An ancestor is always asked about the same time. */
	bool is_retry_due = program->lacks_map && clock_now_ns() > program->read_ns + RETRY_NS;
	struct perf_map_file *file =
		program->read_ns <= time_ns || is_retry_due ? file_of(names, program) : NULL;

	if (!file)
		return;
	read_map(names, program, file);
	program->lacks_map = !program->map;
}

static struct perf_map_answer find(const struct program *program, uint64_t address,
				   uint64_t time_ns)
{
	return program->map ? perf_map_find(program->map, address, time_ns)
			    : (struct perf_map_answer){ 0 };
}

static const char *name_at(const struct lineage *lineage, uint64_t address)
{
	const char *name = NULL;

	for (size_t i = 0; i < lineage->count; i++) {
		uint64_t time_ns = lineage->items[i].time_ns;
		struct perf_map_answer answer = find(lineage->items[i].program, address, time_ns);

		/* It may have put code of its own where its parent's lay. */
		if (lineage->items[i].program->lacks_map)
			return NULL;
		if (!answer.listed || (i > 0 && answer.written.after_ns > time_ns))
			continue;
		/* A child's line that may be later than the sample, over inherited code. */
		if (!answer.name || (name && strcmp(name, answer.name) != 0))
			return NULL;
		name = answer.name;
		if (answer.written.by_ns <= time_ns)
			break;
	}
	return name;
}

static void warn_of_unread_map(struct jit_names *names, struct program *program)
{
	const struct perf_map_file *file = file_of(names, program);
	const char *objection = file ? perf_map_file_objection(file) : NULL;

	if (objection && !program->was_warned_of && names->warnings++ < MAX_WARNINGS)
		log_warning("the perf map of process %d is not read, because it is %s; have the "
			    "process write its own",
			    program->pid, objection);
	program->was_warned_of |= objection != NULL;
}

/*
 * V8 lists its builtins, which are in its binary and may have been stripped. Any other library may
 * have been loaded where generated code lay.
 */
static bool may_be_builtin(const struct user_frame *frame)
{
	const struct code_location *code = &frame->code;

	return (frame->is_vague || binary_entry_vaddr(code->binary) ||
		strstr(code->path, "/libnode.so")) &&
	       !binary_function_at(code->binary, code->elf_vaddr).name;
}

static bool lacks_name(const struct user_frame *frame)
{
	return frame->kind == FRAME_NATIVE || frame->is_vague;
}

static void name_frames(void *shared, const struct event *sample, struct user_stack_trace *trace,
			struct intern *copies)
{
	struct jit_names *names = shared;
	bool has_generated_code = false;

	/* What a runtime's own unwinder has claimed is no reason to look for a map. */
	for (size_t i = 0; i < trace->count; i++)
		has_generated_code |= trace->frames[i].code.kind == CODE_ANONYMOUS &&
				      lacks_name(&trace->frames[i]);

	struct lineage lineage = programs_lineage_of(&names->programs, sample, has_generated_code);
	if (!lineage.count)
		return;

	LOCK_SCOPE(&names->maps_lock);
	for (size_t i = 0; i < lineage.count; i++)
		catch_up(names, lineage.items[i].program, lineage.items[i].time_ns);
	trace->lacked_memory |= names->lacked_memory;
	names->lacked_memory = false;
	if (has_generated_code)
		warn_of_unread_map(names, lineage.items[0].program);

	for (size_t i = 0; i < trace->count; i++) {
		struct user_frame *frame = &trace->frames[i];
		const struct code_location *code = &frame->code;

		if (!lacks_name(frame) ||
		    (code->kind != CODE_ANONYMOUS && code->kind != CODE_BINARY))
			continue;

		const char *name = name_at(&lineage, frame->address);
		if (name && (code->kind == CODE_ANONYMOUS || may_be_builtin(frame))) {
			frame->name =
				intern_get(copies, intern_add(copies, name, strlen(name))).bytes;
			frame->kind = FRAME_JIT;
			frame->is_vague = false;
		}
	}
}

static void release(struct jit_names *names, struct program *program)
{
	while (program && --program->references == 0) {
		struct program *parent = program->parent;

		programs_take_file_away(&names->programs, program);
		drop_map(names, program);
		names->programs.count--;
		free(program);
		program = parent;
	}
}

static void check_on(struct jit_names *names, struct program *program, uint64_t horizon_ns)
{
	if (program_is_quiet(program, horizon_ns) && names->map_bytes > MAX_TOTAL_BYTES &&
	    program->file) {
		drop_map(names, program);
		program->read_ns = 0;
	}
	programs_check_on(&names->programs, program, horizon_ns);
}

struct program_list {
	struct program **items; /* as in VECTOR() */
	size_t count, capacity;
};

struct sweep {
	struct jit_names *names;
	uint64_t horizon_ns;
	struct program_list programs;
};

static bool unlink_ended(void *context, void *value)
{
	struct sweep *sweep = context;
	struct program **latest = value, **link = latest;

	if (sweep->horizon_ns != PROGRAM_RUNNING)
		check_on(sweep->names, *link, sweep->horizon_ns);
	while (*link && (*link)->end_ns > sweep->horizon_ns)
		link = &(*link)->earlier;
	for (struct program *program = TAKE(*link); program; program = program->earlier)
		vector_push(&sweep->programs, program);
	return *latest;
}

static void tidy(void *shared, uint64_t horizon_ns)
{
	struct jit_names *names = shared;
	struct sweep ended = { .names = names, .horizon_ns = horizon_ns };

	table_sweep(&names->programs.by_pid, &names->programs.lock, unlink_ended, &ended);
	vector_for_each(item, &ended.programs) {
		struct program *program = *item;

		/* A daemon's children outlive it, and keep its names but not its file. */
		if (program->references > 1 && program_is_jit(program) &&
		    horizon_ns != PROGRAM_RUNNING)
			catch_up(names, program, program->end_ns);

		LOCK_SCOPE(&names->programs.lock);
		programs_take_file_away(&names->programs, program);
		release(names, program);
	}
	vector_done(&ended.programs);
}

static bool list_if_evictable(void *programs, void *value)
{
	struct program *program = *(struct program **)value;

	if (program->file && program->map)
		vector_push((struct program_list *)programs, program);
	return true;
}

static bool evict(void *shared, size_t bytes)
{
	struct jit_names *names = shared;
	struct program_list programs = { 0 };
	size_t before = names->map_bytes;

	table_sweep(&names->programs.by_pid, &names->programs.lock, list_if_evictable, &programs);
	for (size_t i = 0; i < programs.count && before - names->map_bytes < bytes; i++) {
		drop_map(names, programs.items[i]);
		programs.items[i]->read_ns = 0;
	}
	vector_done(&programs);
	return names->map_bytes < before;
}

static void close_names(void *shared)
{
	struct jit_names *names = shared;

	tidy(names, PROGRAM_RUNNING);
	table_done(&names->programs.by_pid);
	pthread_mutex_destroy(&names->programs.lock);
	pthread_mutex_destroy(&names->maps_lock);
	free(names);
}

const struct runtime perf_map_runtime = {
	.open = open_names,
	.close = close_names,
	.tidy = tidy,
	.evict = evict,
	.see_event = see_event,
	.name_frames = name_frames,
};
