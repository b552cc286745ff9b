/* Walks hand-made x86 stacks. The JVM's tables are replaced, at link time, by those below. */
#include "runtime/hotspot/frames/walk.h"

#include <stdio.h>

#include "runtime/hotspot/code.h"
#include "runtime/hotspot/variables.h"
#include "unit.h"

#define SP UINT64_C(0x7f0000001000)
#define AT(word) (SP + UINT64_C(8) * (word))
#define STACK_WORDS 32

enum address {
	INTERPRETER = 0x100000,
	LEAF = 0x101000,
	MIDDLE = 0x102000,
	MIDDLE_CALL = MIDDLE + 0x40,
	MIDDLE_DEOPT = MIDDLE + 0xf0,
	VTABLE = 0x103000,
	STUBS = 0x104000,
	CALL_STUB_RETURN = STUBS + 0x80,
	NO_BLOB = 0x105000,
	THAW_STUBS = 0x106000,
	ENTRY = 0x107000,
	MAIN_METHOD = 0x5000,
	CALLEE_METHOD = 0x6000,
	YIELD_METHOD = 0x7000,
	MAIN_BYTECODES = 0x9000,
};

enum {
	RAX = 0,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R13 = 13,
	RIP = 16
};

static const struct hotspot_method main_method = { "main", NULL, MAIN_BYTECODES, 16 },
				   callee = { "callee", NULL, 0xa000, 16 },
				   leaf = { .name = "leaf" }, middle = { .name = "middle" },
				   inlined = { .name = "inlined" }, entry = { .name = "entry" },
				   yield = { "jdk.internal.vm.Continuation.yield0", NULL,
					     MAIN_BYTECODES, 16 };

static const uint8_t instructions[0x100] = {
	0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff, /* 0: mov [rsp - 0x14000], eax */
	0x55, /* 7: push rbp */
	0x48, 0x83, 0xec, 0x10, /* 8: sub rsp, 16 */
	0x90, /* 12: the body */
	0x48, 0x83, 0xc4, 0x10, /* 13: add rsp, 16 */
	0x5d, /* 17: pop rbp */
	0x49, 0x3b, 0x67, 0x28, /* 18: cmp rsp, [r15 + 40] */
	0x77, 0x01, /* 22: ja */
	0xc3, /* 24: ret */
	0x4c, 0x8d, 0x15, 0xf2, 0xff, 0xff, 0xff, /* 25: lea r10, [rip - 14] */
	0x4d, 0x89, 0x57, 0x30, /* 32: mov [r15 + 48], r10 */
	0xe9, 0x00, 0x10, 0x00, 0x00, /* 36: jmp */
};

static const uint8_t stub_instructions[0x100] = {
	[12] = 0xc9, /* leave */
	0xc3, /* 13: ret */
	0xc9, /* 14: leave */
	0x48,	     0x83, 0xc4, 0x08, /* 15: add rsp, 8 */
	0xc3, /* 19: ret */
	0xff,	     0xe0, /* 20: jmp rax */
};

#define COMPILED(address, of)                                                                      \
	.kind = HOTSPOT_COMPILED, .start = (address), .end = (address) + 0x100, .frame_bytes = 32, \
	.frame_complete = (address) + 12, .verified_entry = (address), .method = &(of),            \
	.serial = (address)

static const struct hotspot_code blobs[] = {
	{ .kind = HOTSPOT_INTERPRETER,
	  .name = "Interpreter",
	  .start = INTERPRETER,
	  .end = INTERPRETER + 0x100 },
	{ COMPILED(LEAF, leaf) },
	{ COMPILED(MIDDLE, middle), .deopt_handler = MIDDLE_DEOPT, .orig_pc_offset = 8,
	  .stubs = MIDDLE + 0xe0 },
	{ .kind = HOTSPOT_VTABLE_STUBS, .name = "vtable", .start = VTABLE, .end = VTABLE + 0x100 },
	{ .kind = HOTSPOT_STUB, .name = "stub", .start = STUBS, .end = STUBS + 0x100 },
	{ .kind = HOTSPOT_STUB, .name = "thaw", .start = THAW_STUBS, .end = THAW_STUBS + 0x100 },
	{ COMPILED(ENTRY, entry) },
};

