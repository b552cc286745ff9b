/* Follows hand-made code. The JVM's tables are replaced, at link time, by the case in hand. */
#include "runtime/hotspot/frames/follow.h"

#include "unit.h"

#define START UINT64_C(0x100000)
#define SP UINT64_C(0x7f0000001000)
#define AT(word) (SP + UINT64_C(8) * (word))
#define CALLER UINT64_C(0xca11)
#define OUTER_FP UINT64_C(0xf9)
#define FRAME_BYTES 32

#define X86(text) .machine = &hotspot_x86_64, .code = (text), .code_bytes = sizeof(text) - 1
#define ARM64(...)                                                            \
	.machine = &hotspot_arm64, .code = (const uint32_t[]){ __VA_ARGS__ }, \
	.code_bytes = sizeof((uint32_t[]){ __VA_ARGS__ })

struct follow_case {
	const char *name;
	const struct hotspot_machine *machine;
	const void *code;
	size_t code_bytes;
	uint64_t pc_offset, fp, link, words[16];
	uint64_t records[3]; /* offsets, ending in 0 */

	uint64_t want_sp; /* of a stub's caller; 0 if none is to be found */
	uint64_t want_record;
	int64_t want_pushed;
};

static const struct follow_case *row;

bool hotspot_code_read(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t address,
		       void *out, size_t len)
{
	assert_true(address >= START && address - START + len <= row->code_bytes);
	memcpy(out, (const uint8_t *)row->code + (address - START), len);
	return true;
}

uint64_t hotspot_code_record_after(struct hotspot_vm *vm, const struct hotspot_code *code,
				   uint64_t pc)
{
	for (const uint64_t *record = row->records; *record; record++) {
		if (START + *record > pc)
			return START + *record;
	}
	return 0;
}

/* The second time round, the code has been remembered. All cases have it at one address. */
static void run(const struct follow_case *cases, size_t count,
		bool (*is_right)(const struct hotspot_stack *, const struct hotspot_frame *))
{
	AUTO(free) struct hotspot_stretches *stretches = NULL;

	for (size_t i = 0; i < 2 * count; i++) {
		row = &cases[i / 2];

		struct stack_piece piece = { SP, sizeof(row->words), (const uint8_t *)row->words };
		struct sample sample = { .pieces = &piece, .piece_count = 1 };
		struct stack_memory memory = { .sample = &sample };
		struct hotspot_code code = { .serial = i / 2 + 1,
					     .start = START,
					     .end = START + row->code_bytes,
					     .frame_bytes = FRAME_BYTES };
		struct hotspot_stack stack = { NULL, row->machine, &memory,
					       .stretches = &stretches };
		struct hotspot_frame frame = { START + row->pc_offset, SP, row->fp, .code = &code,
					       .registers = sample.registers };

		sample.registers[30] = row->link;
		if (!is_right(&stack, &frame))
			fail_msg("%s", row->name);
		assert_int_equal(memory.missed_address, 0);
	}
}

static bool finds_caller(const struct hotspot_stack *stack, const struct hotspot_frame *frame)
{
	struct hotspot_frame caller;

	if (!hotspot_follow_stub(stack, frame, &caller))
		return !row->want_sp;
	return caller.pc == CALLER && caller.sp == row->want_sp && caller.fp == OUTER_FP;
}

/* push rbp; mov rbp, rsp; push rbp; mov rax, rsp; sub rsp, 32; and rsp, -32; mov [rsp + 8], rax */
#define ALIGN "\x55\x48\x89\xe5\x55\x48\x89\xe0\x48\x83\xec\x20\x48\x83\xe4\xe0\x48\x89\x44\x24\x08"
/* xor ebp, ebp; mov rsp, [rsp + 8]; pop rbp; leave; ret */
#define UNALIGN "\x31\xed\x48\x8b\x64\x24\x08\x5d\xc9\xc3"

/* As GNU as encodes them. */
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#define COPY_SP_TO_FP 0x910003fd
#define COPY_FP_TO_SP 0x910003bf
#define POP_TWO_Q 0xacc107e0
#define POP_TWO_D 0x6cc127e8
#define POP_FOUR_Q 0x4cdf2fe0 /* ld1 */
#define SUB_SP_X8 0xcb2863ff
#define ADD_SP_64 0x910103ff
#define COPY_LR_TO_X19 0xaa1e03f3
#define CBZ_12 0xb4000060
#define BLR_X8 0xd63f0100
#define BR_X8 0xd61f0100
#define RET 0xd65f03c0
#define RET_X19 0xd65f0260

