#include "capture/probes/call_counter.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/log.h"

struct call_counter {
	struct probe_maps maps;
	int link_fd;
	bool told_of_thinning, told_of_misses;
};

int call_counter_new(struct programs *programs, struct call_counter **out, struct error *err)
{
	AUTO(call_counter_free) struct call_counter *counter = xzalloc(sizeof(*counter));

	counter->link_fd = -1;

	int rc = programs_map_probe(programs, &counter->maps, err);
	if (rc < 0)
		return rc;
	call_counter_set_weight(counter, 1);

	const struct hook *hook = counter->maps.hook;
	if (hook->kind == HOOK_UPROBE || hook->kind == HOOK_HEAP || hook->kind == HOOK_HEAP_LINKS)
		rc = hook_check_breakpoints(HOOK_UPROBE, err);
	else
		rc = counter->link_fd = hook_attach(hook, counter->maps.program_fds[0], err);
	if (rc < 0)
		return rc;
	log_verbose("calls are caught at %s", hook->name);
	*out = TAKE(counter);
	return 0;
}

void call_counter_free(struct call_counter *counter)
{
	auto_close(&counter->link_fd);
	free(counter);
}

const struct probe_maps *call_counter_maps(const struct call_counter *counter)
{
	return &counter->maps;
}

void call_counter_choose_cpus(struct call_counter *counter, const struct cpu_choice *cpus)
{
	for (uint32_t cpu = 0; cpu < counter->maps.cpu_count; cpu++)
		counter->maps.cpus[cpu].is_left_out = !cpus->is_chosen[cpu];
}

void call_counter_set_weight(struct call_counter *counter, uint32_t weight)
{
	counter->maps.budget->cost_ns = NS_PER_S / PROBE_EXACT_RATE * weight;
}

/* The kernel has a guard of its own against nested runs, and tells of it from Linux 5.12. */
static uint64_t skipped_by_kernel(int program_fd)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(program_fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

void call_counter_describe(const struct call_counter *counter, struct summary_calls *calls)
{
	calls->thinned_samples = calls->of_allocators = 0;
	calls->missed = skipped_by_kernel(counter->maps.program_fds[0]);
	for (uint32_t cpu = 0; cpu < counter->maps.cpu_count; cpu++) {
		calls->thinned_samples += counter->maps.cpus[cpu].thinned;
		calls->missed += counter->maps.cpus[cpu].missed;
		calls->of_allocators += counter->maps.cpus[cpu].allocator_calls;
	}
}

uint64_t call_counter_blocks_without_room(const struct call_counter *counter)
{
	uint64_t count = 0;

	for (uint32_t cpu = 0; cpu < counter->maps.cpu_count; cpu++)
		count += counter->maps.cpus[cpu].blocks_without_room;
	return count;
}

void call_counter_check(struct call_counter *counter)
{
	struct summary_calls calls;

	call_counter_describe(counter, &calls);
	if (calls.thinned_samples && !counter->told_of_thinning)
		log_info(
			"calls come too fast to take them all; one in N is taken by chance, and counts for N");
	if (calls.missed && !counter->told_of_misses)
		log_info("calls that come while their CPU is counting another are missed");
	counter->told_of_thinning = calls.thinned_samples;
	counter->told_of_misses = calls.missed;
}
