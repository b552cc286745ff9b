#include <stdio.h>

#include "bpf/machine.h"
#include "fake_beam.h"
#include "runtime/beam/stack.h"
#include "runtime/script/merge.h"
#include "unit.h"

#define SMALL 0x1f
#define INIT(...) \
	fake_beam_init(&beam, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)
#define RSP 7
#define RIP 16

static struct fake_beam beam;
static __u64 hints[SCRIPT_HINT_SLOTS];

/* in_register is what unwinding has found the JIT's rbp to be. */
static void assert_frames(uint64_t in_register, const char *want)
{
	struct event *event = fake_beam_walk(&beam, hints);
	const struct script_stack *stack = &event->sample.script;
	struct script_codes *codes = script_codes_new(event_source_none, MIB);
	struct script_merger *merger = script_merger_new(codes);
	struct user_frame jit = { .code.kind = CODE_ANONYMOUS,
				  .name = "BEAM",
				  .is_vague = true,
				  .detail = beam_stack_top(stack, in_register) };
	struct user_stack_trace trace = { &jit, .count = 1, .truncation = TRUNCATION_NONE };
	char text[256] = "";
	size_t len = 0;

	memcpy(event->sample.registers, beam.sample.registers, sizeof(beam.sample.registers));
	event->sample.abi = ABI_X86_64;
	script_codes_learn(codes, beam_runtime.script, stack);
	script_merge(merger, beam_runtime.script, NULL, NULL, &event->sample, &trace);
	for (size_t i = 0; i < trace.count; i++) {
		const struct user_frame *frame = &trace.frames[i];

		len += (size_t)snprintf(text + len, sizeof(text) - len, "%s ", frame->name ?: "?");
		if (frame->name && frame->line) {
			assert_string_equal(frame->file, "mé");
			assert_int_equal(frame->line, 10 + frame->name[2] - 'a');
		}
	}
	snprintf(text + len, sizeof(text) - len,
		 trace.truncation == TRUNCATION_NONE ? "whole" : "cut");
	assert_string_equal(text, want);
	script_merger_free(merger);
	script_codes_free(codes);
	event_release(event);
}

static void terms_frame_pointers_and_repeats_are_passed(void **state)
{
	INIT(fake_pc('b'), SMALL, fake_pc('b'), HEAP_END - 16, fake_pc('b') + 1, fake_pc('a'));
	assert_frames(0, "m:c/2 m:b/1 m:a/0 whole");
}

static void an_empty_slot_holds_no_caller(void **state)
{
	INIT(SMALL, fake_pc('b'), fake_pc('a'));
	FAKE_PUT(&beam, fake_pc('c'), 0xc310c48348); /* add rsp, 16; ret */
	assert_frames(0, "m:c/2 m:a/0 whole");
}

static void a_hint_does_not_outlive_its_function(void **state)
{
	INIT(fake_pc('b'));
	assert_frames(0, "m:c/2 m:b/1 whole");
	FAKE_PUT(&beam, MODULE + 160,
		 FUNCTIONS + 2 * FUNCTION_BYTES); /* a now ends where c starts */
	assert_frames(0, "m:c/2 m:a/0 whole");
}

static void call_c(uint64_t way_back)
{
	beam.sample.registers[RSP] = REGISTERS - 64;
	beam.sample.registers[RIP] = 0x1234;
	FAKE_PUT(&beam, REGISTERS - 8, fake_pc('c'));
	FAKE_PUT(&beam, fake_pc('c'), way_back);
}

static void unwinding_tells_which_saved_word_is_the_top(void **state)
{
	INIT(fake_pc('b'), fake_pc('a'));
	call_c(0xc3ec8948); /* mov rsp, rbp; ret */
	FAKE_PUT(&beam, REGISTERS - 24, HEAP_END - 24, HEAP_END - 16);

	assert_frames(HEAP_END - 24, "m:c/2 m:b/1 m:a/0 whole");
	assert_frames(HEAP_END - 16, "m:c/2 m:a/0 whole");
	assert_frames(HEAP_END - 32, "m:c/2 cut");
}

static void a_stack_is_followed_while_it_moves(void **state)
{
	INIT(fake_pc('a'));
	call_c(0xc358658b49); /* mov rsp, [r13 + 88]; ret */
	assert_frames(0, "m:c/2 m:a/0 whole");

	FAKE_PUT(&beam, PROCESS + BEAM_PROCESS_STACK, HEAP + 0x800);
	FAKE_PUT(&beam, HEAP + 0x800, fake_pc('b'), EXIT_PC, fake_pc('a'));
	assert_frames(0, "m:c/2 m:b/1 whole");

	FAKE_PUT(&beam, HEAP + 0x808, SMALL);
	assert_frames(0, "BEAM cut");
}

static void a_process_that_ends_does_not_get_its_neighbours_stack(void **state)
{
	INIT(fake_pc('a'));
	assert_frames(0, "m:c/2 m:a/0 whole");

	FAKE_PUT(&beam, HEAP_END, SMALL, fake_pc('b'), EXIT_PC);
	FAKE_PUT(&beam, PROCESS + BEAM_PROCESS_STACK, HEAP_END);
	beam.sample.registers[RSP] = HEAP_END;
	beam.sample.registers[RIP] = EXIT_PC;
	assert_frames(0, "BEAM whole");
	call_c(0xc358658b49); /* mov rsp, [r13 + 88]; ret */
	assert_frames(0, "BEAM whole");
}

static void the_scheduler_has_no_erlang_frames(void **state)
{
	INIT(fake_pc('a'));
	call_c(0xc58949); /* mov r13, rax */
	assert_frames(0, "BEAM whole");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(terms_frame_pointers_and_repeats_are_passed),
		cmocka_unit_test(an_empty_slot_holds_no_caller),
		cmocka_unit_test(a_hint_does_not_outlive_its_function),
		cmocka_unit_test(unwinding_tells_which_saved_word_is_the_top),
		cmocka_unit_test(a_stack_is_followed_while_it_moves),
		cmocka_unit_test(a_process_that_ends_does_not_get_its_neighbours_stack),
		cmocka_unit_test(the_scheduler_has_no_erlang_frames),
	};

	/* The walk is compiled for the machine that runs it. */
	return HAS_LINK_REGISTER ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
