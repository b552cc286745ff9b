/*
 * A small JVM whose memory the input overwrites, before it is opened and between lookups.
 * Short run: 500 inputs
 */
#include "../../unit/runtime/hotspot/fake_jvm.h"
#include "../fuzz.h"
#include "base/cursor.h"

#define MAX_ROUNDS 4

static uint64_t next_address(struct cursor *input, const struct fake_jvm *jvm)
{
	uint16_t number = cursor_u16(input);

	switch (cursor_u8(input) % 4) {
	case 0:
		return FAKE_BASE + number % jvm->used;
	case 1:
		return jvm->klass + number % 1024;
	case 2:
		return FAKE_BLOCK + number % 1024;
	default:
		return FAKE_BASE + number % (FAKE_BYTES - 8);
	}
}

static void overwrite(struct cursor *input, struct fake_jvm *jvm)
{
	for (int count = cursor_u8(input) % 8; count > 0; count--) {
		uint64_t address = next_address(input, jvm);
		size_t size = cursor_u8(input) % 9;

		if (size)
			fake_set(jvm, address, size, cursor_uint(input, size));
		else
			fake_set(jvm, address - address % 8, 8, next_address(input, jvm));
	}
}

static void use_method(const struct hotspot_method *method, int bci)
{
	if (!method)
		return;
	FUZZ_CHECK(!strchr(method->name, '\n'));
	fuzz_touch_string(method->file);
	hotspot_method_line(method, bci);
}

static bool use_code(void *vm, const struct hotspot_code *code)
{
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	uint8_t bytes[16];

	FUZZ_CHECK(code->start < code->end);
	use_method(code->method, -1);
	for (uint64_t pc = code->start; pc - code->start <= 80; pc += 20) {
		size_t count = hotspot_code_scopes(vm, code, pc, pc % 8 == 0, scopes);

		FUZZ_CHECK(count <= HOTSPOT_MAX_SCOPES);
		for (size_t i = 0; i < count; i++)
			use_method(scopes[i].method, scopes[i].bci);
		fuzz_touch_string(hotspot_code_name_at(vm, code, pc));
		hotspot_code_read(vm, code, pc, bytes, sizeof(bytes));
	}
	return true;
}

static void take_sample(struct hotspot_vm *vm, const struct fake_jvm *jvm, uint64_t address)
{
	const uint64_t pcs[] = { FAKE_INLINED_CALL, FAKE_CALL_STUB, address };

	hotspot_vm_begin(vm, UINT64_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(pcs); i++) {
		const struct hotspot_code *code = hotspot_code_at(vm, pcs[i]);

		FUZZ_CHECK(!code || (code->start <= pcs[i] && pcs[i] < code->end));
		if (code)
			use_code(vm, code);
	}
	use_method(hotspot_method_at(vm, jvm->put), 7);
	use_method(hotspot_method_at(vm, address), 7);
	hotspot_vm_confirm(vm);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	AUTO(free) struct fake_jvm *jvm = fake_jvm_new(cursor_u8(&input) & 1 ? 17 : 25);
	AUTO(hotspot_vm_free) struct hotspot_vm *vm = NULL;

	if (cursor_u8(&input) & 1)
		fake_count_unloads(jvm);
	overwrite(&input, jvm);
	if (fake_jvm_open(jvm, &vm) < 0)
		return 0;
	for (int round = 0; round < MAX_ROUNDS && !input.failed; round++) {
		take_sample(vm, jvm, next_address(&input, jvm));
		overwrite(&input, jvm);
		if (cursor_u8(&input) == 1)
			hotspot_vm_evict(vm);
	}
	hotspot_code_for_each(vm, use_code, vm);
	return 0;
}
