/* A made-up interpreter in memory of our own, for Perl's walk to read as that of a process. */
#pragma once

#include <string.h>

#include "runtime/perl/perl.h"
#include "runtime/perl/versions.h"
#include "runtime/script/script.h"

#define FAKE_START 0x10000000ULL
#define FAKE_BYTES (8 * KIB)
#define FAKE_STACK 0x7f0000000000ULL
#define FAKE_CONTEXTS 8ULL
#define FAKE_RETURN_OP FAKE_START

struct fake_perl {
	uint8_t bytes[FAKE_BYTES]; /* the interpreter is at the start */
	size_t used;
	struct perl_layout layout;
	uint64_t stack, contexts, statement;
	int32_t context_count, top_call;
};

static inline void fake_put(struct fake_perl *perl, uint64_t address, uint64_t value, size_t size)
{
	memcpy(perl->bytes + (address - FAKE_START), &value, size);
}

static inline uint64_t fake_alloc(struct fake_perl *perl, size_t size)
{
	perl->used += roundup(size, 8);
	return FAKE_START + perl->used - roundup(size, 8);
}

static inline uint64_t fake_text(struct fake_perl *perl, const char *text)
{
	uint64_t address = fake_alloc(perl, strlen(text) + 1);

	memcpy(perl->bytes + (address - FAKE_START), text, strlen(text) + 1);
	return address;
}

static inline uint64_t fake_name(struct fake_perl *perl, const char *text)
{
	uint64_t name = fake_alloc(perl, PERL_NAME_TEXT);

	fake_put(perl, name + PERL_NAME_LENGTH, strlen(text), 4);
	fake_text(perl, text);
	return name;
}

static inline uint64_t fake_value(struct fake_perl *perl, uint32_t flags, uint64_t body,
				  uint64_t data)
{
	uint64_t value = fake_alloc(perl, PERL_SV_DATA + 8);

	fake_put(perl, value + PERL_SV_BODY, body, 8);
	fake_put(perl, value + PERL_SV_FLAGS, flags, 4);
	fake_put(perl, value + PERL_SV_DATA, data, 8);
	return value;
}

/* Its extra part is where any version looks for it: just past one bucket, in the body. */
static inline uint64_t fake_glob(struct fake_perl *perl, const char *package, const char *name)
{
	uint64_t hash = fake_alloc(perl, 64), glob = fake_alloc(perl, 48);

	fake_put(perl, hash + 32 + PERL_AUX_NAME, fake_name(perl, package), 8);
	fake_put(perl, glob + PERL_GLOB_NAME, fake_name(perl, name), 8);
	fake_put(perl, glob + PERL_GLOB_STASH,
		 fake_value(perl, PERL_TYPE_HASH | PERL_HASH_HAS_AUX, hash, hash + 24), 8);
	return fake_value(perl, PERL_TYPE_GLOB, glob, 0);
}

/* Makes a new statement the current one. */
static inline void fake_run(struct fake_perl *perl, const char *file, uint32_t line)
{
	uint64_t statement = fake_alloc(perl, 56);
	AUTO(free) char *glob_name = xasprintf("_<%s", file);

	fake_put(perl, statement + PERL_OP_TYPE, perl->layout.statement_op, 2);
	fake_put(perl, statement + PERL_STATEMENT_LINE, line, 4);
	fake_put(perl, statement + PERL_STATEMENT_FILE,
		 perl->layout.thread_key_vaddr ? fake_text(perl, file)
					       : fake_glob(perl, "main", glob_name),
		 8);
	fake_put(perl, FAKE_START + perl->layout.statement, statement, 8);
	perl->statement = statement;
}

static inline uint64_t fake_push(struct fake_perl *perl, uint64_t head)
{
	uint64_t context = perl->contexts + (uint64_t)perl->context_count * PERL_CONTEXT_BYTES;

	fake_put(perl, context, head, 8);
	fake_put(perl, context + PERL_CONTEXT_STATEMENT, perl->statement, 8);
	fake_put(perl, context + PERL_CONTEXT_RETURN_OP, FAKE_RETURN_OP, 8);
	fake_put(perl, perl->stack + PERL_STACK_TOP, (uint64_t)perl->context_count++, 4);
	return context;
}

