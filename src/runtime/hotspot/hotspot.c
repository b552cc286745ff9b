#include "runtime/hotspot/hotspot.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "hotspot_sampler.object.h"
#include "runtime/hotspot/build.h"
#include "runtime/hotspot/census.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/frames/walk.h"
#include "runtime/hotspot/outside.h"
#include "runtime/hotspot/watch.h"
#include "runtime/script/script.h"

/* Any process may load a JVM, but most start it at once. */
#define FIRST_PAUSE_NS (2 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S
#define MAX_STARTING_NS (5 * NS_PER_S)
#define MAX_GUESSES 512
#define NEVER UINT64_MAX

struct jvms {
	const struct runtime_host *host;
	struct hotspot_watch *watch;
	atomic_bool has_warned;
};

struct jvm {
	struct jvms *all;
	pid_t pid;
	uint64_t address; /* in libjvm.so */
	struct hotspot_variables variables;
	struct hotspot_walker walker; /* its vm is NULL until that has been opened */
	bool is_hopeless;
	uint64_t next_look_ns, pause_ns, first_try_ns;
};

static void *open_jvms(const struct runtime_host *host)
{
	return xmemdup(&(struct jvms){ host, .watch = hotspot_watch_new() }, sizeof(struct jvms));
}

static void close_jvms(void *shared)
{
	hotspot_watch_free(((struct jvms *)shared)->watch);
	free(shared);
}

static void tidy(void *shared, uint64_t horizon_ns)
{
	hotspot_watch_tidy(((struct jvms *)shared)->watch, horizon_ns);
}

static void see_target(void *shared, const struct runtime_target *target)
{
	struct jvms *jvms = shared;

	hotspot_watch_add(jvms->watch, target);
	runtime_hurry(jvms->host, PROMPT_AT_ONCE, target->time_ns);
}

static void end_program(void *shared, const struct event *event, struct runtime_remains *remains)
{
	hotspot_watch_end(((struct jvms *)shared)->watch, event, remains);
}

static void *attach(void *shared, const struct runtime_target *target)
{
	struct jvms *jvms = shared;
	struct jvm jvm = { jvms, target->pid, target->address, hotspot_variables_of(target->build),
			   .walker.wants_lines = jvms->host->wants_lines };

	return xmemdup(&jvm, sizeof(jvm));
}

static void detach(void *state)
{
	hotspot_vm_free(((struct jvm *)state)->walker.vm);
	free(((struct jvm *)state)->walker.stretches);
	free(state);
}

static const char *version(void *state)
{
	const struct hotspot_vm *vm = ((struct jvm *)state)->walker.vm;

	return vm ? hotspot_vm_facts(vm)->version : NULL;
}

static size_t evict_state(void *state)
{
	struct hotspot_vm *vm = ((struct jvm *)state)->walker.vm;

	free(TAKE(((struct jvm *)state)->walker.stretches));
	return vm ? hotspot_vm_evict(vm) : 0;
}

static void expire_state(void *state)
{
	struct hotspot_vm *vm = ((struct jvm *)state)->walker.vm;

	free(TAKE(((struct jvm *)state)->walker.stretches));
	if (vm)
		hotspot_vm_expire(vm);
}

static void give_up(struct jvm *jvm, int rc)
{
	jvm->is_hopeless = true;
	if (rc == -ESRCH || atomic_exchange(&jvm->all->has_warned, true))
		return;
	if (rc == -ENOTSUP)
		log_warning(
			"process %d is a JVM of an unknown kind or version, so its Java frames have names only if it writes a perf map",
			jvm->pid);
	else
		log_warning(
			"the memory of the JVM in process %d may not be read, so its Java frames have names only if it writes a perf map; that needs CAP_SYS_PTRACE",
			jvm->pid);
}

