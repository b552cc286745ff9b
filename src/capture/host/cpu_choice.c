#include "capture/host/cpu_choice.h"

#include <sched.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "capture/host/cpus.h"

void cpu_choice_init(struct cpu_choice *choice, const struct capture_filter *filter)
{
	int count = cpus_possible();

	*choice = (struct cpu_choice){ count, xcalloc(count, sizeof(*choice->is_chosen)),
				       xcalloc(count, sizeof(bool)), filter->cpu_count > 0 };
	cpus_read_isolated(choice->is_isolated, count);
	for (int cpu = 0; cpu < count && !choice->is_by_user; cpu++)
		choice->is_chosen[cpu] = !choice->is_isolated[cpu];
	for (size_t i = 0; i < filter->cpu_count; i++) {
		if (filter->cpus[i] < (uint32_t)count)
			choice->is_chosen[filter->cpus[i]] = true;
	}
}

void cpu_choice_done(struct cpu_choice *choice)
{
	free(choice->is_chosen);
	free(choice->is_isolated);
}

char *cpu_choice_list_spared(const struct cpu_choice *choice)
{
	char *list = NULL;

	for (int first = 0, last; first < choice->count; first = last + 1) {
		last = first;
		if (!cpu_choice_spares(choice, first))
			continue;
		while (last + 1 < choice->count && cpu_choice_spares(choice, last + 1))
			last++;

		AUTO(free) char *earlier = list;
		AUTO(free)
		char *range =
			last > first ? xasprintf("%d-%d", first, last) : xasprintf("%d", first);
		list = earlier ? xasprintf("%s,%s", earlier, range) : TAKE(range);
	}
	return list;
}

void cpu_choice_keep_off_isolated(const struct cpu_choice *choice)
{
	size_t bytes = CPU_ALLOC_SIZE(choice->count);
	AUTO(free) cpu_set_t *allowed = xzalloc(MAX(bytes, sizeof(*allowed)));

	if (sched_getaffinity(0, bytes, allowed) < 0)
		return;

	int allowed_count = CPU_COUNT_S(bytes, allowed);
	for (int cpu = 0; cpu < choice->count; cpu++) {
		if (choice->is_isolated[cpu])
			CPU_CLR_S(cpu, bytes, allowed);
	}
	if (CPU_COUNT_S(bytes, allowed) && CPU_COUNT_S(bytes, allowed) < allowed_count)
		sched_setaffinity(0, bytes, allowed);
}
