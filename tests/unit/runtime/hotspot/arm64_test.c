#include "runtime/hotspot/frames/machine.h"

#include "unit.h"

/* As GNU as encodes them. */
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#define BANG 0xd14053e9, 0xf900013f /* sub x9, sp, #0x14000; str xzr, [x9] */
#define SUB_SP_48 0xd100c3ff
#define SUB_SP_1024 0xd11003ff
#define SUB_SP_X8 0xcb2863ff
#define STORE_RECORD_32 0xa9027bfd
#define ADD_FP_32 0x910083fd
#define LOAD_RECORD_32 0xa9427bfd
#define ADD_SP_48 0x9100c3ff
#define POLL 0xf941a388, 0xeb2863ff, 0x54000208 /* ldr x8, [x28, #832]; cmp sp, x8; b.hi */
#define RET 0xd65f03c0
#define BL_BACK_8 0x97fffffe
#define BLR_X8 0xd63f0100

#define REG HOTSPOT_IN_REGISTER

struct shape_case {
	const char *name;
	uint32_t code[8]; /* ends in 0 */
	struct hotspot_shape want;
	bool fails;
};

static struct cursor code_of(const uint32_t *code)
{
	struct cursor cur = { .pos = (const uint8_t *)code };

	for (; *code; code++)
		cur.left += sizeof(*code);
	return cur;
}

static void check(bool (*read)(struct cursor, struct hotspot_shape *), const struct shape_case *row)
{
	struct hotspot_shape got = { 0 };

	if (read(code_of(row->code), &got) == row->fails ||
	    (!row->fails && (got.size != row->want.size || got.return_at != row->want.return_at ||
			     got.fp_at != row->want.fp_at || got.sets_fp != row->want.sets_fp)))
		fail_msg("%s: %d, %d, %d", row->name, got.size, got.return_at, got.fp_at);
}

static void prologues(void **state)
{
	static const struct shape_case cases[] = {
		{ "a bang makes no frame", { BANG }, .want = { 0, REG, REG, false } },
		{ "room, but no record yet", { BANG, SUB_SP_48 }, .want = { 48, REG, REG, false } },
		{ "small frame",
		  { BANG, SUB_SP_48, STORE_RECORD_32 },
		  .want = { 48, 40, 32, false } },
		{ "with a frame pointer",
		  { SUB_SP_48, STORE_RECORD_32, ADD_FP_32 },
		  .want = { 48, 40, 32, true } },
		{ "large frame",
		  { PUSH_RECORD, SUB_SP_1024 },
		  .want = { 1040, 1032, 1024, false } },
		{ "size in a register", { PUSH_RECORD, SUB_SP_X8 }, .fails = true },
		{ "record without room", { STORE_RECORD_32 }, .fails = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(hotspot_arm64.shape_after_prologue, &cases[i]);
}

static void epilogues(void **state)
{
	static const struct shape_case cases[] = {
		{ "still whole", { LOAD_RECORD_32, ADD_SP_48, POLL, RET }, .fails = true },
		{ "whole until sp moves", { ADD_SP_48, POLL, RET }, .fails = true },
		{ "only the record is left",
		  { POP_RECORD, POLL, RET },
		  .want = { 16, 8, 0, false } },
		{ "at the poll", { POLL, RET }, .want = { 0, REG, REG, false } },
		{ "a poll within the body", { POLL, BLR_X8 }, .fails = true },
		{ "code that ends", { POLL }, .fails = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(hotspot_arm64.shape_before, &cases[i]);
}

static void only_direct_calls_have_targets(void **state)
{
	static const uint32_t direct[] = { RET, BL_BACK_8, 0 }, indirect[] = { BLR_X8, 0 };

	assert_int_equal(hotspot_arm64.call_target(code_of(direct), 0x1048), 0x103c);
	assert_int_equal(hotspot_arm64.call_target(code_of(indirect), 0x1048), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prologues),
		cmocka_unit_test(epilogues),
		cmocka_unit_test(only_direct_calls_have_targets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