static void try_to_open(struct jvm *jvm, const struct code_map *map, uint64_t time_ns)
{
	struct code_location code = map->locate(map->context, jvm->address);

	jvm->pause_ns = MIN(MAX(jvm->pause_ns * 5 / 4, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	jvm->next_look_ns = time_ns + jvm->pause_ns;
	if (code.kind != CODE_BINARY)
		return;

	int rc = hotspot_vm_open(jvm->pid, code.binary, jvm->address - code.elf_vaddr,
				 &jvm->variables, &jvm->walker.vm);
	bool is_final = rc == 0 || rc == -ESRCH || rc == -ENOTSUP || rc == -EPERM || rc == -EACCES;
	uint64_t now_ns = clock_now_ns();

	if (rc == 0 && !jvm->walker.wants_lines)
		hotspot_vm_omit_positions(jvm->walker.vm);
	jvm->first_try_ns = jvm->first_try_ns ?: now_ns;
	/* After a long start the looks go on: it may have been loaded, to be started later. */
	if (rc < 0 && (is_final || now_ns - jvm->first_try_ns > MAX_STARTING_NS))
		give_up(jvm, is_final ? rc : -ENOTSUP);
	if (is_final)
		jvm->next_look_ns = NEVER;
}

struct guesses {
	uint64_t pcs[MAX_GUESSES];
	size_t count;
};

/* Any word that points into code may be a return address. A wrong guess costs only its check. */
static void guess(struct guesses *guesses, const struct hotspot_facts *facts, const void *words,
		  size_t bytes)
{
	uint64_t low = facts->code_low, size = facts->code_high - low, word;

	for (size_t at = 0; at + sizeof(word) <= bytes; at += sizeof(word)) {
		memcpy(&word, (const char *)words + at, sizeof(word));
		if (word - low < size && guesses->count < MAX_GUESSES)
			guesses->pcs[guesses->count++] = word;
	}
}

static void foresee(void *state, const struct event *event)
{
	struct hotspot_vm *vm = ((struct jvm *)state)->walker.vm;
	const struct sample *sample = &event->sample;
	struct guesses guesses;

	if (!vm || sample->user_stack != USER_STACK_COPIED)
		return;

	const struct hotspot_facts *facts = hotspot_vm_facts(vm);
	guesses.count = 0;
	guess(&guesses, facts, sample->registers, sizeof(sample->registers));
	for (size_t i = 0; i < sample->piece_count; i++)
		guess(&guesses, facts, sample->pieces[i].bytes, sample->pieces[i].size);
	hotspot_code_foresee(vm, guesses.pcs, guesses.count, event->time_ns);
	hotspot_code_foresee_leaf(vm, sample->registers[architecture_of(sample->abi)->pc]);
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

static bool begin(void *state, const struct event *sample, const struct code_map *code)
{
	struct jvm *jvm = state;

	if (sample->time_ns >= jvm->next_look_ns)
		try_to_open(jvm, code, sample->time_ns);

	struct hotspot_vm *vm = jvm->walker.vm;
	if (vm || !jvm->is_hopeless)
		runtime_hurry(jvm->all->host,
			      vm && !hotspot_vm_is_unloading(vm) ? PROMPT_SOON : PROMPT_AT_ONCE,
			      sample->time_ns);
	if (!vm)
		return false;
	hotspot_vm_check_foreseen(vm);
	hotspot_vm_begin(vm, time_of_stack(vm, sample));
	return true;
}

static enum runtime_outcome step(void *state, struct runtime_step *frame)
{
	return hotspot_walk_step(&((struct jvm *)state)->walker, frame);
}

static bool confirm(void *state)
{
	return hotspot_vm_confirm(((struct jvm *)state)->walker.vm);
}

static const struct script_runtime frozen_frames = {
	.sampler = hotspot_sampler_object,
	.walk_outside = hotspot_walk_outside,
	.gives_way = true,
};

const struct runtime hotspot_runtime = {
	.name = "jvm",
	.file_names = { HOTSPOT_LIBRARY },
	.probe = hotspot_probe,
	.open = open_jvms,
	.close = close_jvms,
	.tidy = tidy,
	.see_target = see_target,
	.end_program = end_program,
	.attach = attach,
	.detach = detach,
	.version = version,
	.evict_state = evict_state,
	.expire_state = expire_state,
	.foresee = foresee,
	.begin = begin,
	.step = step,
	.confirm = confirm,
	.script = &frozen_frames,
};
