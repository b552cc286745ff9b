#include "runtime/hotspot/jvms.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "proc/maps.h"
#include "runtime/hotspot/code.h"

#define LIBJVM "/libjvm.so"
/* Any process may load a JVM, but most do so at once. */
#define FIRST_PAUSE_NS (2 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S
#define MAX_STARTING_NS (5 * NS_PER_S)
#define MAX_GUESSES 512
#define NEVER UINT64_MAX

struct candidate {
	bool lacks_libjvm;
	uint64_t mappings_added; /* to the process, when that was found */
	struct hotspot_finding finding;
	uint64_t next_look_ns, pause_ns;
	uint64_t first_try_ns;
};

struct hotspot_jvms {
	struct table candidates; /* by pid; no larger than the process table, which retires them */
	bool has_warned;
};

struct hotspot_jvms *hotspot_jvms_new(void)
{
	struct hotspot_jvms *jvms = xzalloc(sizeof(*jvms));

	jvms->candidates = TABLE_OF(pid_t, struct candidate);
	return jvms;
}

void hotspot_jvms_free(struct hotspot_jvms *jvms)
{
	table_for_each(struct candidate, candidate, &jvms->candidates) {
		if (candidate->finding.vm)
			hotspot_vm_free(candidate->finding.vm);
	}
	table_done(&jvms->candidates);
	free(jvms);
}

bool hotspot_is_libjvm(const char *path)
{
	size_t len = maps_path_len(path), name_len = strlen(LIBJVM);

	return len >= name_len && memcmp(path + len - name_len, LIBJVM, name_len) == 0;
}

struct search {
	uint64_t *address;
};

static bool note_libjvm(const void *context, const struct region *region)
{
	const struct search *search = context;

	if (!region->claim || !hotspot_is_libjvm(region->claim->path))
		return false;
	*search->address = region->start;
	return true;
}

static void warn(struct hotspot_jvms *jvms, pid_t pid, int rc)
{
	if (jvms->has_warned)
		return;
	jvms->has_warned = true;
	if (rc == -ENOTSUP)
		log_warning(
			"process %d is a JVM of an unknown kind or version, so its Java frames have names only if it writes a perf map",
			pid);
	else
		log_warning(
			"the memory of the JVM in process %d may not be read, so its Java frames have names only if it writes a perf map; that needs CAP_SYS_PTRACE",
			pid);
}

static void look(struct hotspot_jvms *jvms, struct candidate *candidate, struct process *process)
{
	struct process_locator locator;
	struct code_map map = process_code_map(process, &locator);
	uint64_t address = 0;

	if (candidate->lacks_libjvm && candidate->mappings_added == process->mappings_added)
		return;
	candidate->mappings_added = process->mappings_added;
	candidate->lacks_libjvm =
		!address_space_has(process->space, note_libjvm, &(struct search){ &address });
	if (candidate->lacks_libjvm)
		return;
	if (!candidate->finding.is_jvm && !candidate->first_try_ns)
		candidate->pause_ns = FIRST_PAUSE_NS;
	candidate->finding.is_jvm = true;

	struct code_location code = map.locate(map.context, address);
	if (code.kind != CODE_BINARY)
		return;

	int rc = hotspot_vm_open(process->pid, code.binary, address - code.elf_vaddr,
				 &candidate->finding.vm);
	uint64_t now_ns = clock_now_ns();

	candidate->first_try_ns = candidate->first_try_ns ?: now_ns;
	/* It may only have been loaded, and be started later, so the looks go on. */
	if (rc < 0 && rc != -ESRCH && now_ns - candidate->first_try_ns > MAX_STARTING_NS) {
		warn(jvms, process->pid, -ENOTSUP);
		candidate->finding.is_jvm = false;
	}

	bool is_refused = rc == -ENOTSUP || rc == -EPERM || rc == -EACCES;
	if (is_refused)
		warn(jvms, process->pid, rc);
	if (rc == 0 || rc == -ESRCH || is_refused) {
		candidate->next_look_ns = NEVER;
		candidate->finding.is_jvm = rc == 0;
	}
}

struct hotspot_finding hotspot_jvms_find(struct hotspot_jvms *jvms, struct process *process,
					 uint64_t time_ns)
{
	struct candidate *candidate = table_insert(&jvms->candidates, &process->pid, NULL);

	if (time_ns >= candidate->next_look_ns) {
		candidate->pause_ns =
			MIN(MAX(candidate->pause_ns * 5 / 4, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
		look(jvms, candidate, process);
		if (candidate->next_look_ns != NEVER)
			candidate->next_look_ns = time_ns + candidate->pause_ns;
	}
	return candidate->finding;
}

static struct hotspot_vm *vm_of(const struct hotspot_jvms *jvms, pid_t pid)
{
	const struct candidate *candidate = table_find(&jvms->candidates, &pid);

	return candidate ? candidate->finding.vm : NULL;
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

static void foresee_sample(struct hotspot_vm *vm, const struct event *event)
{
	const struct sample *sample = &event->sample;
	const struct hotspot_facts *facts = hotspot_vm_facts(vm);
	struct guesses guesses;

	if (sample->user_stack != USER_STACK_COPIED)
		return;
	guesses.count = 0;
	guess(&guesses, facts, sample->registers, sizeof(sample->registers));
	for (size_t i = 0; i < sample->piece_count; i++)
		guess(&guesses, facts, sample->pieces[i].bytes, sample->pieces[i].size);
	hotspot_code_foresee(vm, guesses.pcs, guesses.count, event->time_ns);
}

void hotspot_jvms_foresee(struct hotspot_jvms *jvms, const struct event_list *batch)
{
	VECTOR(struct hotspot_vm *) sampled = { 0 };

	vector_for_each(event, batch) {
		struct hotspot_vm *vm =
			(*event)->type == EVENT_SAMPLE ? vm_of(jvms, (*event)->pid) : NULL;

		if (vm) {
			foresee_sample(vm, *event);
			vector_push(&sampled, vm);
		}
	}
	vector_for_each(vm, &sampled)
		hotspot_vm_check_foreseen(*vm);
	vector_done(&sampled);
}

const char *hotspot_jvms_version(const struct hotspot_jvms *jvms, pid_t pid)
{
	const struct hotspot_vm *vm = vm_of(jvms, pid);

	return vm ? hotspot_vm_facts(vm)->version : NULL;
}

void hotspot_jvms_retire(struct hotspot_jvms *jvms, pid_t pid)
{
	struct hotspot_vm *vm = vm_of(jvms, pid);

	if (vm)
		hotspot_vm_free(vm);
	table_remove(&jvms->candidates, &pid);
}

bool hotspot_jvms_evict(struct hotspot_jvms *jvms, size_t bytes)
{
	size_t freed = 0;

	table_for_each(struct candidate, candidate, &jvms->candidates) {
		if (freed < bytes && candidate->finding.vm)
			freed += hotspot_vm_evict(candidate->finding.vm);
	}
	return freed > 0;
}

void hotspot_jvms_expire(struct hotspot_jvms *jvms)
{
	table_for_each(struct candidate, candidate, &jvms->candidates) {
		if (candidate->finding.vm)
			hotspot_vm_expire(candidate->finding.vm);
	}
}
