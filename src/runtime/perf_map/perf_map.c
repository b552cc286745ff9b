#include "runtime/perf_map/perf_map.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "binary/binary.h"
#include "proc/maps.h"
#include "runtime/perf_map/file.h"

#define MAX_PROGRAMS 32768
#define MAX_MAP_BYTES memory_budget_share(6, 12 * MIB)
#define MAX_TOTAL_BYTES memory_budget_share(4, 64 * MIB)
#define PROGRAM_BYTES KIB /* with its file */
#define MAX_ANCESTORS 4
#define MAX_WARNINGS 3
/* A JIT may change the protection of its pages thousands of times a second. */
#define LOOK_INTERVAL_NS (20 * NS_PER_MS)
/* A program that has been quiet this long may have ended without our being told. */
#define QUIET_NS (30 * NS_PER_S)
#define RUNNING UINT64_MAX

struct program {
	/* Under the lock. */
	pid_t pid;
	uint64_t begin_ns; /* 0 if it was not seen to begin */
	uint64_t first_seen_ns, last_seen_ns, end_ns, next_look_ns;
	bool after_jit; /* the program before the exec generated code */
	struct perf_map_file *file;
	struct program *earlier; /* with the same pid */
	struct program *parent; /* whose code it has inherited, as of begin_ns */
	size_t ancestors, references;

	/* For those that walk. */
	struct perf_map *map;
	uint64_t read_ns, start_time_ns;
	uint32_t exec_count;
	bool was_sampled, was_warned_of;
};

struct jit_names {
	pthread_mutex_t lock; /* never held across I/O */
	struct table by_pid; /* the latest struct program * */
	size_t program_count;

	size_t holders; /* programs that may keep descriptors */

	pthread_mutex_t
		maps_lock; /* for the rest, and the programs' maps, while samples are named */
	size_t map_bytes, warnings;
	bool lacked_memory; /* for the sample in hand */
};

static void *open_names(const struct runtime_host *host)
{
	struct jit_names *names = xzalloc(sizeof(*names));

	pthread_mutex_init(&names->lock, NULL);
	pthread_mutex_init(&names->maps_lock, NULL);
	names->by_pid = TABLE_OF(pid_t, struct program *);
	return names;
}

static struct program *latest(const struct jit_names *names, pid_t pid)
{
	struct program **program = table_find(&names->by_pid, &pid);

	return program ? *program : NULL;
}

static struct program *program_at(const struct jit_names *names, pid_t pid, uint64_t time_ns)
{
	struct program *found = NULL;

	for (struct program *program = latest(names, pid); program && time_ns < program->end_ns;
	     program = program->earlier)
		found = program;
	return found && found->begin_ns <= time_ns ? found : NULL;
}

static struct program *add_program(struct jit_names *names, const struct event *event)
{
	if (names->program_count >= MAX_PROGRAMS || !memory_budget_allows(PROGRAM_BYTES))
		return NULL;

	struct program *program = xmalloc(sizeof(*program));
	struct program **slot = table_insert(&names->by_pid, &event->pid, NULL);

	*program = (struct program){ .pid = event->pid,
				     .first_seen_ns = event->time_ns,
				     .last_seen_ns = event->time_ns,
				     .end_ns = RUNNING,
				     .earlier = *slot,
				     .references = 1 };
	names->program_count++;
	return *slot = program;
}

static struct program *find_or_add(struct jit_names *names, const struct event *event)
{
	struct program *program = program_at(names, event->pid, event->time_ns);
	const struct program *last = latest(names, event->pid);

	if (program || (last && event->time_ns < MAX(last->begin_ns, last->first_seen_ns)))
		return program;
	return add_program(names, event);
}

/* At two descriptors each, they get an eighth of all. */
static size_t max_holders(void)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	return descriptors.rlim_cur / 16;
}

static bool give_file(struct jit_names *names, struct program *program)
{
	if (!program->file && names->holders < max_holders()) {
		program->file = perf_map_file_new(
			(struct perf_map_writer){ program->pid, program->first_seen_ns });
		perf_map_file_set_begin(program->file, program->begin_ns, program->after_jit);
		names->holders++;
	}
	return program->file;
}

static void take_file_away(struct jit_names *names, struct program *program)
{
	names->holders -= program->file != NULL;
	perf_map_file_release(TAKE(program->file));
}

