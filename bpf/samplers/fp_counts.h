/*
 * Counts repeats of a frame-pointer sample in a map, so that only the first of each batch goes
 * through the ring. The key is a 128-bit hash of the record: bpf_get_stackid() has 32 bits, and
 * loses a stack whenever two fall into one bucket.
 */
#pragma once

#include "bpf/record_builder.h"

#define HASH_WORDS_PER_CALL 32
#define HASH_CALLS (2 * MAX_CHAIN_FRAMES / HASH_WORDS_PER_CALL + 2)

struct repeat_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct stack_key);
	__type(value, __u64);
};

/* The sampler fills one while user space empties the other. */
struct repeat_map even_repeats SEC(".maps");
struct repeat_map odd_repeats SEC(".maps");

volatile __u64 batch_number = 0;

/* By pid. User space counts new mappings here: after one, equal addresses may be other code. */
volatile __u32 mapping_generations[MAPPING_GENERATIONS] = {};

VERIFIED_ONCE int hash_words(void)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	struct stack_key *key = &builder->record.key;
	for (int i = 0; i < HASH_WORDS_PER_CALL; i++) {
		__u64 *word = record_at(builder, builder->address);

		if (!word || builder->address >= builder->used)
			return false;
		key->low = (key->low ^ *word) * GOLDEN_RATIO;
		key->low ^= key->low >> 32;
		key->high = (key->high + *word) * 0xd6e8feb86659fd93ULL;
		key->high ^= key->high >> 29;
		builder->address += sizeof(*word);
	}
	return true;
}

/* Hashes all of the record that follows its time and key. */
static __always_inline void set_stack_key(struct record_builder *builder, __u64 batch)
{
	builder->record.mapping_generation =
		mapping_generations[builder->record.pid % MAPPING_GENERATIONS];
	builder->record.key = (struct stack_key){ settings.key_seed + batch, ~settings.key_seed };
	builder->address = __builtin_offsetof(struct sample_record, start_time_ns);
	for (int i = 0; i < HASH_CALLS && hash_words(); i++)
		;
	builder->record.key.low |= 1;
}

static __always_inline bool count_repeat(const struct stack_key *key, __u64 batch)
{
	__u64 *repeats = batch % 2 ? bpf_map_lookup_elem(&odd_repeats, key)
				   : bpf_map_lookup_elem(&even_repeats, key);

	/* The key holds the CPU, so nobody else writes this count. */
	if (repeats)
		++*repeats;
	return repeats;
}

/* If the map is full, the repeats go through the ring as well, and nothing is lost. */
static __always_inline void expect_repeats(const struct stack_key *key, __u64 batch)
{
	__u64 none = 0;

	if (batch % 2)
		bpf_map_update_elem(&odd_repeats, key, &none, BPF_NOEXIST);
	else
		bpf_map_update_elem(&even_repeats, key, &none, BPF_NOEXIST);
}
