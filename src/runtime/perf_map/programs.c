#include "runtime/perf_map/programs.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"
#include "proc/maps.h"

#define MAX_PROGRAMS 32768
#define PROGRAM_BYTES KIB /* with its file */
/* A JIT may change the protection of its pages thousands of times a second. */
#define LOOK_INTERVAL_NS (20 * NS_PER_MS)
#define QUIET_NS (30 * NS_PER_S)

static struct program *latest(const struct programs *programs, pid_t pid)
{
	struct program **program = table_find(&programs->by_pid, &pid);

	return program ? *program : NULL;
}

static struct program *program_at(const struct programs *programs, pid_t pid, uint64_t time_ns)
{
	struct program *found = NULL;

	for (struct program *program = latest(programs, pid); program && time_ns < program->end_ns;
	     program = program->earlier)
		found = program;
	return found && found->begin_ns <= time_ns ? found : NULL;
}

static struct program *add_program(struct programs *programs, const struct event *event)
{
	if (programs->count >= MAX_PROGRAMS || !memory_budget_allows(PROGRAM_BYTES))
		return NULL;

	struct program *program = xmalloc(sizeof(*program));
	struct program **slot = table_insert(&programs->by_pid, &event->pid, NULL);

	*program = (struct program){ .pid = event->pid,
				     .first_seen_ns = event->time_ns,
				     .last_seen_ns = event->time_ns,
				     .end_ns = PROGRAM_RUNNING,
				     .earlier = *slot,
				     .references = 1 };
	programs->count++;
	return *slot = program;
}

static struct program *find_or_add(struct programs *programs, const struct event *event)
{
	struct program *program = program_at(programs, event->pid, event->time_ns);
	const struct program *last = latest(programs, event->pid);

	if (program || (last && event->time_ns < MAX(last->begin_ns, last->first_seen_ns)))
		return program;
	return add_program(programs, event);
}

/* At two descriptors each, they get an eighth of all. */
static size_t max_holders(void)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	return descriptors.rlim_cur / 16;
}

static bool give_file(struct programs *programs, struct program *program)
{
	if (!program->file && programs->holders < max_holders()) {
		program->file = perf_map_file_new(
			(struct perf_map_writer){ program->pid, program->first_seen_ns });
		perf_map_file_set_begin(program->file, program->begin_ns, program->after_jit);
		programs->holders++;
	}
	return program->file;
}

void programs_take_file_away(struct programs *programs, struct program *program)
{
	programs->holders -= program->file != NULL;
	perf_map_file_release(TAKE(program->file));
}

bool program_is_jit(const struct program *program)
{
	return program && program->file &&
	       (perf_map_file_is_expected(program->file) || perf_map_file_was_found(program->file));
}

static void end_program(struct program *program, uint64_t time_ns, bool has_successor)
{
	if (!program || program->end_ns != PROGRAM_RUNNING)
		return;
	program->end_ns = time_ns;
	if (program->file)
		perf_map_file_set_end(program->file, time_ns, has_successor);
	if (program_is_jit(program))
		perf_map_file_look(program->file);
}

