/*
 * What a runtime's walk adds its frames with. See bpf/environment.h for where it runs.
 *
 * A frame has the key of its code, and a code is described once. The key is a hash of the
 * description, made anew at each sample: addresses say nothing, since a program that compiles and
 * drops functions reuses those of the code, the name and the file alike. A runtime that has a
 * cheaper way to tell codes apart for certain gives its own key to script_know_code().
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

	if (!builder)
		return NULL;
	barrier_var(builder); /* or clang adds before it tests, which the verifier refuses */
	return &builder->script;
}

/* Lays struct NAME_walker over it, with a struct NAME_layout and those members as its state. */
#define SCRIPT_WALKER(name, layout_member, ...)                                          \
	struct name##_walker {                                                           \
		union {                                                                  \
			struct script_walker script;                                     \
			struct {                                                         \
				union {                                                  \
					struct name##_##layout_member layout_member;     \
					struct script_layout any_layout;                 \
				};                                                       \
				struct __VA_ARGS__;                                      \
				__u64 end_of_state;                                      \
			};                                                               \
		};                                                                       \
	};                                                                               \
	static __always_inline struct name##_walker *name##_walker(void)                 \
	{                                                                                \
		return (struct name##_walker *)script_walker();                          \
	}                                                                                \
	_Static_assert(__builtin_offsetof(struct name##_walker, end_of_state) <=         \
			       __builtin_offsetof(struct script_walker, thread_pointer), \
		       "it fits")

/* While the thread is sought: no native frame lies there, so the stack's copy may leave it out. */
static __always_inline void script_skip_in_stack(__u64 start, __u64 end)
{
	struct record_builder *builder = own_builder();

	if (builder) {
		builder->skipped_start = start;
		builder->skipped_bytes = (end - start) & ~7ULL;
	}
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

/* For a few words of a stack, whose neighbours will be wanted next. size is a constant. */
static __always_inline bool script_read_near(struct script_window *window, void *to, __u64 size,
					     __u64 address)
{
	__u64 offset = address % SCRIPT_WINDOW_BYTES & ~7ULL, start = address - offset;

	if (start % 8 || !start || offset > SCRIPT_WINDOW_BYTES - size)
		return read_user(to, size, address);
	if (start != window->start) {
		window->start = read_user(window->words, SCRIPT_WINDOW_BYTES, start) ? start : 0;
		if (!window->start)
			return read_user(to, size, address);
	}
	barrier_var(offset);
	if (offset > SCRIPT_WINDOW_BYTES - size)
		return false;
	barrier_var(offset);
	for (__u64 i = 0; i < size / 8; i++)
		((__u64 *)to)[i] = ((const __u64 *)((const char *)window->words + offset))[i];
	return true;
}

/* Starts a description, which lies past the end of the record until it proves to be new. */
static __always_inline void script_begin_code(struct script_walker *walker, __s32 first_line)
{
	walker->code = (struct script_code_record){ .first_line = first_line,
						    .sampler = (__u8)walker->sampler,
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
static __always_inline bool script_add_part(struct script_walker *walker, __u64 index,
					    __u64 address, __u64 size, __u64 char_bytes)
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

/* The same, for a name, file or owner that is kept as bytes. */
static __always_inline bool script_add_text(__u64 part, __u64 address, __u64 size)
{
	struct script_walker *walker = script_walker();

	barrier_var(part);
	return walker && part < RECORD_PART_LINES &&
	       script_add_part(walker, part, address, size, 1);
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

static __always_inline struct script_recent *script_recent(struct script_walker *walker,
							   __u64 address)
{
	return &walker->recent[script_mix(0, address) % SCRIPT_RECENT_SLOTS];
}

/* Keeps what has been worked out for the object at that address, for this walk at most. */
static __always_inline void script_remember(struct script_walker *walker, __u64 address,
					    __u64 value)
{
	*script_recent(walker, address) = (struct script_recent){ walker->serial, address, value };
}

/* 0 if it has not been kept. */
static __always_inline __u64 script_recall(struct script_walker *walker, __u64 address)
{
	const struct script_recent *recent = script_recent(walker, address);

	return recent->serial == walker->serial && recent->address == address ? recent->value : 0;
}

/* Sets walker->code.key, if this walk has met the code at that address before. */
static __always_inline bool script_recall_code(struct script_walker *walker, __u64 address)
{
	walker->code.key = script_recall(walker, address);
	return walker->code.key;
}

/* Sets walker->code.key from that hash. Returns whether its description has been sent. */
static __always_inline bool script_know_code(struct script_walker *walker, __u64 address,
					     __u64 hash)
{
	walker->code.key = hash | 1ULL << 63;
	if (*script_sent_slot(walker->code.key) != walker->code.key)
		return false;
	script_remember(walker, address, walker->code.key);
	return true;
}

/* Ends the description, and sets walker->code.key: to key, or if that is 0, to the hash. */
static __always_inline void script_end_code(struct script_walker *walker, __u64 address, __u64 key)
{
	struct section *section = script_room(0);
	if (!section)
		return;

	struct script_code_record *record = (void *)(section + 1);
	*record = walker->code;
	walker->code.key = key ?: settings.key_seed;
	walker->hashed_bytes = sizeof(*section);
	for (__u64 i = 0; !key && i < SCRIPT_HASH_CALLS && script_hash_words(); i++)
		;
	walker->code.key |= 1ULL << 63;
	record->key = walker->code.key;
	script_describe_if_new(walker);
	script_remember(walker, address, walker->code.key);
}

/* Ask before a frame's code is described. If there is no room, the walk is cut. */
static __always_inline bool script_has_room(struct script_walker *walker)
{
	if (walker->depth < SCRIPT_MAX_FRAMES && script_room(SCRIPT_MAX_CODE_BYTES))
		return true;
	walker->outcome = RECORD_SCRIPT_CUT;
	return false;
}

static __always_inline void script_add_record(struct script_walker *walker,
					      struct script_frame_record frame)
{
	struct section *section = script_room(0);
	if (!section)
		return;

	*(struct script_frame_record *)(section + 1) = frame;
	script_add_section(SECTION_SCRIPT_FRAME, sizeof(frame));
	walker->depth++;
	walker->in_run = true;
}

/* Of walker->code.key, which is 0 if the code could not be read. */
static __always_inline void script_add_frame(struct script_walker *walker, __s32 position)
{
	script_add_record(walker, (struct script_frame_record){ walker->code.key, position, 0 });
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

/* Frames that are left over have no call of the loop, as C functions at a thread's start. */
static __always_inline void script_end_frames(struct script_walker *walker, bool has_more)
{
	if (walker->outcome != RECORD_SCRIPT_WHOLE)
		return;
	if (has_more)
		walker->outcome = RECORD_SCRIPT_CUT;
	else if (walker->in_run)
		script_discard_run(walker);
}
