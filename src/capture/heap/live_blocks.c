#include "capture/heap/live_blocks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "bpf/heap/records.h"

#define BATCH_SIZE 512

/* A batch goes by buckets, so it meets each entry that stays, whatever else comes and goes. */
int live_blocks_sweep(int map_fd, live_block_visitor *keep, void *context)
{
	struct live_block_key keys[BATCH_SIZE];
	struct live_block blocks[BATCH_SIZE];
	uint32_t bucket = 0;
	int rc = 0;

	while (rc == 0) {
		uint32_t count = BATCH_SIZE;

		rc = bpf_map_lookup_batch(map_fd, &bucket, &bucket, keys, blocks, &count, NULL);
		for (uint32_t i = 0; (rc == 0 || rc == -ENOENT) && i < count; i++) {
			if (!keep(context, blocks[i].id, blocks[i].since_ns))
				bpf_map_delete_elem(map_fd, &keys[i]);
		}
	}
	return rc == -ENOENT ? 0 : rc;
}