static void stubs_are_followed_to_their_return(void **state)
{
	const struct follow_case cases[] = {
		{ "pushed registers", X86("\x58\x59\xc3"), .fp = OUTER_FP,
		  .words = { 1, 2, CALLER }, .want_sp = AT(3) },
		{ "fp holds data, and sp has been aligned", X86(UNALIGN), .fp = 7,
		  .words = { 0, AT(5), [5] = AT(6), OUTER_FP, CALLER }, .want_sp = AT(8) },
		{ "all that is yet to be done", X86(ALIGN UNALIGN), .fp = OUTER_FP,
		  .words = { CALLER }, .want_sp = AT(1) },
		{ "the first way ends in a computed jump", X86("\x74\x02\x5d\xc3\x58\xff\xe0"),
		  .words = { OUTER_FP, CALLER }, .want_sp = AT(2) },
		{ "a loop is left", X86("\x74\x02\x5d\xc3\xeb\xfa"), .words = { OUTER_FP, CALLER },
		  .want_sp = AT(2) },
		{ "an endless loop", X86("\x90\xeb\xfd") },
		{ "endless pushes", X86("\x50\xeb\xfd") },
		{ "sp is lost", X86("\x48\x29\xc4\xc3"), .words = { CALLER } },
		{ "the copy ends", X86("\x48\x81\xc4\x00\x10\x00\x00\xc3"), .words = { CALLER } },
		{ "the code ends", X86("\x90\x48") },
		{ "a leaf", ARM64(RET), .fp = OUTER_FP, .link = CALLER, .want_sp = SP },
		{ "a call spoils the link register", ARM64(BLR_X8, RET), .link = CALLER },
		{ "unless that is moved", ARM64(COPY_LR_TO_X19, BLR_X8, RET_X19), .fp = OUTER_FP,
		  .link = CALLER, .want_sp = SP },
		{ "or pushed",
		  ARM64(PUSH_RECORD, COPY_SP_TO_FP, SUB_SP_X8, BLR_X8, COPY_FP_TO_SP, POP_RECORD,
			RET),
		  .fp = OUTER_FP, .link = CALLER, .want_sp = SP },
		{ "saved vectors", ARM64(POP_TWO_Q, POP_TWO_D, POP_FOUR_Q, POP_RECORD, RET),
		  .words = { [14] = OUTER_FP, CALLER }, .want_sp = AT(16) },
		{ "a branch to a computed jump", ARM64(CBZ_12, POP_RECORD, RET, BR_X8),
		  .words = { OUTER_FP, CALLER }, .want_sp = AT(2) },
	};

	run(cases, ARRAY_SIZE(cases), finds_caller);
}

static bool finds_record(const struct hotspot_stack *stack, const struct hotspot_frame *frame)
{
	struct hotspot_outlook outlook = hotspot_follow_method(stack, frame);

	return outlook.record == (row->want_record ? START + row->want_record : 0) &&
	       outlook.pushed_bytes == row->want_pushed;
}

#define CALL "\xe8\x00\x10\x00\x00"

static void methods_are_followed_to_their_next_record(void **state)
{
	const struct follow_case cases[] = {
		{ "the end of a loop leads to its start", X86(CALL "\x90\x75\xf8" CALL),
		  .pc_offset = 5, .records = { 5, 13 }, .want_record = 5 },
		{ "a loop without a record is left", X86("\x90\x75\xfd" CALL), .records = { 8 },
		  .want_record = 8 },
		{ "a branch to a rare case is passed", X86("\x74\x05" CALL CALL),
		  .records = { 7, 12 }, .want_record = 7 },
		{ "a barrier has saved registers", X86(CALL "\x48\x83\xc4\x20\x58\xeb\xf4"),
		  .pc_offset = 5, .records = { 5 }, .want_record = 5, .want_pushed = 40 },
		{ "a barrier is about to", X86("\x50" CALL "\x58" CALL), .records = { 12 },
		  .want_record = 12 },
		{ "an argument on the stack, and then the end",
		  X86("\x58\x48\x83\xc4\x10\x5d\xc3" CALL), .records = { 12 }, .want_pushed = 8 },
		{ "on arm64", ARM64(ADD_SP_64, BLR_X8), .records = { 8 }, .want_record = 8,
		  .want_pushed = 64 },
	};

	run(cases, ARRAY_SIZE(cases), finds_record);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stubs_are_followed_to_their_return),
		cmocka_unit_test(methods_are_followed_to_their_next_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
