#include "runtime/runtimes.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "runtime/cpython/merge.h"
#include "runtime/cpython/trampoline.h"
#include "runtime/hotspot/frames/walk.h"
#include "runtime/hotspot/jvms.h"
#include "runtime/perf_map/jit_names.h"
#include "runtime/runtime_kind.h"

#define NOTABLE_SAMPLES 5
#define NOTABLE_PERCENT 5
#define MAX_WALKS 3
#define MAX_PYTHON_CODE_BYTES (16 * MIB)
/* A JVM that has not been sampled for this long counts as idle. */
#define URGENT_NS (10 * NS_PER_S)

/* Samples of one program that had generated code, by whether a map named any of it. */
struct tally {
	uint64_t named, unnamed;
};

struct nameless_program {
	pid_t pid;
	uint64_t samples;
};

struct runtimes {
	struct runtime_urger urger;
	bool wants_lines;
	uint64_t last_jvm_sample_ns;
	struct hotspot_jvms *jvms;
	struct jit_names *jit_names;
	struct python_codes *python_codes;
	struct python_loops *python_loops;
	struct python_merger *python_merger;
	struct table tallies; /* by pid; no larger than the process table, which retires them */
	struct nameless_program worst[RUNTIME_COUNT];
};

static enum python_role python_role_of(void *loops, const struct code_location *code, enum abi abi)
{
	return python_loops_role(loops, code, abi);
}

struct runtimes *runtimes_new(struct runtime_urger urger, struct python_forgetter forgetter,
			      bool wants_lines)
{
	struct runtimes *runtimes = xzalloc(sizeof(*runtimes));

	runtimes->urger = urger;
	runtimes->wants_lines = wants_lines;
	runtimes->jvms = hotspot_jvms_new();
	runtimes->jit_names = jit_names_new();
	runtimes->python_codes = python_codes_new(forgetter, MAX_PYTHON_CODE_BYTES);
	runtimes->python_loops = python_loops_new();
	runtimes->python_merger = python_merger_new(
		runtimes->python_codes,
		(struct python_role_map){ python_role_of, runtimes->python_loops });
	runtimes->tallies = TABLE_OF(pid_t, struct tally);
	return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
	hotspot_jvms_free(runtimes->jvms);
	jit_names_free(runtimes->jit_names);
	python_merger_free(runtimes->python_merger);
	python_loops_free(runtimes->python_loops);
	python_codes_free(runtimes->python_codes);
	table_done(&runtimes->tallies);
	free(runtimes);
}

static void urge(const struct runtimes *runtimes, uint64_t time_ns)
{
	if (runtimes->urger.urge)
		runtimes->urger.urge(runtimes->urger.context, time_ns + URGENT_NS);
}

void runtimes_see(struct runtimes *runtimes, const struct event *event, bool selected)
{
	jit_names_see(runtimes->jit_names, event, selected);
	if (event->type == EVENT_MAPPING && selected && hotspot_is_libjvm(event->mapping.path))
		urge(runtimes, event->time_ns);
}

void runtimes_begin_batch(struct runtimes *runtimes, const struct event_list *batch)
{
	if (batch->count && runtimes_are_urgent(runtimes, batch->items[0]->time_ns))
		hotspot_jvms_foresee(runtimes->jvms, batch);

	/* All at once, since a sample may rely on a slightly later one from another CPU. */
	python_codes_begin_batch(runtimes->python_codes);
	vector_for_each(event, batch) {
		if ((*event)->type == EVENT_SAMPLE)
			python_codes_learn(runtimes->python_codes, &(*event)->sample.python);
	}
}

void runtimes_learn(struct runtimes *runtimes, const struct event *sample)
{
	python_codes_learn(runtimes->python_codes, &sample->sample.python);
}

/* Names that the JVM does not confirm may have been freed, and are not to be trusted anyway. */
static void forget_java_frames(struct user_stack_trace *trace)
{
	for (size_t i = 0; i < trace->count; i++) {
		if (trace->frames[i].jit_kind != JIT_UNCLAIMED) {
			trace->frames[i].jit_name = NULL;
			trace->count = i + 1;
			trace->truncation = TRUNCATION_RUNTIME;
		}
	}
}

/*
 * A thread that a sweep found asleep had its stack copied later, and that stack keeps its classes
 * loaded. The first sweep comes before any JVM has been opened.
 */
static uint64_t time_of_stack(const struct hotspot_vm *vm, const struct event *sample)
{
	uint64_t opened_ns = hotspot_vm_facts(vm)->opened_ns;

	return sample->sample.wait.is_swept ? MAX(sample->time_ns, opened_ns) : sample->time_ns;
}