/* Makes a call of the innermost context. */
static inline void fake_link(struct fake_perl *perl, uint64_t context)
{
	fake_put(perl, context + PERL_CONTEXT_OUTER_CALL, (uint64_t)perl->top_call, 4);
	perl->top_call = perl->context_count - 1;
	fake_put(perl, perl->stack + PERL_STACK_TOP_CALL, (uint64_t)perl->top_call, 4);
}

static inline uint64_t fake_sub(struct fake_perl *perl, const char *name, const char *file,
				uint32_t flags)
{
	uint64_t body = fake_alloc(perl, 96);

	fake_put(perl, body + PERL_CV_START, perl->statement, 8);
	fake_put(perl, body + PERL_CV_GLOB, fake_glob(perl, "Cart", name), 8);
	fake_put(perl, body + PERL_CV_FILE, fake_text(perl, file), 8);
	fake_put(perl, body + PERL_CV_FLAGS, flags, 4);
	return fake_value(perl, PERL_TYPE_CODE, body, 0);
}

static inline uint64_t fake_call(struct fake_perl *perl, uint64_t sub)
{
	uint64_t context = fake_push(perl, PERL_CONTEXT_SUB);

	fake_put(perl, context + PERL_CONTEXT_CV, sub, 8);
	fake_link(perl, context);
	return context;
}

/* The main program is at line 1 of shop.pl. */
static inline void fake_start(struct fake_perl *perl, unsigned int version, bool has_threads)
{
	*perl = (struct fake_perl){ .used = 256, *perl_layout_of(version), .top_call = -1 };
	if (has_threads) {
		perl->layout.thread_key_vaddr = 8;
		perl->layout.first_interpreter_vaddr = 16;
		fake_put(perl, FAKE_START + 16, FAKE_START, 8);
	}
	perl->stack = fake_alloc(perl, 48);
	perl->contexts = fake_alloc(perl, FAKE_CONTEXTS * PERL_CONTEXT_BYTES);
	fake_put(perl, FAKE_START + perl->layout.stack, perl->stack, 8);
	fake_put(perl, perl->stack + PERL_STACK_VALUES,
		 fake_value(perl, PERL_TYPE_ARRAY, FAKE_START, 0), 8);
	fake_put(perl, perl->stack + PERL_STACK_CONTEXTS, perl->contexts, 8);
	fake_put(perl, perl->stack + PERL_STACK_TOP_CALL, UINT32_MAX, 4);
	fake_push(perl, PERL_CONTEXT_BLOCK);
	fake_run(perl, "shop.pl", 1);
}

static inline bool fake_read(void *context, uint64_t address, void *out, size_t size)
{
	const struct fake_perl *perl = context;
	uint64_t offset = address - FAKE_START;

	memset(out, 0, size);
	if (offset > FAKE_BYTES || size > FAKE_BYTES - offset)
		return address / (8 * KIB) == FAKE_STACK / (8 * KIB);
	memcpy(out, perl->bytes + offset, size);
	return true;
}

static inline bool fake_find_file(void *perl, const struct script_file_key *key,
				  struct script_file *out)
{
	*out = (struct script_file){ .sampler = 1 };
	memcpy(&out->layout, &((struct fake_perl *)perl)->layout, sizeof(struct perl_layout));
	return key->variant == 0;
}

/* To release. */
static inline struct event *fake_walk(struct fake_perl *perl, bool wants_lines)
{
	const struct sample sample = {
		.tid = 1,
		.abi = ABI_X86_64,
		.registers = { [7] = FAKE_STACK },
		.sleeper = { .start_code = FAKE_START, .thread_pointer = FAKE_STACK + 4 * KIB },
	};

	return outside_copy(&(struct outside_thread){
		1, &sample, .stack_bytes = 8, .wants_lines = wants_lines, fake_read, fake_find_file,
		perl, .walkers = { { perl_runtime.script->walk_outside, 1 } } });
}
