/*
 * What the samplers have told of code, for all processes and runtimes. They tell of each only once,
 * so they are asked to forget those that are missing here. It belongs to one thread. While
 * that waits, several others may call script_codes_find().
 */
#pragma once

#include "runtime/script/script.h"

struct script_codes;

struct script_codes *script_codes_new(struct event_source source, size_t max_bytes);
void script_codes_free(struct script_codes *codes);

void script_codes_learn(struct script_codes *codes, const struct script_runtime *runtime,
			const struct script_stack *stack);
struct script_source script_codes_find(struct script_codes *codes,
				       const struct script_frame *frame);

/* Until this is called, each missing code is asked for only once. */
void script_codes_begin_batch(struct script_codes *codes);

/* Frees at least that many bytes, of codes not used of late, or all. Returns whether it had any. */
bool script_codes_evict(struct script_codes *codes, size_t bytes);
