/*
 * What a Go program's file tells of its heap profiler. A stripped file names no variable, so they
 * are taken from the code of the runtime's functions that use them. The file is untrusted.
 * A program belongs to one thread at a time.
 */
#pragma once

#include "binary/elf_image.h"
#include "proc/remote_memory.h"

#define GO_MAX_VARIABLES 16

/* Addresses of variables. */
struct go_variables {
	uint64_t items[GO_MAX_VARIABLES];
	size_t count;
};

struct go_profiler {
	uint64_t rate_address; /* of runtime.MemProfileRate */
	struct go_variables heads; /* one of them is runtime.mbuckets, which its contents show */
};

struct go_program;

bool go_program_is(struct foreign_file *file);

/*
 * The file's code at file_offset is mapped at address. Returns -ENOEXEC unless it is Go's, and
 * -ENOTSUP if the variables cannot be found in it.
 */
int go_program_open(struct foreign_file *file, uint64_t address, uint64_t file_offset,
		    struct go_program **out);
void go_program_free(struct go_program *program);
DEFINE_AUTO(struct go_program *, go_program_free)

const struct go_profiler *go_program_profiler(const struct go_program *program);

/* False if the process has gone on to another program. */
bool go_program_is_in(const struct go_program *program, struct remote_memory *memory);

/*
 * Go records an address for each inlined call, which we would expand a second time. Removes those,
 * and returns how many are left.
 */
size_t go_program_drop_inlined(struct go_program *program, uint64_t *return_addresses,
			       size_t count);

/* Whether a goroutine's stack ends there. */
bool go_program_is_outermost(struct go_program *program, uint64_t return_address);