const struct hotspot_facts *hotspot_vm_facts(const struct hotspot_vm *vm)
{
	static const struct hotspot_facts facts = { .major = 17,
						    .code_low = INTERPRETER,
						    .code_high = 0x200000,
						    .call_stub_return = CALL_STUB_RETURN };

	return &facts;
}

const struct hotspot_code *hotspot_code_at(struct hotspot_vm *vm, uint64_t pc)
{
	for (size_t i = 0; i < ARRAY_SIZE(blobs); i++) {
		if (pc >= blobs[i].start && pc < blobs[i].end)
			return &blobs[i];
	}
	return NULL;
}

const char *hotspot_code_name_at(struct hotspot_vm *vm, const struct hotspot_code *code,
				 uint64_t pc)
{
	return code->name;
}

bool hotspot_code_read(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t address,
		       void *out, size_t len)
{
	if (address < code->start || address + len > code->end)
		return false;
	memcpy(out,
	       (code->kind == HOTSPOT_STUB ? stub_instructions : instructions) +
		       (address - code->start),
	       len);
	return true;
}

size_t hotspot_code_scopes(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t pc,
			   bool is_return_address, struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	scopes[0] = (struct hotspot_scope){ pc == MIDDLE_CALL ? &inlined : code->method, 0 };
	scopes[1] = (struct hotspot_scope){ code->method, 0 };
	return pc == MIDDLE_CALL ? 2 : !is_return_address;
}

size_t hotspot_code_scopes_around(struct hotspot_vm *vm, const struct hotspot_code *code,
				  uint64_t pc, bool is_return_address,
				  struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	return 0;
}

uint64_t hotspot_code_record_after(struct hotspot_vm *vm, const struct hotspot_code *code,
				   uint64_t pc)
{
	return 0;
}

bool hotspot_interpreter_awaits_method(struct hotspot_vm *vm, uint64_t pc)
{
	return pc == INTERPRETER + 8;
}

const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address)
{
	if (address == YIELD_METHOD)
		return &yield;
	if (address == CALLEE_METHOD)
		return &callee;
	return address == MAIN_METHOD ? &main_method : NULL;
}

int hotspot_method_bci(const struct hotspot_method *method, uint64_t bcp)
{
	return bcp - method->bytecodes < method->bytecode_count ? (int)(bcp - method->bytecodes)
								: -1;
}

uint32_t hotspot_method_line(const struct hotspot_method *method, int bci)
{
	return 0;
}

static struct code_location locate(void *context, uint64_t address)
{
	return (struct code_location){ .kind = address >> 20 == 1 ? CODE_ANONYMOUS
								  : CODE_UNMAPPED };
}

/* The words above those of a case: a frame of middle(), and one of main(), interpreted. */
#define MAIN_FP 16
#define CALLERS(n)                                                                          \
	[(n) + 2] = AT((n) + MAIN_FP), [(n) + 3] = INTERPRETER + 8,                         \
	       [(n) + MAIN_FP - 8] = MAIN_BYTECODES + 3, [(n) + MAIN_FP - 3] = MAIN_METHOD, \
	       [(n) + MAIN_FP - 1] = AT((n) + MAIN_FP + 2), [(n) + MAIN_FP + 1] = CALL_STUB_RETURN
#define ABOVE " inlined* middle main call_stub"

struct walk_case {
	const char *name, *want; /* innermost first; a star marks what is inlined */
	uint64_t registers[SAMPLE_MAX_REGISTERS], words[STACK_WORDS];
};

