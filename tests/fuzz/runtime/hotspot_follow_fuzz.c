/* The input is both a JVM's generated code and its stack. Its tables are replaced at link time. */
#include "../fuzz.h"
#include "base/cleanup.h"
#include "runtime/hotspot/frames/follow.h"

#define START UINT64_C(0x100000)
#define SP UINT64_C(0x7f0000001000)
#define RECORD_SPACING 97

static struct cursor input;

bool hotspot_code_read(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t address,
		       void *out, size_t len)
{
	FUZZ_CHECK(address >= code->start && address + len <= code->end);
	memcpy(out, input.pos + (address - START), len);
	return true;
}

uint64_t hotspot_code_record_after(struct hotspot_vm *vm, const struct hotspot_code *code,
				   uint64_t pc)
{
	return pc - pc % RECORD_SPACING + RECORD_SPACING;
}

static void follow(const struct hotspot_machine *machine)
{
	AUTO(free) struct hotspot_stretches *stretches = NULL;
	struct stack_piece piece = { SP, input.left, input.pos };
	struct sample sample = { .pieces = &piece, .piece_count = 1 };
	struct stack_memory memory = { .sample = &sample };
	struct hotspot_code code = { .serial = 1, .start = START, .end = START + input.left };
	struct hotspot_stack stack = { NULL, machine, &memory, .stretches = &stretches };
	struct hotspot_frame frame = { START, SP, SP + 16, .code = &code,
				       .registers = sample.registers };
	struct hotspot_frame caller;

	FUZZ_CHECK(!hotspot_follow_stub(&stack, &frame, &caller) || caller.sp >= SP);
	FUZZ_CHECK(hotspot_follow_method(&stack, &frame).record % RECORD_SPACING == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = cursor_over(data, size);
	follow(&hotspot_x86_64);
	follow(&hotspot_arm64);
	return 0;
}
