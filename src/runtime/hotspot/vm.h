/*
 * A live HotSpot JVM, read from outside by the tables that it keeps for debuggers.
 *
 * All of it is untrusted and may be changing. What has been read is cached, and outlives the JVM.
 * Lookups answer from the cache without asking the JVM, so a sample goes like this:
 *
 *	hotspot_vm_begin(vm, sample_time_ns);
 *	walk();
 *	if (!hotspot_vm_confirm(vm))
 *		walk again, and confirm again;
 *
 * Pointers that lookups return are good until the next begin, evict or failed confirm.
 * A VM belongs to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"

struct binary;
struct hotspot_variables;
struct hotspot_vm;
struct remote_memory;

/*
 * load_bias is what turns libjvm.so's ELF addresses into the process's. libjvm is not kept,
 * and variables may be NULL.
 * Returns -EAGAIN if the JVM is still starting, -ENOTSUP if it is none that we know, -ESRCH if it
 * has gone, or another -errno if it cannot be read.
 */
int hotspot_vm_open(pid_t pid, struct binary *libjvm, uint64_t load_bias,
		    const struct hotspot_variables *variables, struct hotspot_vm **out);

/* Gives the address in the process of one of libjvm.so's exported variables, or 0. */
struct hotspot_exports {
	uint64_t (*find)(void *context, const char *name);
	void *context;
	uint64_t marking_epoch, sweeps, stub_list; /* addresses of what is not exported, or 0 */
};

/* The same over any memory, which it frees in the end, or at once if it fails. */
int hotspot_vm_open_memory(struct remote_memory *memory, struct hotspot_exports exports,
			   struct hotspot_vm **out);

void hotspot_vm_free(struct hotspot_vm *vm);
DEFINE_AUTO(struct hotspot_vm *, hotspot_vm_free)

/* What a walker needs. */
struct hotspot_facts {
	int major; /* 8, 11, 17... */
	char version[64]; /* "17.0.9+9-Debian-1", in printable ASCII */
	uint64_t opened_ns; /* nothing is known of what the JVM did before this time */
	uint64_t code_low, code_high; /* all generated code lies within */
	uint64_t interpreter_low, interpreter_high;
	uint64_t call_stub_return; /* the return address of a Java method that the VM called */
};

const struct hotspot_facts *hotspot_vm_facts(const struct hotspot_vm *vm);

/* Starts the lookups for a sample taken at that time, by the monotonic clock. */
void hotspot_vm_begin(struct hotspot_vm *vm, uint64_t sample_time_ns);

/*
 * Asks the JVM, in one read at most, whether the cached answers given since begin still hold.
 * False if not: the stale ones are forgotten, and all results since begin must be dropped.
 */
bool hotspot_vm_confirm(struct hotspot_vm *vm);

/*
 * Between samples: confirms in one read the code that many are about to need, which saves each a
 * read of its own. The samples must have been taken already.
 */
void hotspot_vm_check_foreseen(struct hotspot_vm *vm);

/* Whether a read has found the JVM gone. Lookups still answer from the cache. */
bool hotspot_vm_has_ended(const struct hotspot_vm *vm);

size_t hotspot_vm_memory_bytes(const struct hotspot_vm *vm);

/* Empties the caches, unless the JVM has ended. Returns about how many bytes that freed. */
size_t hotspot_vm_evict(struct hotspot_vm *vm);

/*
 * To be called every few minutes. Nothing tells which entries are of code that is gone, so it
 * empties caches that have grown to twice what one such spell put into them.
 */
void hotspot_vm_expire(struct hotspot_vm *vm);

/* Whether it has of late freed classes or code, or may have. */
bool hotspot_vm_is_unloading(const struct hotspot_vm *vm);

/* Saves memory where no lines are wanted: compiled code gives no bytecode indexes. */
void hotspot_vm_omit_positions(struct hotspot_vm *vm);
