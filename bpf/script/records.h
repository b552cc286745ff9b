/* What the walks of script frames and the loader exchange. Both sides compile this. */
#pragma once

#include <linux/types.h>

#include "bpf/golden_ratio.h"

#define SCRIPT_MAX_FILES 1024
#define SCRIPT_VARIANTS 4
#define SCRIPT_MAX_FRAMES 1024
#define SCRIPT_MAX_NAME_BYTES 256
#define SCRIPT_MAX_FILE_BYTES 512
#define SCRIPT_MAX_LINES_BYTES 4096
/* Added to a record for 512 frames and some names. More fit unless the stack's copy is full. */
#define SCRIPT_RECORD_BYTES (32 * 1024UL)

/* These sets have one slot for a key. A collision only costs the work that the set would save. */
#define SCRIPT_SENT_SLOTS 8192
#define SCRIPT_HINT_SLOTS 2048
#define SCRIPT_RECENT_SLOTS 256
/* An executable's shape and the size of its code give the same slot. */
#define SCRIPT_SIEVE_SLOTS 2048

#define SCRIPT_HEAD_BYTES 192
#define SCRIPT_WINDOW_BYTES 2048
#define SCRIPT_MAX_NEW_CODES 128
#define SCRIPT_LAYOUT_WORDS 20
#define SCRIPT_STATE_WORDS 20

/* For what the entries use, since they may call no function. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Start with a hash of 0: two plain numbers would cancel out. */
ALWAYS_INLINE __u64 script_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 32;
}

/* What the kernel keeps of an executable's segments, in mm_struct. */
struct program_extent {
	__u64 start_code, end_code, start_data, end_data;
};

ALWAYS_INLINE __u64 program_shape(__u64 file_size, const struct program_extent *extent)
{
	__u64 shape = script_mix(0, file_size), code_bytes = extent->end_code - extent->start_code;

	shape = script_mix(shape, code_bytes);
	shape = script_mix(shape, extent->start_data - extent->start_code);
	shape = script_mix(shape, extent->end_data - extent->start_code) | 1ULL << 63;
	return shape - shape % SCRIPT_SIEVE_SLOTS + code_bytes % SCRIPT_SIEVE_SLOTS;
}

struct script_file_key {
	__u64 shape; /* of a library, the vaddr of its dynamic section */
	__u64 variant; /* counts the different files of one shape */
};

/* The offsets of one build of an interpreter, in a struct of its runtime's own. */
struct script_layout {
	__u64 words[SCRIPT_LAYOUT_WORDS];
};

enum script_tls_kind {
	SCRIPT_TLS_FIXED, /* at the offset from the thread pointer, as in an executable */
	/* The loader has put into the slot: */
	SCRIPT_TLS_OFFSET, /* a variable's distance from the thread pointer */
	SCRIPT_TLS_MODULE, /* the file's index in each thread's vector of blocks */
	SCRIPT_TLS_DESCRIPTOR, /* a function, and then one of those two */
};

/* Where a file's block of thread-local variables is. See bpf/script/tls.h. */
struct script_tls {
	__u64 slot_vaddr;
	__s64 offset; /* from that variable to the block's start */
	__u32 bytes;
	__u16 kind;
	__u16 is_musl;
};

/* Those that an interpreter may keep its state in. last_saved is r15, or x28. */
struct script_registers {
	__u64 sp, fp, last_saved;
	__u64 pc;
	__u64 link, x20; /* only on arm64 */
};

struct script_file {
	__u64 sampler; /* its runtime's, from 1 */
	__u64 code_vaddr; /* of an executable: its start_code, less the bias */
	__u64 debug_vaddr; /* of a host's pointer to r_debug; 0 if the interpreter is in the file */
	struct script_layout layout;
};

enum record_script_walk {
	RECORD_SCRIPT_NONE,
	RECORD_SCRIPT_WHOLE,
	RECORD_SCRIPT_CUT,
	RECORD_SCRIPT_FAILED,
};

struct script_frame_record {
	__u64 code_key;
	__s32 position;
	__u32 detail; /* the runtime's own */
};

struct script_part_record {
	__u16 size;
	__u8 char_bytes, cut;
};

enum record_script_part {
	RECORD_PART_NAME,
	RECORD_PART_FILE,
	RECORD_PART_OWNER,
	RECORD_PART_LINES,
	RECORD_PART_COUNT
};

/* The parts follow it in that order, each padded to a multiple of 8. */
struct script_code_record {
	__u64 key; /* the runtime's own, or the hash of all the rest */
	__s32 first_line;
	__u8 sampler;
	__u8 traits; /* the runtime's own */
	__u16 version;
	struct script_part_record parts[RECORD_PART_COUNT];
};

/* A copy of an aligned block of a stack. */
struct script_window {
	__u64 start; /* 0 without one */
	__u64 words[SCRIPT_WINDOW_BYTES / 8];
};

/* The state of one walk. */
struct script_walker {
	/* A runtime lays a struct of its own over these two. */
	struct script_layout layout;
	__u64 state[SCRIPT_STATE_WORDS];

	__u64 thread_pointer, is_only_thread;
	struct script_registers registers;
	__u64 program; /* a hash of the process and its number of execs */
	__u64 stack_bytes; /* from sp to the top of the stack, or 0 if that is not known */

	__u64 link; /* where the search of the loader's list is */
	__u64 sampler, version, is_found;
	__u64 depth, outcome;
	__u64 in_run; /* frames have been added since the last entry */

	/* The start of the object in hand. */
	__u64 object, head_bytes, head[SCRIPT_HEAD_BYTES / 8];
	struct script_window windows[2];

	struct script_code_record code;
	__u64 code_bytes, hashed_bytes, described_bytes;
	__u64 new_codes[SCRIPT_MAX_NEW_CODES], new_code_count;

	/* While a thread stands still, none of its frames' code can be freed. */
	__u64 serial;
	struct script_recent {
		__u64 serial, address, value;
	} recent[SCRIPT_RECENT_SLOTS];
};