static bool is_jit(const struct program *program)
{
	return program && program->file &&
	       (perf_map_file_is_expected(program->file) || perf_map_file_was_found(program->file));
}

static void end_program(struct program *program, uint64_t time_ns, bool has_successor)
{
	if (!program || program->end_ns != RUNNING)
		return;
	program->end_ns = time_ns;
	if (program->file)
		perf_map_file_set_end(program->file, time_ns, has_successor);
	if (is_jit(program))
		perf_map_file_look(program->file);
}

static struct program *begin_program(struct jit_names *names, const struct event *event,
				     bool is_wanted)
{
	struct program *program = latest(names, event->pid);
	bool after_jit = false;

	/* Events come from several rings, so a later one may have been here first. */
	if (!program || program->first_seen_ns < event->time_ns) {
		after_jit = event->type == EVENT_EXEC_BEGIN && is_jit(program);
		end_program(program, event->time_ns, true);
		program = is_wanted || after_jit ? add_program(names, event) : NULL;
	} else if (program->begin_ns) {
		return NULL;
	}
	if (!program)
		return NULL;
	program->begin_ns = event->time_ns;
	program->after_jit = after_jit;
	if (program->file)
		perf_map_file_set_begin(program->file, event->time_ns, after_jit);
	return program;
}

static void see_fork(struct jit_names *names, const struct event *event)
{
	struct program *parent = program_at(names, event->lifecycle.parent_pid, event->time_ns);
	bool inherits =
		parent && (parent->file || parent->parent) && parent->ancestors < MAX_ANCESTORS;
	struct program *child = begin_program(names, event, inherits);

	if (!child || !inherits || child == parent)
		return;
	child->parent = parent;
	child->ancestors = parent->ancestors + 1;
	parent->references++;
	if (!is_jit(parent))
		return;
	/* What the parent writes from now on is of code that the child does not have. */
	perf_map_file_look(parent->file);
	if (give_file(names, child)) {
		perf_map_file_expect(child->file);
		perf_map_file_look(child->file);
	}
}

static void look_soon(struct jit_names *names, const struct event *event, bool has_generated_code)
{
	struct program *program = find_or_add(names, event);

	if (!program || !give_file(names, program))
		return;
	if (has_generated_code && !perf_map_file_is_expected(program->file)) {
		perf_map_file_expect(program->file);
		program->next_look_ns = 0;
	}
	program->last_seen_ns = event->time_ns;
	if (event->time_ns < program->next_look_ns)
		return;
	program->next_look_ns = event->time_ns + LOOK_INTERVAL_NS;
	perf_map_file_look(program->file);
}

static bool may_hold_generated_code(const char *path)
{
	if (maps_path_is_file(path))
		return strncmp(path, "/memfd:", strlen("/memfd:")) == 0;
	return strcmp(path, "[vdso]") != 0;
}