static const struct walk_case cases[] = {
	{ "at an entry", "leaf" ABOVE, { [RIP] = LEAF }, { MIDDLE_CALL, CALLERS(1) } },
	{ "in a prologue", "leaf" ABOVE, { [RIP] = LEAF + 8 }, { 0, MIDDLE_CALL, CALLERS(2) } },
	{ "a stale return address in the frame",
	  "leaf" ABOVE,
	  { [RIP] = LEAF + 12 },
	  { INTERPRETER, 0, 0, MIDDLE_CALL, CALLERS(4) } },
	{ "before pop rbp", "leaf" ABOVE, { [RIP] = LEAF + 17 }, { 0, MIDDLE_CALL, CALLERS(2) } },
	{ "at the poll", "leaf" ABOVE, { [RIP] = LEAF + 18 }, { MIDDLE_CALL, CALLERS(1) } },
	{ "a deoptimized caller",
	  "leaf" ABOVE,
	  { [RIP] = LEAF },
	  { MIDDLE_DEOPT, 0, MIDDLE_CALL, CALLERS(1) } },
	{ "past the poll", "leaf" ABOVE, { [RIP] = LEAF + 25 }, { MIDDLE_CALL, CALLERS(1) } },
	{ "a jump to the interpreter",
	  &ABOVE[1],
	  { [RIP] = MIDDLE + 0xe0 },
	  { MIDDLE_CALL, CALLERS(1) } },
	{ "a vtable stub", "vtable" ABOVE, { [RIP] = VTABLE }, { MIDDLE_CALL, CALLERS(1) } },
	{ "a stub with a record",
	  "stub" ABOVE,
	  { [RIP] = STUBS + 12, [RBP] = AT(1) },
	  { 0, 0, MIDDLE_CALL, CALLERS(3) } },
	{ "a stub that ends in a computed jump",
	  "stub" ABOVE,
	  { [RIP] = STUBS + 20, [RBP] = AT(1) },
	  { 0, 0, MIDDLE_CALL, CALLERS(3) } },
	{ "an entry barrier",
	  "stub" ABOVE,
	  { [RIP] = STUBS + 14, [RBP] = AT(0) },
	  { 0, UINT64_MAX, MIDDLE_CALL, CALLERS(3) } },
	{ "the interpreter pushes locals",
	  "callee" ABOVE,
	  { [RIP] = INTERPRETER,
	    [RAX] = MIDDLE_CALL,
	    [RBX] = CALLEE_METHOD,
	    [R13] = AT(2),
	    [RBP] = AT(2 + MAIN_FP) },
	  { CALLERS(2) } },
	{ "the interpreter has not stored the method",
	  "callee" ABOVE,
	  { [RIP] = INTERPRETER, [RBX] = CALLEE_METHOD, [RBP] = AT(1) },
	  { AT(4), 0, MIDDLE_CALL, CALLERS(4) } },
	{ "the interpreter has left",
	  &ABOVE[1],
	  { [RIP] = INTERPRETER, [RBX] = AT(2), [R13] = MIDDLE_CALL },
	  { CALLERS(2) } },
	{ "no call is recorded there", "?", { [RIP] = LEAF }, { MIDDLE_CALL + 1, CALLERS(1) } },
	{ "a barrier",
	  "leaf",
	  { [RIP] = LEAF, [RBP] = AT(1) },
	  { STUBS, 0, MIDDLE_CALL, CALLERS(3) } },
	{ "the code has been freed", "?", { [RIP] = NO_BLOB }, { MIDDLE_CALL, CALLERS(1) } },
	{ "another method has the address",
	  "leaf ?",
	  { [RIP] = LEAF, [RBP] = AT(10) },
	  { INTERPRETER, 0, MAIN_BYTECODES, [7] = CALLEE_METHOD } },
};

static void check(const char *name, struct sample *sample, const char *want)
{
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	struct hotspot_walker walker = { 0 };
	const struct runtime_stepper stepper = { hotspot_walk_step, .context = &walker };
	char got[256] = "";

	sample->user_stack = USER_STACK_COPIED;
	sample->registers[RSP] = SP;

	struct user_stack_trace trace =
		unwinder_walk(unwinder, sample, &(struct code_map){ .locate = locate }, &stepper);
	for (size_t i = 0; i < trace.count; i++) {
		const struct user_frame *frame = &trace.frames[i];

		snprintf(got + strlen(got), sizeof(got) - strlen(got), "%s%s%s", i ? " " : "",
			 frame->name ? frame->name : "?", frame->kind == FRAME_INLINED ? "*" : "");
	}
	free(walker.stretches);
	if (strcmp(got, want) != 0)
		fail_msg("%s: got \"%s\"", name, got);
}

