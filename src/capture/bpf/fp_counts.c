#include "capture/bpf/fp_counts.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/table.h"

#define ENTRIES_AT_ONCE 1024

void fp_counts_await(struct fp_counts *repeats, struct stack_key key, struct event *event)
{
	vector_push(&repeats->awaiting, (struct repeated_sample){ key, event });
}

static int empty_map(struct fp_counts *repeats, int map_fd, const struct table *events_by_key)
{
	struct stack_key keys[ENTRIES_AT_ONCE];
	uint64_t counts[ENTRIES_AT_ONCE];
	uint32_t position = 0;
	int rc = 0;

	for (void *from = NULL; rc == 0; from = &position) {
		uint32_t found = ENTRIES_AT_ONCE;

		rc = bpf_map_lookup_and_delete_batch(map_fd, from, &position, keys, counts, &found,
						     NULL);
		if (rc < 0 && rc != -ENOENT)
			return rc;
		for (uint32_t i = 0; i < found; i++) {
			struct event **event = table_find(events_by_key, &keys[i]);

			if (event)
				(*event)->sample.count += counts[i];
			else
				repeats->orphans += counts[i];
		}
	}
	return 0;
}

int fp_counts_collect(struct fp_counts *repeats, int map_fd, uint64_t switch_ns)
{
	struct table events_by_key = TABLE_OF(struct stack_key, struct event *);
	size_t kept = 0;

	vector_for_each(sample, &repeats->awaiting) {
		*(struct event **)table_insert(&events_by_key, &sample->key, NULL) = sample->event;
		if (sample->event->time_ns >= switch_ns)
			repeats->awaiting.items[kept++] = *sample;
	}
	repeats->awaiting.count = kept;

	int rc = empty_map(repeats, map_fd, &events_by_key);
	table_done(&events_by_key);
	return rc;
}

void fp_counts_done(struct fp_counts *repeats)
{
	vector_done(&repeats->awaiting);
}
