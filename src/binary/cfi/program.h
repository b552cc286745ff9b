/* Runs an FDE's untrusted instructions, for a bounded time, to get the rules at one address. */
#pragma once

#include "binary/cfi/entry.h"
#include "binary/cfi/row.h"

/* Returns -EINVAL if the instructions up to elf_vaddr are malformed, or too many. */
int cfi_program_run(const struct fde *fde, uint64_t elf_vaddr, struct cfi_row *row);
