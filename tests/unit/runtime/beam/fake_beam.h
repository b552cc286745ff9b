/* The memory of a made-up OTP 28 that runs one Erlang process, and a walk of it. x86-64 only. */
#pragma once

#include "runtime/beam/beam.h"
#include "runtime/beam/layout.h"
#include "runtime/script/script.h"

#define FAKE_BASE 0x100000ULL
#define FAKE_BYTES 0xa000

enum fake_address {
	VARIABLES = FAKE_BASE,
	SCHEDULER = FAKE_BASE + 0x100,
	PROCESS = FAKE_BASE + 0x200,
	RANGES = FAKE_BASE + 0x300,
	ATOMS = FAKE_BASE + 0x400,
	FILE_NAME = FAKE_BASE + 0x700,
	EXIT_PC = FAKE_BASE + 0x7f0,
	MODULE = FAKE_BASE + 0x800,
	LINES = MODULE + 0xc0,
	FUNCTIONS = MODULE + 0x200, /* a, b and c */
	FUNCTION_BYTES = 0x100,
	MODULE_END = FUNCTIONS + 3 * FUNCTION_BYTES,
	HEAP = FAKE_BASE + 0x1000,
	HEAP_END = HEAP + 0x200,
	REGISTERS = FAKE_BASE + 0x2000,
	THREAD = FAKE_BASE + 0x7000,
};

struct fake_beam {
	uint64_t words[FAKE_BYTES / 8];
	struct sample sample;
};

static inline uint64_t *fake_word(struct fake_beam *beam, uint64_t address)
{
	return &beam->words[(address - FAKE_BASE) / 8];
}

#define FAKE_PUT(beam, address, ...)                                  \
	memcpy(fake_word(beam, address), (uint64_t[]){ __VA_ARGS__ }, \
	       sizeof((uint64_t[]){ __VA_ARGS__ }))

/* A return address in the function of that name. Its line is 10, 11 or 12. */
static inline uint64_t fake_pc(char function)
{
	return FUNCTIONS + (uint64_t)(function - 'a') * FUNCTION_BYTES + 0x40;
}

static inline void fake_put_module(struct fake_beam *beam)
{
	FAKE_PUT(beam, VARIABLES, 1, ATOMS, 0, 0, 0, 0, RANGES, 1);
	FAKE_PUT(beam, RANGES, MODULE, MODULE_END);
	FAKE_PUT(beam, ATOMS, ATOMS + 8);
	for (uint64_t i = 0; i < 4; i++) {
		uint64_t atom = ATOMS + 0x40 + 0x40 * i;

		FAKE_PUT(beam, ATOMS + 8 + 8 * i, atom);
		FAKE_PUT(beam, atom + BEAM_ATOM_LENGTH, 1, atom + 42, 0, 8, "abcm"[i]);
		FAKE_PUT(beam, MODULE + 152 + 8 * i, FUNCTIONS + i * FUNCTION_BYTES);
		FAKE_PUT(beam, FUNCTIONS + i * FUNCTION_BYTES + BEAM_FUNCTION_MFA, 3 << 6 | 0xb,
			 i << 6 | 0xb, i);
		FAKE_PUT(beam, LINES + BEAM_LINES_FUNCTIONS + 8 * i, LINES + 0x40 + 8 * i);
		FAKE_PUT(beam, LINES + 0x40 + 8 * i, FUNCTIONS + i * FUNCTION_BYTES);
	}
	FAKE_PUT(beam, MODULE, 3);
	FAKE_PUT(beam, MODULE + BEAM_MODULE_LINES, LINES);
	FAKE_PUT(beam, LINES, LINES + 0x88, 2, LINES + 0x80);
	FAKE_PUT(beam, LINES + 0x80, 10 | 11 << 16 | 12ULL << 32, FILE_NAME + 1);
	FAKE_PUT(beam, FILE_NAME, 'm' << 4 | 0xf, FILE_NAME + 17, 0xe9 << 4 | 0xf, 0x3b);
}

/* The thread is in the function c, whose caller is the first of the words on the Erlang stack. */
static inline void fake_beam_init(struct fake_beam *beam, const uint64_t *stack, size_t count)
{
	uint64_t top = HEAP_END - 8 - 8 * count;

	memset(beam, 0, sizeof(*beam));
	fake_put_module(beam);
	FAKE_PUT(beam, THREAD + 856, SCHEDULER);
	FAKE_PUT(beam, SCHEDULER, REGISTERS);
	FAKE_PUT(beam, SCHEDULER + BEAM_SCHEDULER_THREAD, THREAD);
	FAKE_PUT(beam, SCHEDULER + BEAM_SCHEDULER_PROCESS, PROCESS);
	FAKE_PUT(beam, PROCESS + BEAM_PROCESS_STACK, top);
	FAKE_PUT(beam, PROCESS + 192, HEAP, HEAP_END);
	FAKE_PUT(beam, HEAP_END - 8, EXIT_PC);
	FAKE_PUT(beam, fake_pc('c'), 0xc3); /* ret */
	memcpy(fake_word(beam, top), stack, 8 * count);
	beam->sample = (struct sample){
		.abi = ABI_X86_64,
		.registers = { [7] = top, [16] = fake_pc('c') },
		.sleeper = { .start_code = FAKE_BASE, .thread_pointer = THREAD },
	};
}

static inline bool fake_read(void *context, uint64_t address, void *out, size_t size)
{
	const struct fake_beam *beam = context;
	uint64_t offset = address - FAKE_BASE;

	if (offset > FAKE_BYTES || size > FAKE_BYTES - offset)
		return false;
	memcpy(out, (const uint8_t *)beam->words + offset, size);
	return true;
}

static inline bool fake_find_file(void *beam, const struct script_file_key *key,
				  struct script_file *out)
{
	const struct beam_layout layout = { 0, 16, 8, 28, 192, 152, true };

	*out = (struct script_file){ .sampler = 1 };
	memcpy(&out->layout, &layout, sizeof(layout));
	return key->variant == 0;
}

/* hints has SCRIPT_HINT_SLOTS. Release the result. */
static inline struct event *fake_beam_walk(struct fake_beam *beam, __u64 *hints)
{
	return outside_copy(&(struct outside_thread){
		1, &beam->sample, .stack_bytes = 8, .wants_lines = true, fake_read, fake_find_file,
		beam, .walkers = { { beam_runtime.script->walk_outside, 1 } }, .hints = hints });
}
