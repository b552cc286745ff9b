/*
 * Copies of the pages of one program's generated code that unwinding has needed. They outlive the
 * code and the program, so that its last samples can still be unwound.
 *
 * A copy is taken after the sample, so it is no proof of what ran: what is made of it must be
 * checked. It belongs to the thread that walks the process.
 */
#pragma once

#include "base/cursor.h"
#include "proc/remote_memory.h"

#define CODE_PAGES_MAX_READ_BYTES 16

struct code_pages;

/* It opens the memory when it first needs it. */
struct code_pages *code_pages_new(pid_t pid, int (*open)(pid_t pid, struct remote_memory **out));
void code_pages_free(struct code_pages *pages);

/* Lets go of the copies and the memory. Returns the bytes that this has freed. */
size_t code_pages_evict(struct code_pages *pages);

/* Never 0, and never used again once a copy has changed or gone, so that caches can go by it. */
uint64_t code_pages_version(const struct code_pages *pages);

struct code_history {
	uint64_t copied_ns; /* no copy is later */
	uint64_t settled_ns; /* no change that was found puts a later sample in doubt */
};

struct code_history code_pages_history(const struct code_pages *pages);

/* Renews the copies, unless that was done after time_ns. What can no longer be read stays. */
void code_pages_refresh(struct code_pages *pages, uint64_t time_ns);

/*
 * Up to max_len bytes, good until the next call. A page that it lacks costs one of *reads_left.
 * It fails the read scope where a later try may do better.
 */
struct cursor code_pages_read(struct code_pages *pages, uint64_t address, size_t max_len,
			      unsigned int *reads_left);

/* For code that ran with other bytes than its copy has. */
void code_pages_note_rewrite(struct code_pages *pages, uint64_t address);

/*
 * Whether those bytes were copied by that time, and have been the same in each copy since. For some
 * seconds after a rewrite was noticed, that is said of nothing in its page.
 */
bool code_pages_predate(const struct code_pages *pages, uint64_t address, size_t len,
			uint64_t time_ns);

/* After a walk. Only so many programs keep their memory open from one to the next. */
void code_pages_rest(struct code_pages *pages);