static void frames_are_found_at_every_stage_of_a_call(void **state)
{
	for (const struct walk_case *row = cases; row < cases + ARRAY_SIZE(cases); row++) {
		struct stack_piece piece = { SP, sizeof(row->words), (const uint8_t *)row->words };
		struct sample sample = { .pieces = &piece, .piece_count = 1 };

		memcpy(sample.registers, row->registers, sizeof(sample.registers));
		check(row->name, &sample, row->want);
	}
}

#define CHUNK UINT64_C(0x80000000)
/* A frozen frame of 11 words, with its fp and pc before it. Its fp is at its ninth. */
#define FROZEN_INTERPRETED(n, pc, method)                                      \
	[n] = 10, [(n) + 1] = (pc), [(n) + 2] = MAIN_BYTECODES, [(n) + 3] = 2, \
	[(n) + 7] = (method), [(n) + 9] = 3

static void frozen_frames_stand_in_for_the_barrier(void **state)
{
	static const struct {
		const char *name, *want;
		uint64_t pc, words[24];
		int32_t word_count;
		enum script_walk walk;
	} rows[] = {
		{ "compiled, and then interpreted",
		  "leaf inlined* middle main entry",
		  LEAF,
		  { 0, MIDDLE_CALL, FROZEN_INTERPRETED(4, INTERPRETER + 8, MAIN_METHOD) },
		  15,
		  SCRIPT_WALK_WHOLE },
		{ "interpreted, and then compiled",
		  "leaf main inlined* middle entry",
		  LEAF,
		  { FROZEN_INTERPRETED(0, INTERPRETER + 8, MAIN_METHOD), [11] = MIDDLE_CALL },
		  15,
		  SCRIPT_WALK_WHOLE },
		{ "a further chunk was not copied",
		  "leaf inlined* middle",
		  LEAF,
		  { 0, MIDDLE_CALL },
		  4,
		  SCRIPT_WALK_FAILED },
		{ "no call is recorded there",
		  "leaf",
		  LEAF,
		  { 0, MIDDLE_CALL + 1 },
		  4,
		  SCRIPT_WALK_WHOLE },
		{ "a yield has just frozen the stack",
		  "leaf",
		  LEAF,
		  { FROZEN_INTERPRETED(0, INTERPRETER + 8, YIELD_METHOD) },
		  11,
		  SCRIPT_WALK_WHOLE },
		{ "a wait for a lock has",
		  "leaf",
		  LEAF,
		  { FROZEN_INTERPRETED(0, INTERPRETER + 16, MAIN_METHOD) },
		  11,
		  SCRIPT_WALK_WHOLE },
		{ "during a thaw",
		  "thaw entry",
		  THAW_STUBS + 8,
		  { 0, MIDDLE_CALL },
		  4,
		  SCRIPT_WALK_WHOLE },
	};
	static const uint64_t stack[STACK_WORDS] = { THAW_STUBS };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct stack_piece pieces[] = {
			{ CHUNK - 16, sizeof(rows[i].words), (const uint8_t *)rows[i].words },
			{ SP, sizeof(stack), (const uint8_t *)stack },
		};
		const struct script_frame notes[] = {
			[HOTSPOT_NOTE_ENTRY] = { ENTRY + 12, .stack_address = AT(1) },
			[HOTSPOT_NOTE_BARRIER] = { .code_key = THAW_STUBS },
			[HOTSPOT_NOTE_CHUNK] = { CHUNK, .position = 8 * rows[i].word_count },
		};
		struct sample sample = { .registers[RIP] = rows[i].pc,
					 .pieces = pieces,
					 .piece_count = ARRAY_SIZE(pieces),
					 .script = { rows[i].walk, .frames = notes,
						     .frame_count = ARRAY_SIZE(notes) } };

		check(rows[i].name, &sample, rows[i].want);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_are_found_at_every_stage_of_a_call),
		cmocka_unit_test(frozen_frames_stand_in_for_the_barrier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
