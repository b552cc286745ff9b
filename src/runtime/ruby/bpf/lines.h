/* An instruction's line. A table of ranks says how many entries begin at or before each place. */
#pragma once

#include "runtime/ruby/bpf/objects.h"

/* The first places have their ranks spelt out, nine in a word. The others are bits in blocks. */
#define RUBY_PLAIN_PLACES 54
#define RUBY_PLAIN_BYTES 48
#define RUBY_BLOCK_PLACES 512
#define RUBY_BLOCK_BYTES 80
#define RUBY_LINE_ENTRY_BYTES 12

static __always_inline __u64 ruby_count_bits(__u64 bits)
{
	bits -= bits >> 1 & 0x5555555555555555ULL;
	bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56;
}

static __always_inline __u64 ruby_rank(__u64 table, __u64 place)
{
	if (place < RUBY_PLAIN_PLACES)
		return read_user_word(table + place / 9 * 8) >> place % 9 * 7 & 0x7f;
	place -= RUBY_PLAIN_PLACES;

	__u64 block = table + RUBY_PLAIN_BYTES + place / RUBY_BLOCK_PLACES * RUBY_BLOCK_BYTES;
	__u64 word = place % RUBY_BLOCK_PLACES / 64;
	__u64 before = word ? read_user_word(block + 8) >> (word - 1) * 9 & 0x1ff : 0;

	return (__u32)read_user_word(block) + before +
	       ruby_count_bits(read_user_word(block + 16 + 8 * word) << (63 - place % 64));
}

/* 0 if pc is not in that code. */
VERIFIED_ONCE int ruby_line(__u64 body, __u64 pc)
{
	struct ruby_walker *walker = ruby_walker();
	if (!walker || !script_open_object(&walker->script, body))
		return 0;

	const struct script_walker *script = &walker->script;
	__u64 lines = walker->layout.body_lines;
	__u64 place = (pc - script_field(script, RUBY_BODY_CODE)) / 8;
	__u64 count = (__u32)script_field(script, lines + 16);

	if (place > (__u32)script_field(script, RUBY_BODY_SIZE))
		return 0;

	/* pc is already past its instruction. */
	__u64 rank =
		count > 1 ? ruby_rank(script_field(script, lines + 24), place - !!place) : count;
	if (rank - 1 >= count)
		return 0;

	__s32 line = (__s32)read_user_word(script_field(script, lines) +
					   (rank - 1) * RUBY_LINE_ENTRY_BYTES);
	return line > 0 ? line : 0;
}
