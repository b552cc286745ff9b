/*
 * One running CoreCLR, and the reads that its code's names rest on.
 *
 * Most code stays until the process ends. But dynamic methods and collectible assemblies are freed,
 * and others take their very addresses, with no number to tell them apart. So all that leads from
 * a function to its name is noted while it is read: that is its proof, which can be checked later.
 * All of it is untrusted. It belongs to one thread at a time.
 */
#pragma once

#include "base/table.h"
#include "runtime/dotnet/layout.h"
#include "runtime/live/cache.h"

#define DOTNET_MAX_PROOF_ENTRIES 24

struct dotnet_proof {
	struct live_entry entries[DOTNET_MAX_PROOF_ENTRIES];
	size_t count;
	bool is_cut; /* there was more than fits */
};

struct dotnet_vm {
	struct dotnet_layout layout;
	struct live_reader reader;
	struct live_cache cache;
	struct dotnet_proof proof; /* of the function that is being read */
	struct table metadata; /* of the modules that are never freed, by their addresses */
};

void dotnet_proof_begin(struct dotnet_vm *vm);

/* As the reader's, and they add to the proof. */
uint64_t dotnet_read(struct dotnet_vm *vm, uint64_t address, size_t size);
void dotnet_read_bytes(struct dotnet_vm *vm, uint64_t address, void *out, size_t len);

static inline uint64_t dotnet_read_word(struct dotnet_vm *vm, uint64_t address)
{
	return dotnet_read(vm, address, sizeof(uint64_t));
}

/* One that does not fit in size, which is at least 4, ends in "...". */
void dotnet_read_string(struct dotnet_vm *vm, uint64_t address, char *out, size_t size);
