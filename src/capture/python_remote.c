#include "capture/python_remote.h"

#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "capture/python_decode.h"
#include "capture/python_key.h"

#define RECORD_BYTES (4 * PYTHON_RECORD_BYTES)
#define MAX_HINTS 16384
#define HINT_PAGE_BYTES 4096 /* a thread's id is less than this below its thread pointer */

struct hint_key {
	uint64_t interpreter, id_page;
};

struct python_remote {
	atomic_uint references;
	bool wants_lines;
	pthread_mutex_t lock;
	struct table files; /* under lock: struct python_file_key to struct python_known_file */
	struct table hints; /* under lock: struct hint_key to the address of a thread state */
};

struct remote_walk {
	struct python_remote *remote;
	const struct python_target *target;
	struct python_walker walker;
	struct python_known_file file; /* the one that was looked up last */
	__u64 hint;
	size_t frame_count, code_count, used;
	uint64_t record[(RECORD_BYTES + RECORD_SLACK_BYTES) / sizeof(uint64_t)];
};

/* The walk was written for BPF, where its state is global. */
static _Thread_local struct remote_walk *walk;
static _Thread_local struct {
	__u64 key_seed;
	bool python_lines;
} settings;

static bool find_file(struct python_remote *remote, struct python_file_key key,
		      struct python_known_file *out)
{
	LOCK_SCOPE(&remote->lock);
	const struct python_known_file *file = table_find(&remote->files, &key);

	if (file)
		*out = *file;
	return file != NULL;
}

static struct python_walker *python_walker(void)
{
	return &walk->walker;
}

static bool python_read(void *to, __u64 size, __u64 address)
{
	if (walk->target->read(walk->target->context, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

static const struct python_known_file *python_known_file(__u64 shape, __u64 variant)
{
	return find_file(walk->remote, (struct python_file_key){ shape, variant }, &walk->file)
		       ? &walk->file
		       : NULL;
}

static void *python_room(__u64 offset)
{
	offset += walk->used;
	return offset > RECORD_BYTES ? NULL : (char *)walk->record + offset;
}

static void python_add_section(enum section_type type, __u32 size)
{
	struct section *section = python_room(0);

	if (!section)
		return;
	*section = (struct section){ type, size };
	walk->used += sizeof(*section) + size;
	walk->frame_count += type == SECTION_PYTHON_FRAME;
	walk->code_count += type == SECTION_PYTHON_CODE;
}

/* The walk checks a hint before it believes it. */
static __u64 *python_hint(const struct python_walker *walker)
{
	struct hint_key key = { walker->interpreter, walker->thread_pointer / HINT_PAGE_BYTES };

	LOCK_SCOPE(&walk->remote->lock);
	const uint64_t *thread = table_find(&walk->remote->hints, &key);

	if (!thread) {
		key.id_page--;
		thread = table_find(&walk->remote->hints, &key);
	}
	walk->hint = thread ? *thread : 0;
	return &walk->hint;
}

/* A sweep brings all threads of a process, and each would go through the whole list. */
static void python_pass_thread(const struct python_walker *walker, __u64 thread)
{
	struct table *hints = &walk->remote->hints;
	uint64_t id;

	if (!python_read(&id, sizeof(id), thread + walker->abi.thread_id))
		return;

	const struct hint_key key = { walker->interpreter, id / HINT_PAGE_BYTES };
	LOCK_SCOPE(&walk->remote->lock);
	if (hints->count >= MAX_HINTS)
		table_done(hints);
	*(uint64_t *)table_insert(hints, &key, NULL) = thread;
}

#define VERIFIED_ONCE static __attribute__((unused))
#define PYTHON_HAS_OWN_HINTS
#define barrier_var(variable) ((void)(variable))
#define python_sent_codes python_remote_sent_codes /* stays empty */
#include "bpf/python_walk.h"

struct python_remote *python_remote_new(bool wants_lines)
{
	struct python_remote *remote = xzalloc(sizeof(*remote));

	remote->references = 1;
	remote->wants_lines = wants_lines;
	remote->files = TABLE_OF(struct python_file_key, struct python_known_file);
	remote->hints = TABLE_OF(struct hint_key, uint64_t);
	pthread_mutex_init(&remote->lock, NULL);
	return remote;
}

struct python_remote *python_remote_hold(struct python_remote *remote)
{
	remote->references++;
	return remote;
}

void python_remote_release(struct python_remote *remote)
{
	if (!remote || --remote->references)
		return;
	table_done(&remote->files);
	table_done(&remote->hints);
	pthread_mutex_destroy(&remote->lock);
	free(remote);
}

void python_remote_add_file(struct python_remote *remote, const struct python_file *file)
{
	struct python_file_key key = { 0 };
	struct python_known_file known;

	if (!python_key_make(file, &key.shape, &known))
		return;

	LOCK_SCOPE(&remote->lock);
	/* A file is told again whenever it is mapped. */
	if (remote->files.count >= PYTHON_MAX_FILES)
		table_done(&remote->files);
	for (; key.variant < PYTHON_VARIANTS; key.variant++) {
		bool is_new;
		struct python_known_file *slot = table_insert(&remote->files, &key, &is_new);

		if (is_new)
			memcpy(slot, &known, sizeof(known));
		if (memcmp(slot, &known, sizeof(known)) == 0)
			return;
	}
}

static uint64_t shape_of(struct python_program program)
{
	const struct python_extent extent = { program.start_code, program.end_code,
					      program.start_data, program.end_data };

	return python_program_shape(program.file_bytes, &extent);
}

bool python_remote_knows(struct python_remote *remote, struct python_program program)
{
	struct python_known_file file;

	return find_file(remote, (struct python_file_key){ shape_of(program), 0 }, &file);
}

static struct python_copy decode(const struct remote_walk *done, enum record_python_walk outcome)
{
	const struct sample_record head = { .python_walk = (__u8)outcome,
					    .python_minor_version =
						    (__u8)done->walker.abi.minor_version };
	size_t bytes = done->frame_count * sizeof(struct python_frame) +
		       done->code_count * sizeof(struct python_code) + done->used;
	struct python_frame *frames = xmalloc(bytes + 1);
	struct python_code *codes = (struct python_code *)(frames + done->frame_count);
	struct python_decoder decoder = python_decode_start(&head, frames, codes);
	struct cursor sections =
		cursor_over(memcpy(codes + done->code_count, done->record, done->used), done->used);

	while (sections.left) {
		struct section section;

		cursor_copy(&sections, &section, sizeof(section));
		if (sections.failed || !python_decode_section(&decoder, section.type,
							      cursor_take(&sections, section.size)))
			return (struct python_copy){ { .walk = PYTHON_WALK_FAILED },
						     frames,
						     bytes };
	}
	return (struct python_copy){ decoder.stack, frames, bytes };
}

struct python_copy python_remote_walk(struct python_remote *remote,
				      const struct python_target *target)
{
	walk = xmalloc(sizeof(*walk));
	memset(walk, 0, offsetof(struct remote_walk, record));
	walk->remote = remote;
	walk->target = target;
	walk->walker.thread_pointer = target->thread_pointer;
	walk->walker.is_only_thread = target->is_only_thread;
	walk->walker.sp = target->sp;
	walk->walker.stack_bytes = target->stack_bytes;
	settings.python_lines = remote->wants_lines;
	settings.key_seed = hash_bytes("", 0); /* the sampler's, so that a code has one key */

	struct python_copy copy = decode(walk, python_walk(&walk->walker, shape_of(target->program),
							   target->program.start_code));

	free(TAKE(walk));
	return copy;
}
