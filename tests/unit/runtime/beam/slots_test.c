#include "runtime/beam/slots.h"

#include "base/macros.h"
#include "unit.h"

#define CODE(text)                                               \
	{                                                        \
		(const uint8_t *)(text), sizeof(text) - 1, false \
	}

static void x86_code_tells_its_slots(void **state)
{
	static const struct {
		const char *name;
		struct cursor code;
		uint32_t want;
	} cases[] = {
		{ "ret", CODE("\xc3"), 0 },
		{ "add rsp, 24", CODE("\x48\x83\xc4\x18\xc3"), 3 },
		{ "mov [rsp + 8], rax", CODE("\x48\x89\x44\x24\x08"), 2 },
		{ "vmovups [rsp + 8], xmm0", CODE("\xc5\xf8\x11\x44\x24\x08"), 3 },
		{ "a load may be of the return address", CODE("\x48\x8b\x04\x24"), 0 },
		{ "a frame that is yet to be made", CODE("\x48\x83\xec\x10\x48\x89\x44\x24\x08"),
		  0 },
		{ "a push makes one too", CODE("\x50\x48\x89\x44\x24\x08"), 0 },
		{ "a call may not return", CODE("\xe8\0\0\0\0\x48\x83\xc4\x18"), 0 },
		{ "a branch around it", CODE("\x74\x05\xe8\0\0\0\0\x48\x83\xc4\x18"), 3 },
		{ "a call of C does",
		  CODE("\x48\x89\xe5\x48\x8d\x63\xc0\xe8\0\0\0\0\x48\x89\xec\x48\x83\xc4\x08"), 1 },
		{ "lea rdi, [rsp + 8]; stosq; stosq", CODE("\x48\x8d\x7c\x24\x08\x48\xab\x48\xab"),
		  3 },
		{ "mov rdi, rsp; mov ecx, 5; rep stosq",
		  CODE("\x48\x89\xe7\xb9\x05\0\0\0\xf3\x48\xab"), 5 },
		{ "stosq elsewhere", CODE("\x4c\x89\xff\x48\xab"), 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (beam_x86_count_slots(cases[i].code, NULL, 0) != cases[i].want)
			fail_msg("%s", cases[i].name);
	}
}

static void arm64_code_tells_its_slots(void **state)
{
	static const struct {
		const char *name;
		uint32_t code[3], want;
	} cases[] = {
		{ "add x20, x20, #24", { 0x91006294 }, 3 },
		{ "str x25, [x20, #8]", { 0xf9000699 }, 2 },
		{ "stp x25, x26, [x20, #8]", { 0xa900ea99 }, 3 },
		{ "a frame that is yet to be made", { 0xd1004294, 0xf9000699 }, 0 },
		{ "the push of the link register", { 0xf81f8e9e, 0xf9000699 }, 0 },
		{ "its pop", { 0xf840869e, 0xf9000699 }, 0 },
		{ "a call may not return", { 0x94000010, 0x91006294 }, 0 },
		{ "a branch around it", { 0x54000040, 0x94000010, 0x91006294 }, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (beam_arm64_count_slots(cursor_over(cases[i].code, sizeof(cases[i].code))) !=
		    cases[i].want)
			fail_msg("%s", cases[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_code_tells_its_slots),
		cmocka_unit_test(arm64_code_tells_its_slots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
