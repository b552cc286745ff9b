/*
 * One ELF file: its identity, segments, symbols and unwind rules. It knows no process.
 *
 * Every byte is untrusted. Tables are read when first needed, through a foreign_file, so any
 * query can find that the file is no longer to be had, which its read_scope then tells.
 *
 * Any thread may query it, and one at a time give it debug files. Names
 * have a lock of their own, so unwinding by CFI goes on while symbols load.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/io/foreign_file.h"
#include "base/threads/thread.h"
#include "binary/cfi/row.h"
#include "binary/source_frame.h"
#include "binary/split_finder.h"

struct binary;

/* Holds a reference to file. Returns -ENOEXEC if it is no ELF file, or -EIO if it is unreadable. */
int binary_open(struct foreign_file *file, struct binary **out);
/* The same for what may be a debug file, which then stands in for its binary, to give names. */
int binary_open_for_names(struct foreign_file *file, struct binary **out);
void binary_free(struct binary *binary);
DEFINE_AUTO(struct binary *, binary_free)

/* Never 0 and never used again, so that caches can outlive the binary. A debug file renews it. */
uint64_t binary_id(const struct binary *binary);

/* In hexadecimal, or NULL. */
const char *binary_build_id(const struct binary *binary);

/* False if no loaded segment holds the offset. */
bool binary_vaddr_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *elf_vaddr);

/* Where the symbol that it exports under that name is, or 0. A search: not for each sample. */
uint64_t binary_export_vaddr(struct binary *binary, const char *name);

/* A variable's bytes. Unless the file is stripped it need not be exported, but then this is slow.
 */
struct cursor binary_constant(struct binary *binary, const char *name, uint64_t least_bytes,
			      uint64_t most_bytes);

/* Up to max_len loaded bytes from elf_vaddr on: fewer at the edge of the segment. */
struct cursor binary_bytes_from(struct binary *binary, uint64_t elf_vaddr, size_t max_len);

/* Another thread holds this while it uses the names of its queries. It is recursive. */
pthread_mutex_t *binary_names_lock(struct binary *binary);

struct binary_function {
	uint64_t start_vaddr;
	const char *name; /* as the file has it, or NULL; good until the next query */
	bool is_go; /* so its dots, and those of what is inlined there, are part of the name */
	bool is_label; /* its symbol has no size, so it is only thought to reach that far */
};

/*
 * The function that holds elf_vaddr, by its symbol, else by its unwind entry. A neighbour's
 * name is never given. Where nothing tells its start, that is elf_vaddr itself.
 */
struct binary_function binary_function_at(struct binary *binary, uint64_t elf_vaddr);

/*
 * The unwind rules at elf_vaddr, from .eh_frame or else .debug_frame. Returns -ENOENT if neither
 * covers it, -EINVAL if they are malformed, and -EIO if the file is not to be had just now.
 */
int binary_cfi_at(struct binary *binary, uint64_t elf_vaddr, struct cfi_row *row);

/* Where the stretch of code without unwind rules begins that holds elf_vaddr; or 0. */
uint64_t binary_cfi_gap_at(struct binary *binary, uint64_t elf_vaddr);

/*
 * The inlined calls at elf_vaddr, innermost first, and last the function that holds them. Returns
 * their number, which is 0 where neither DWARF nor Go's table tells.
 */
size_t binary_source_at(struct binary *binary, uint64_t elf_vaddr,
			struct source_frame frames[SOURCE_MAX_FRAMES]);

/* The same from Go's table alone, and only if that has start lines, as it does from Go 1.20. */
size_t binary_go_source_at(struct binary *binary, uint64_t elf_vaddr,
			   struct source_frame frames[SOURCE_MAX_FRAMES]);

/* For unwinding. NULL unless it is a Go program. */
struct go_table *binary_go_table(struct binary *binary);

/* How to look for a separate file. Either string may be NULL; both are untrusted. */
struct debug_wish {
	const char *build_id; /* in hexadecimal */
	const char *link; /* what .gnu_debuglink or .gnu_debugaltlink names */
};

/*
 * Whether a separate file could add to it: first its debug file and then, if for_source, the one
 * which that shares with others. The strings are good until the next question.
 */
bool binary_wants_debug_file(struct binary *binary, bool for_source, struct debug_wish *wish);

/*
 * Holds a reference to file, and returns 0, if it proves to be the one that is wanted. -ESRCH if it
 * is not, and -EAGAIN if that cannot be told just now.
 */
int binary_offer_debug_file(struct binary *binary, struct foreign_file *file);

/* Split DWARF counts, once some of it has been read. */
bool binary_has_debug_file(const struct binary *binary);

/* Whether its DWARF may be split. Asked again after a debug file has come. */
bool binary_may_be_split(struct binary *binary);

/* Takes finder. Call it once, before any query. */
void binary_set_split_finder(struct binary *binary, struct split_finder *finder);

/* Up to max_len bytes of code from elf_vaddr on: fewer at the edge of the segment. */
struct cursor binary_code_from(struct binary *binary, uint64_t elf_vaddr, size_t max_len);

bool binary_is_code(const struct binary *binary, uint64_t elf_vaddr);

/* Where a process starts in this program or loader. It is 0 for a mere library. */
uint64_t binary_entry_vaddr(const struct binary *binary);

/* Whether a part of it, or of its debug files, has been skipped for being too large. */
bool binary_is_over_limits(const struct binary *binary);

/* Its tables, and what has been read of its file and its debug files. Not while it names. */
size_t binary_memory_bytes(const struct binary *binary);

enum trim {
	TRIM_LARGE_PARTS,
	TRIM_ALL_PARTS, /* of which else ever more would be held, as rare paths are sampled */
};

/* Lets go of what is seldom needed twice. No other thread may be using any binary. */
void binary_trim(struct binary *binary, enum trim trim);
