#include "files/familiar_files.h"

#include "base/hash.h"

#define FAMILIARITY_MASK 3U

uint64_t familiar_files_key(const struct mapping_event *mapping, uint64_t path_hash)
{
	const uint64_t parts[] = { mapping->device, mapping->inode, mapping->generation,
				   path_hash };

	return hash_bytes(parts, sizeof(parts));
}

static uint32_t mark_of(uint64_t key)
{
	return (uint32_t)(key >> 32) & ~FAMILIARITY_MASK;
}

enum familiarity familiar_files_find(const struct familiar_files *files, uint64_t key)
{
	for (size_t way = 0; way < FAMILIAR_FILE_WAYS; way++) {
		uint32_t entry = files->sets[key % FAMILIAR_FILE_SETS][way];

		if ((entry & ~FAMILIARITY_MASK) == mark_of(key))
			return entry & FAMILIARITY_MASK;
	}
	return FILE_IS_STRANGE;
}

void familiar_files_note(struct familiar_files *files, uint64_t key, enum familiarity familiarity)
{
	_Atomic(uint32_t) *set = files->sets[key % FAMILIAR_FILE_SETS];
	size_t way = 0;

	while (way < FAMILIAR_FILE_WAYS && set[way] &&
	       (set[way] & ~FAMILIARITY_MASK) != mark_of(key))
		way++;
	if (way == FAMILIAR_FILE_WAYS)
		way = files->evictions++ % FAMILIAR_FILE_WAYS;
	set[way] = mark_of(key) | familiarity;
}
