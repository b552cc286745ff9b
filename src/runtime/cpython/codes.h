/*
 * What BPF has told of Python's code objects, for all processes. It tells of each only once, so it
 * is asked to forget those that are missing here. It belongs to one thread.
 */
#pragma once

#include "event/python_stack.h"

/* Has a code described again by the next sample that is in it. */
struct python_forgetter {
	void (*forget)(void *context, uint64_t code_key); /* may be NULL */
	void *context;
};

/* The strings are good until the cache next learns or evicts. */
struct python_place {
	const char *name; /* NULL if the code is not known */
	const char *file; /* or NULL */
	uint32_t line; /* or 0 */
	bool is_shim; /* the interpreter's own, which no traceback shows */
};

struct python_codes;

struct python_codes *python_codes_new(struct python_forgetter forgetter, size_t max_bytes);
void python_codes_free(struct python_codes *codes);

void python_codes_learn(struct python_codes *codes, const struct python_stack *stack);
struct python_place python_codes_find(struct python_codes *codes, const struct python_frame *frame);

/* Until this is called, each missing code is asked for only once. */
void python_codes_begin_batch(struct python_codes *codes);

/* Frees about that many bytes, of codes that were used longest ago. Returns whether it had any. */
bool python_codes_evict(struct python_codes *codes, size_t bytes);
