#include "profile/withheld_cpu.h"

#define TEXTS_OF(entry)                                                                          \
	{                                                                                        \
		&(entry)->cgroup, &(entry)->unit, &(entry)->container, &(entry)->container_name, \
			&(entry)->pod_namespace, &(entry)->pod                                   \
	}

static struct over_quota copy_entry(const struct over_quota *from)
{
	struct over_quota copy = *from;
	char **texts[] = TEXTS_OF(&copy);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = *texts[i] ? xstrdup(*texts[i]) : NULL;
	copy.containers_below = (__typeof__(copy.containers_below)){ 0 };
	vector_for_each(name, &from->containers_below)
		vector_push(&copy.containers_below, xstrdup(*name));
	return copy;
}

struct withheld_cpu withheld_cpu_copy(const struct withheld_cpu *from)
{
	struct withheld_cpu copy = *from;

	copy.over_quota = (__typeof__(copy.over_quota)){ 0 };
	vector_for_each(entry, &from->over_quota)
		vector_push(&copy.over_quota, copy_entry(entry));
	return copy;
}

void withheld_cpu_done(struct withheld_cpu *withheld)
{
	vector_for_each(entry, &withheld->over_quota) {
		char **texts[] = TEXTS_OF(entry);

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
			free(*texts[i]);
		vector_for_each(name, &entry->containers_below)
			free(*name);
		vector_done(&entry->containers_below);
	}
	vector_done(&withheld->over_quota);
	*withheld = (struct withheld_cpu){ 0 };
}