static void see_event(void *shared, const struct event *event, bool selected)
{
	struct jit_names *names = shared;

	LOCK_SCOPE(&names->lock);
	if (event->type == EVENT_MAPPING && selected &&
	    may_hold_generated_code(event->mapping.path))
		look_soon(names, event, true);
	else if (event->type == EVENT_DISCOVERY)
		look_soon(names, event, false);
	else if (event->type == EVENT_FORK)
		see_fork(names, event);
	else if (event->type == EVENT_EXEC_BEGIN)
		begin_program(names, event, selected);
	else if (event->type == EVENT_EXIT)
		end_program(program_at(names, event->pid, event->time_ns), event->time_ns, false);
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

static void catch_up(struct jit_names *names, struct program *program, uint64_t time_ns)
{
	if (program->read_ns > time_ns)
		return;

	pthread_mutex_lock(&names->lock);
	struct perf_map_file *file = program->file; /* only tidying takes it away */
	pthread_mutex_unlock(&names->lock);
	if (file)
		read_map(names, program, file);
}

static struct perf_map_answer find(const struct program *program, uint64_t address,
				   uint64_t time_ns)
{
	return program->map ? perf_map_find(program->map, address, time_ns)
			    : (struct perf_map_answer){ 0 };
}

/* A program and its ancestors, each with the time at which its code is of interest. */
struct lineage {
	struct {
		struct program *program;
		uint64_t time_ns;
	} items[MAX_ANCESTORS + 1];
	size_t count;
};

static const char *name_at(const struct lineage *lineage, uint64_t address)
{
	const char *name = NULL;

	for (size_t i = 0; i < lineage->count; i++) {
		uint64_t time_ns = lineage->items[i].time_ns;
		struct perf_map_answer answer = find(lineage->items[i].program, address, time_ns);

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

/* Each sample says whose it is, which exposes a fork or an exec that was missed. */
static struct program *program_of_sample(struct jit_names *names, const struct event *event,
					 bool has_generated_code)
{
	const struct sample *sample = &event->sample;
	struct program *program = program_at(names, event->pid, event->time_ns);

	if (program && program->was_sampled &&
	    (program->start_time_ns != sample->start_time_ns ||
	     program->exec_count != sample->exec_count)) {
		if (program->end_ns != RUNNING)
			return NULL;
		end_program(program, program->last_seen_ns + 1, true);
		program = add_program(names, event);
		if (program)
			program->begin_ns = program->earlier->end_ns;
	} else if (!program && has_generated_code) {
		program = find_or_add(names, event);
	}
	if (!program)
		return NULL;
	program->was_sampled = true;
	program->start_time_ns = sample->start_time_ns;
	program->exec_count = sample->exec_count;
	program->last_seen_ns = MAX(program->last_seen_ns, event->time_ns);
	if (has_generated_code && program->end_ns == RUNNING && give_file(names, program))
		perf_map_file_expect(program->file);
	return program;
}

static void warn_of_unread_map(struct jit_names *names, struct program *program)
{
	const char *objection = program->file ? perf_map_file_objection(program->file) : NULL;

	if (objection && !program->was_warned_of && names->warnings++ < MAX_WARNINGS)
		log_warning("the perf map of process %d is not read, because it is %s; have the "
			    "process write its own",
			    program->pid, objection);
	program->was_warned_of |= objection != NULL;
}

static struct lineage lineage_of(struct jit_names *names, const struct event *sample,
				 bool has_generated_code)
{
	struct lineage lineage = { 0 };
	uint64_t time_ns = sample->time_ns;

	LOCK_SCOPE(&names->lock);
	struct program *program = program_of_sample(names, sample, has_generated_code);
	if (!has_generated_code && !(is_jit(program) && perf_map_file_was_found(program->file)))
		return lineage;
	for (; program && lineage.count < ARRAY_SIZE(lineage.items); program = program->parent) {
		lineage.items[lineage.count].program = program;
		lineage.items[lineage.count++].time_ns = time_ns;
		time_ns = program->begin_ns;
	}
	return lineage;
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

	struct lineage lineage = lineage_of(names, sample, has_generated_code);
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

		take_file_away(names, program);
		drop_map(names, program);
		names->program_count--;
		free(program);
		program = parent;
	}
}

static void check_on(struct jit_names *names, struct program *program, uint64_t horizon_ns)
{
	bool is_quiet = program->last_seen_ns + QUIET_NS < horizon_ns;

	if (is_quiet && names->map_bytes > MAX_TOTAL_BYTES && program->file) {
		drop_map(names, program);
		program->read_ns = 0;
	}
	if (is_quiet && !is_jit(program) && !program->parent) {
		end_program(program, horizon_ns, false);
	} else if (program->file && perf_map_file_is_orphaned(program->file)) {
		end_program(program, clock_now_ns(), false);
	} else if (is_quiet && program->next_look_ns + QUIET_NS < horizon_ns &&
		   give_file(names, program)) {
		program->next_look_ns = horizon_ns;
		perf_map_file_look(program->file);
	}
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

	if (sweep->horizon_ns != RUNNING)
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

	table_sweep(&names->by_pid, &names->lock, unlink_ended, &ended);
	vector_for_each(item, &ended.programs) {
		struct program *program = *item;

		/* A daemon's children outlive it, and keep its names but not its file. */
		if (program->references > 1 && is_jit(program) && horizon_ns != RUNNING)
			catch_up(names, program, program->end_ns);

		LOCK_SCOPE(&names->lock);
		take_file_away(names, program);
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

	table_sweep(&names->by_pid, &names->lock, list_if_evictable, &programs);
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

	tidy(names, RUNNING);
	table_done(&names->by_pid);
	pthread_mutex_destroy(&names->lock);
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