static struct program *begin_program(struct programs *programs, const struct event *event,
				     bool is_wanted)
{
	struct program *program = latest(programs, event->pid);
	bool after_jit = false;

	/* Events come from several rings, so a later one may have been here first. */
	if (!program || program->first_seen_ns < event->time_ns) {
		after_jit = event->type == EVENT_EXEC_BEGIN && program_is_jit(program);
		end_program(program, event->time_ns, true);
		program = is_wanted || after_jit ? add_program(programs, event) : NULL;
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

static void see_fork(struct programs *programs, const struct event *event)
{
	struct program *parent = program_at(programs, event->lifecycle.parent_pid, event->time_ns);
	bool inherits = parent && (parent->file || parent->parent) &&
			parent->ancestors < PROGRAM_MAX_ANCESTORS;
	struct program *child = begin_program(programs, event, inherits);

	if (!child || !inherits || child == parent)
		return;
	child->parent = parent;
	child->ancestors = parent->ancestors + 1;
	parent->references++;
	if (!program_is_jit(parent))
		return;
	/* What the parent writes from now on is of code that the child does not have. */
	perf_map_file_look(parent->file);
	if (give_file(programs, child)) {
		perf_map_file_expect(child->file);
		perf_map_file_look(child->file);
	}
}

static void look_soon(struct programs *programs, const struct event *event, bool has_generated_code)
{
	struct program *program = find_or_add(programs, event);

	if (!program || !give_file(programs, program))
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

void programs_see_event(struct programs *programs, const struct event *event, bool selected)
{
	LOCK_SCOPE(&programs->lock);
	if (event->type == EVENT_MAPPING && selected &&
	    may_hold_generated_code(event->mapping.path))
		look_soon(programs, event, true);
	else if (event->type == EVENT_DISCOVERY)
		look_soon(programs, event, false);
	else if (event->type == EVENT_FORK)
		see_fork(programs, event);
	else if (event->type == EVENT_EXEC_BEGIN)
		begin_program(programs, event, selected);
	else if (event->type == EVENT_EXIT)
		end_program(program_at(programs, event->pid, event->time_ns), event->time_ns,
			    false);
}

/* Each sample says whose it is, which exposes a fork or an exec that was missed. */
static struct program *program_of_sample(struct programs *programs, const struct event *event,
					 bool has_generated_code)
{
	const struct sample *sample = &event->sample;
	struct program *program = program_at(programs, event->pid, event->time_ns);

	if (program && program->was_sampled &&
	    (program->start_time_ns != sample->start_time_ns ||
	     program->exec_count != sample->exec_count)) {
		if (program->end_ns != PROGRAM_RUNNING)
			return NULL;
		end_program(program, program->last_seen_ns + 1, true);
		program = add_program(programs, event);
		if (program)
			program->begin_ns = program->earlier->end_ns;
	} else if (!program && has_generated_code) {
		program = find_or_add(programs, event);
	}
	if (!program)
		return NULL;
	program->was_sampled = true;
	program->start_time_ns = sample->start_time_ns;
	program->exec_count = sample->exec_count;
	program->last_seen_ns = MAX(program->last_seen_ns, event->time_ns);
	if (has_generated_code && program->end_ns == PROGRAM_RUNNING &&
	    give_file(programs, program))
		perf_map_file_expect(program->file);
	return program;
}

struct lineage programs_lineage_of(struct programs *programs, const struct event *sample,
				   bool has_generated_code)
{
	struct lineage lineage = { 0 };
	uint64_t time_ns = sample->time_ns;

	LOCK_SCOPE(&programs->lock);
	struct program *program = program_of_sample(programs, sample, has_generated_code);
	if (!has_generated_code &&
	    !(program_is_jit(program) && perf_map_file_was_found(program->file)))
		return lineage;
	for (; program && lineage.count < ARRAY_SIZE(lineage.items); program = program->parent) {
		lineage.items[lineage.count].program = program;
		lineage.items[lineage.count++].time_ns = time_ns;
		time_ns = program->begin_ns;
	}
	return lineage;
}

bool program_is_quiet(const struct program *program, uint64_t horizon_ns)
{
	return program->last_seen_ns + QUIET_NS < horizon_ns;
}

void programs_check_on(struct programs *programs, struct program *program, uint64_t horizon_ns)
{
	bool is_quiet = program_is_quiet(program, horizon_ns);

	if (is_quiet && !program_is_jit(program) && !program->parent) {
		end_program(program, horizon_ns, false);
	} else if (program->file && perf_map_file_is_orphaned(program->file)) {
		end_program(program, clock_now_ns(), false);
	} else if (is_quiet && program->next_look_ns + QUIET_NS < horizon_ns &&
		   give_file(programs, program)) {
		program->next_look_ns = horizon_ns;
		perf_map_file_look(program->file);
	}
}