static struct user_stack_trace walk_jvm(struct hotspot_walker walker, struct unwinder *unwinder,
					const struct event *sample, const struct code_map *code)
{
	const struct runtime_stepper stepper = { hotspot_walk_step, &walker };
	struct user_stack_trace trace;
	bool is_confirmed = false;

	hotspot_vm_begin(walker.vm, time_of_stack(walker.vm, sample));
	unwinder_set_runtime(unwinder, &stepper);
	for (int i = 0; i < MAX_WALKS && !is_confirmed; i++) {
		trace = unwinder_walk(unwinder, &sample->sample, code);
		is_confirmed = hotspot_vm_confirm(walker.vm);
	}
	unwinder_set_runtime(unwinder, NULL);
	if (!is_confirmed)
		forget_java_frames(&trace);
	return trace;
}

static struct user_stack_trace walk_python(struct python_loops *loops, struct unwinder *unwinder,
					   const struct event *sample, const struct code_map *code)
{
	const struct runtime_stepper stepper = { python_trampoline_step, loops };

	unwinder_set_runtime(unwinder, &stepper);
	struct user_stack_trace trace = unwinder_walk(unwinder, &sample->sample, code);
	unwinder_set_runtime(unwinder, NULL);
	return trace;
}

struct user_stack_trace runtimes_walk(struct runtimes *runtimes, struct unwinder *unwinder,
				      struct process *process, const struct event *sample)
{
	struct hotspot_finding jvm = hotspot_jvms_find(runtimes->jvms, process, sample->time_ns);
	struct process_locator locator;
	struct code_map code = process_code_map(process, &locator);

	if (jvm.is_jvm) {
		urge(runtimes, sample->time_ns);
		runtimes->last_jvm_sample_ns = sample->time_ns;
	}
	if (jvm.vm)
		return walk_jvm((struct hotspot_walker){ jvm.vm, runtimes->wants_lines }, unwinder,
				sample, &code);
	if (sample->sample.python.frame_count)
		return walk_python(runtimes->python_loops, unwinder, sample, &code);
	return unwinder_walk(unwinder, &sample->sample, &code);
}

bool runtimes_are_urgent(const struct runtimes *runtimes, uint64_t time_ns)
{
	return runtimes->last_jvm_sample_ns && time_ns < runtimes->last_jvm_sample_ns + URGENT_NS;
}

void runtimes_name_frames(struct runtimes *runtimes, const struct event *sample,
			  struct user_stack_trace *trace)
{
	bool generated = false, named = false;

	python_merge(runtimes->python_merger, &sample->sample, trace);
	if (!trace->count)
		return;
	jit_names_apply(runtimes->jit_names, sample, trace);
	for (size_t i = 0; i < trace->count; i++) {
		generated |= trace->frames[i].code.kind == CODE_ANONYMOUS;
		named |= trace->frames[i].jit_name != NULL;
	}
	if (!generated)
		return;

	struct tally *tally = table_insert(&runtimes->tallies, &sample->pid, NULL);
	*(named ? &tally->named : &tally->unnamed) += sample->sample.count;
}

char *runtimes_version(const struct runtimes *runtimes, const struct process *process)
{
	const char *version = hotspot_jvms_version(runtimes->jvms, process->pid);

	return version && version[0] ? xstrdup(version) : NULL;
}

char *runtimes_retire(struct runtimes *runtimes, const struct process *process)
{
	enum runtime_kind kind = runtime_kind_of(process);
	const struct tally *tally = table_find(&runtimes->tallies, &process->pid);
	struct nameless_program *worst = &runtimes->worst[kind];

	if (tally && tally->unnamed > MAX(tally->named, worst->samples) &&
	    tally->unnamed >= MAX(NOTABLE_SAMPLES, process->samples * NOTABLE_PERCENT / 100))
		*worst = (struct nameless_program){ process->pid, tally->unnamed };
	table_remove(&runtimes->tallies, &process->pid);
	hotspot_jvms_retire(runtimes->jvms, process->pid);

	const char *name = runtime_kind_name(kind);
	return name ? xstrdup(name) : NULL;
}

void runtimes_end_batch(struct runtimes *runtimes, uint64_t horizon_ns)
{
	jit_names_end_batch(runtimes->jit_names, horizon_ns);
}

void runtimes_expire(struct runtimes *runtimes)
{
	hotspot_jvms_expire(runtimes->jvms);
}

bool runtimes_evict(struct runtimes *runtimes, size_t bytes)
{
	return jit_names_evict(runtimes->jit_names, bytes) ||
	       hotspot_jvms_evict(runtimes->jvms, bytes) ||
	       python_codes_evict(runtimes->python_codes, bytes);
}

void runtimes_advise(const struct runtimes *runtimes)
{
	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++) {
		if (runtimes->worst[kind].samples && runtime_kind_advice(kind))
			log_info("%s process %d runs generated code that has no names; %s",
				 runtime_kind_name(kind), runtimes->worst[kind].pid,
				 runtime_kind_advice(kind));
	}
}
