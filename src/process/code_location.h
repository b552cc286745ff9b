/* What an address in a process held at the time of a sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum code_kind {
	CODE_UNMAPPED, /* no executable mapping is known there */
	CODE_ANONYMOUS, /* executable memory without an ELF file, as a JIT makes */
	CODE_FILE_GONE, /* a file that could not be read */
	CODE_BINARY, /* an ELF file, or the vDSO */
};

/* The pointers are good until the process table takes its next event. */
struct code_location {
	enum code_kind kind;
	struct binary *binary; /* CODE_BINARY */
	uint64_t elf_vaddr; /* CODE_BINARY */
	uint64_t file_offset; /* CODE_BINARY and CODE_FILE_GONE */
	const char *path; /* the same two: as the process sees it, or "[vdso]"; untrusted */
	uint32_t path_hash; /* so that caches can tell the paths of one file apart */
	bool may_change; /* CODE_BINARY: it is a copy, which may have been written to since */
	uint64_t mapping_start, mapping_end; /* all but CODE_UNMAPPED */
	uint64_t mapping_file_offset; /* CODE_BINARY and CODE_FILE_GONE */
};

/* All that unwinding needs of a process, so that tests can stand in for one. */
struct code_map {
	struct code_location (*locate)(void *context, uint64_t address);
	void *context;
	struct code_pages *pages; /* of its generated code, or NULL */
	uint64_t time_ns; /* of the sample, which they have to be later than */
	/* Whether a mapping has come there within those times. It may wait to know. May be NULL. */
	bool (*was_remapped)(void *context, uint64_t address, uint64_t from_ns, uint64_t until_ns);
};
