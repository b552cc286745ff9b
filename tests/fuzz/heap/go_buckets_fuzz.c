/* Go's buckets, in a process whose memory is the input. The rate is at 0, and the heads follow. */
#include <errno.h>
#include <string.h>

#include "heap/go/buckets.h"

#include "../fuzz.h"

#define MAX_BUCKETS 32

struct memory {
	struct remote_memory interface;
	const uint8_t *data;
	size_t size;
};

static int read_spans(struct remote_memory *interface, const struct remote_span *spans,
		      size_t count, void *out)
{
	const struct memory *memory = CONTAINER_OF(interface, struct memory, interface);

	for (size_t i = 0; i < count; i++) {
		if (spans[i].address > memory->size ||
		    spans[i].len > memory->size - spans[i].address)
			return -EFAULT;
		out = mempcpy(out, memory->data + spans[i].address, spans[i].len);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory memory = { { .read = read_spans }, data, size };
	struct go_buckets buckets = { &memory.interface, .profiler.heads = { { 8, 16 }, 2 } };
	static uint64_t stack[GO_MAX_STACK_DEPTH];

	for (int reading = 0; reading < 2; reading++) {
		int rc = go_buckets_read(&buckets, MAX_BUCKETS);

		FUZZ_CHECK(buckets.list.count <= MAX_BUCKETS);
		if (rc < 0 || buckets.rate <= 0)
			break;
		vector_for_each(bucket, &buckets.list) {
			struct heap_change tally = go_tally(bucket->first_counts, bucket->counts,
							    bucket->object_bytes, buckets.rate);

			FUZZ_CHECK(tally.in_use.bytes <= tally.allocated.bytes);
			FUZZ_CHECK(go_buckets_read_stack(&buckets, bucket, stack) == 0);
		}
	}
	go_buckets_done(&buckets);
	return 0;
}
