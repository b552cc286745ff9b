/*
 * What a runtime's walk adds its frames with. See bpf/environment.h for where it runs.
 *
 * A frame has the key of its code, and a code is described once. The key is a hash of the
 * description, made anew at each sample: addresses say nothing, since a program that compiles and
 * drops functions reuses those of the code, the name and the file alike.
 */
#pragma once

#include "bpf/record_builder.h"

#define SCRIPT_HASH_WORDS_PER_CALL 16
#define SCRIPT_MAX_CODE_BYTES                                         \
	(sizeof(struct section) + sizeof(struct script_code_record) + \
	 2UL * SCRIPT_MAX_NAME_BYTES + SCRIPT_MAX_FILE_BYTES + SCRIPT_MAX_LINES_BYTES)
#define SCRIPT_HASH_CALLS (SCRIPT_MAX_CODE_BYTES / 8 / SCRIPT_HASH_WORDS_PER_CALL + 1)
/* Past this, descriptions wait for a later sample rather than take the room of frames. */
#define SCRIPT_ASSURED_CODE_BYTES 4096
#define SCRIPT_FRAME_BYTES \
	(2 * sizeof(struct section) + sizeof(struct script_frame_record) + sizeof(__u64))

static __always_inline struct script_walker *script_walker(void)
{
	struct record_builder *builder = own_builder();

	return builder ? &builder->script : NULL;
}

/* RECORD_SLACK_BYTES, so far past the record's end, or NULL. */
static __always_inline void *script_room(__u64 offset)
{
	struct record_builder *builder = own_builder();

	return builder ? record_at(builder, builder->used + offset) : NULL;
}

/* Makes a section of what has been put at the record's end. */
static __always_inline void script_add_section(enum section_type type, __u32 size)
{
	struct record_builder *builder = own_builder();
	struct section *section = builder ? next_section(builder) : NULL;

	if (section)
		end_section(builder, section, type, size);
}

/* A read costs the same whatever its size, so one fetches most of an object's fields. */
static __always_inline bool script_open_object(struct script_walker *walker, __u64 object)
{
	__u64 size = COPY_STEP_BYTES - object % COPY_STEP_BYTES;

	barrier_var(size);
	if (size > SCRIPT_HEAD_BYTES)
		size = SCRIPT_HEAD_BYTES;
	walker->object = object;
	walker->head_bytes = size;
	return object % sizeof(__u64) == 0 && read_user(walker->head, size, object);
}

/* Of the open object. The field is in the low bits. */
static __always_inline __u64 script_field(const struct script_walker *walker, __u64 offset)
{
	__u64 index = offset / 8;

	barrier_var(index);
	if (index >= SCRIPT_HEAD_BYTES / 8 || offset >= walker->head_bytes)
		return read_user_word(walker->object + offset);
	barrier_var(index);
	return walker->head[index] >> offset % 8 * 8;
}

/* Starts a description, which lies past the end of the record until it proves to be new. */
static __always_inline void script_begin_code(struct script_walker *walker, __s32 first_line)
{
	walker->code = (struct script_code_record){ .first_line = first_line,
						    .sampler = (__u16)walker->sampler,
						    .version = (__u16)walker->version };
	walker->code_bytes = sizeof(struct section) + sizeof(walker->code);
}

VERIFIED_ONCE int script_copy_bytes(__u64 address, __u64 size)
{
	struct script_walker *walker = script_walker();
	if (!walker)
		return false;

	char *to = script_room(walker->code_bytes);
	barrier_var(size);
	if (!to || size > SCRIPT_MAX_LINES_BYTES)
		return false;
	*(__u64 *)(to + (size & ~7ULL)) = 0;
	if (!read_user(to, size, address))
		return false;
	walker->code_bytes += (size + 7) & ~7ULL;
	return true;
}

/* Parts must come in their order. A long file loses its beginning, and the others their end. */
static __always_inline bool script_add_part(struct script_walker *walker,
					    enum record_script_part index, __u64 address,
					    __u64 size, __u64 char_bytes)
{
	__u64 limit = index == RECORD_PART_LINES  ? SCRIPT_MAX_LINES_BYTES
		      : index == RECORD_PART_FILE ? SCRIPT_MAX_FILE_BYTES
						  : SCRIPT_MAX_NAME_BYTES;
	__u64 kept = size > limit ? limit : size;
	bool is_copied =
		script_copy_bytes(address + (index == RECORD_PART_FILE ? size - kept : 0), kept);

	walker->code.parts[index] =
		(struct script_part_record){ .size = is_copied ? (__u16)kept : 0,
					     .char_bytes = (__u8)char_bytes,
					     .cut = !is_copied || kept < size };
	return is_copied;
}

