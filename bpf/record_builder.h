/*
 * Builds a sample's record, section by section.
 *
 * The state lives in the map and not in registers, so the verifier need not follow its values.
 * In return, each use checks its bounds again.
 */
#pragma once

#include "bpf/environment.h"

/* That place in the record, with RECORD_SLACK_BYTES behind it, or NULL. */
static __always_inline void *record_at(struct record_builder *builder, __u64 offset)
{
	/* Keeps clang from checking one copy of the offset and using another. */
	barrier_var(offset);
	if (offset > settings.record_capacity)
		return NULL;
	barrier_var(offset);
	return (void *)&builder->record + offset;
}

static __always_inline struct section *next_section(struct record_builder *builder)
{
	return record_at(builder, builder->used);
}

static __always_inline void end_section(struct record_builder *builder, struct section *section,
					enum section_type type, __u32 size)
{
	section->type = type;
	section->size = size;
	builder->used += sizeof(*section) + size;
	builder->open_end = 0;
}

/* Adds up to COPY_STEP_BYTES of user memory. False if they are not in memory, or do not fit. */
VERIFIED_ONCE int add_user_memory(__u64 address, __u64 size)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	struct section *section = next_section(builder);
	barrier_var(size);
	if (!section || size > COPY_STEP_BYTES)
		return false;

	if (address == builder->open_end) {
		struct section *open = record_at(builder, builder->open_section);

		if (!open || !read_user(section, size, address))
			return false;
		open->size += size;
		builder->used += size;
	} else {
		__u64 *contents = (__u64 *)(section + 1);

		if (!read_user(contents + 1, size, address))
			return false;
		contents[0] = address;
		builder->open_section = builder->used;
		end_section(builder, section, SECTION_MEMORY, sizeof(address) + size);
	}
	builder->open_end = address + size;
	return true;
}
