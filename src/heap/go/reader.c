#include "heap/go/reader.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "container/id.h"
#include "proc/membership.h"
#include "proc/procfs.h"

/* Of Go before 1.23. A shorter stack that has no outermost frame is the scheduler's. */
#define LEAST_DEPTH_LIMIT 32

#ifdef __x86_64__
#define HOST_ABI ABI_X86_64
#else
#define HOST_ABI ABI_ARM64
#endif

int go_reader_open(pid_t pid, struct go_program *program, struct go_reader **out)
{
	struct go_reader *reader = xzalloc(sizeof(*reader));
	char text[MEMBERSHIP_TEXT_BYTES];

	*reader = (struct go_reader){ pid, program,
				      .buckets.profiler = *go_program_profiler(program) };

	int rc = remote_memory_open(pid, &reader->buckets.memory);
	if (rc == 0 && !go_program_is_in(program, reader->buckets.memory))
		rc = -ESRCH;
	if (rc < 0) {
		go_reader_free(reader);
		return rc;
	}

	const char *name = procfs_read(pid, "cgroup", text, sizeof(text)) > 0
				   ? container_cgroup_in(text)
				   : NULL;
	reader->cgroup_name = xstrdup(name ?: "");
	*out = reader;
	return 0;
}

void go_reader_free(struct go_reader *reader)
{
	go_buckets_done(&reader->buckets);
	remote_memory_free(reader->buckets.memory);
	go_program_free(reader->program);
	free(reader->cgroup_name);
	free(reader);
}

/* `common` has what all samples of this reading share. */
static int add_sample(struct go_reader *reader, const struct go_bucket *bucket,
		      const struct event *common, struct heap_change tally, struct event_list *out)
{
	uint64_t addresses[GO_MAX_STACK_DEPTH];
	int rc = go_buckets_read_stack(&reader->buckets, bucket, addresses);

	if (rc < 0)
		return rc;

	size_t count = go_program_drop_inlined(reader->program, addresses, bucket->depth);
	size_t stack_bytes = count * sizeof(*addresses),
	       name_bytes = strlen(reader->cgroup_name) + 1;
	struct event *event =
		event_alloc(EVENT_SAMPLE, reader->pid, common->time_ns, stack_bytes + name_bytes);
	char *extra = (char *)(event + 1);

	event->sample = common->sample;
	event->sample.heap = tally;
	event->sample.user_frames = (struct call_chain){
		.addresses = memcpy(extra, addresses, stack_bytes),
		.count = count,
		.cut = bucket->depth >= LEAST_DEPTH_LIMIT &&
		       !go_program_is_outermost(reader->program, addresses[count - 1]),
	};
	if (reader->cgroup_name[0])
		event->sample.cgroup_name =
			memcpy(extra + stack_bytes, reader->cgroup_name, name_bytes);
	vector_push(out, event);
	return 0;
}

static int add_event(struct go_reader *reader, struct go_bucket *bucket, const struct event *common,
		     uint64_t *last_block, struct event_list *out)
{
	struct heap_change tally = go_tally(bucket->first_counts, bucket->counts,
					    bucket->object_bytes, reader->buckets.rate);

	if (!tally.allocated.objects)
		return 0;
	tally.block = bucket->block ?: HEAP_TALLIED_BLOCK | ++*last_block;
	if (bucket->block) {
		struct event *event =
			event_alloc(EVENT_HEAP_CHANGE, reader->pid, common->time_ns, 0);

		event->heap = tally;
		vector_push(out, event);
		return 0;
	}

	int rc = add_sample(reader, bucket, common, tally, out);
	bucket->block = rc == 0 ? tally.block : 0;
	return rc;
}

int go_reader_read(struct go_reader *reader, size_t max_buckets, uint64_t *last_block,
		   struct event_list *out)
{
	struct event common = { .time_ns = clock_now_ns(),
				.sample = { .count = 1,
					    .tid = reader->pid,
					    .user_stack = USER_STACK_RECORDED,
					    .abi = HOST_ABI } };
	char comm[2 * COMM_SIZE];
	int rc = procfs_read(reader->pid, "comm", comm, sizeof(comm)) > 0
			 ? go_buckets_read(&reader->buckets, max_buckets)
			 : -ESRCH;

	if (rc < 0 || reader->buckets.rate <= 0)
		return rc;
	snprintf(common.sample.comm, COMM_SIZE, "%.*s", COMM_SIZE - 1, comm);
	memcpy(common.sample.thread_comm, common.sample.comm, COMM_SIZE);
	vector_for_each(bucket, &reader->buckets.list) {
		if (!reader->has_baseline)
			bucket->first_counts = bucket->counts;
		if (bucket->has_changed)
			rc = add_event(reader, bucket, &common, last_block, out);
		if (rc < 0)
			return rc;
		bucket->has_changed = false;
	}
	reader->has_baseline = true;
	return 0;
}