/* Returns whether to go on. */
VERIFIED_ONCE int script_hash_words(void)
{
	struct script_walker *walker = script_walker();
	const __u64 *words = walker ? script_room(walker->hashed_bytes) : NULL;
	if (!words)
		return false;

	__u64 key = walker->code.key, left = (walker->code_bytes - walker->hashed_bytes) / 8;
	for (__u64 i = 0; i < SCRIPT_HASH_WORDS_PER_CALL && i < left; i++)
		key = script_mix(key, words[i]);
	walker->code.key = key;
	walker->hashed_bytes += SCRIPT_HASH_WORDS_PER_CALL * sizeof(__u64);
	return walker->hashed_bytes < walker->code_bytes;
}

static __always_inline void script_describe_if_new(struct script_walker *walker)
{
	__u64 key = walker->code.key, count = walker->new_code_count;
	__u64 for_frames = (SCRIPT_MAX_FRAMES - walker->depth) * SCRIPT_FRAME_BYTES;

	if (*script_sent_slot(key) == key)
		return;
	if (walker->described_bytes >= SCRIPT_ASSURED_CODE_BYTES &&
	    !script_room(for_frames + 2 * SCRIPT_MAX_CODE_BYTES))
		return;
	script_add_section(SECTION_SCRIPT_CODE, walker->code_bytes - sizeof(struct section));
	walker->described_bytes += walker->code_bytes;
	if (count < SCRIPT_MAX_NEW_CODES) {
		walker->new_codes[count] = key;
		walker->new_code_count = count + 1;
	}
}

static __always_inline struct script_recent_code *script_recent(struct script_walker *walker,
								__u64 address)
{
	return &walker->recent[script_mix(0, address) % SCRIPT_RECENT_SLOTS];
}

/* Sets walker->code.key, if this walk has met the code at that address before. */
static __always_inline bool script_recall_code(struct script_walker *walker, __u64 address)
{
	const struct script_recent_code *recent = script_recent(walker, address);

	walker->code.key =
		recent->serial == walker->serial && recent->address == address ? recent->key : 0;
	return walker->code.key;
}

/* Ends the description, and sets walker->code.key. */
static __always_inline void script_end_code(struct script_walker *walker, __u64 address)
{
	struct section *section = script_room(0);
	if (!section)
		return;

	struct script_code_record *record = (void *)(section + 1);
	*record = walker->code;
	walker->code.key = settings.key_seed;
	walker->hashed_bytes = sizeof(*section);
	for (__u64 i = 0; i < SCRIPT_HASH_CALLS && script_hash_words(); i++)
		;
	walker->code.key |= 1ULL << 63;
	record->key = walker->code.key;
	script_describe_if_new(walker);
	*script_recent(walker, address) =
		(struct script_recent_code){ walker->serial, address, walker->code.key };
}

/* Ask before a frame's code is described. If there is no room, the walk is cut. */
static __always_inline bool script_has_room(struct script_walker *walker)
{
	if (walker->depth < SCRIPT_MAX_FRAMES && script_room(SCRIPT_MAX_CODE_BYTES))
		return true;
	walker->outcome = RECORD_SCRIPT_CUT;
	return false;
}

/* Of walker->code.key, which is 0 if the code could not be read. */
static __always_inline void script_add_frame(struct script_walker *walker, __s32 position)
{
	struct section *section = script_room(0);
	if (!section)
		return;

	*(struct script_frame_record *)(section + 1) =
		(struct script_frame_record){ .code_key = walker->code.key, .position = position };
	script_add_section(SECTION_SCRIPT_FRAME, sizeof(struct script_frame_record));
	walker->depth++;
	walker->in_run = true;
}

/* Ends the frames of one call of the interpreter's loop. The address is in that call, or 0. */
static __always_inline void script_end_run(struct script_walker *walker, __u64 stack_address)
{
	struct section *section = script_room(0);

	if (section && walker->in_run) {
		*(__u64 *)(section + 1) = stack_address;
		script_add_section(SECTION_SCRIPT_ENTRY, sizeof(stack_address));
	}
	walker->in_run = false;
}

static __always_inline void script_discard_run(struct script_walker *walker)
{
	script_add_section(SECTION_SCRIPT_DISCARD, 0);
	walker->in_run = false;
}
