/*
 * BEAM's walk, and what is made of its frames. The input changes words of a sound process, and its
 * thread's registers. Short run: 1500 inputs
 */
#include "../../unit/runtime/beam/fake_beam.h"
#include "../fuzz.h"
#include "runtime/script/merge.h"
#include "unwind/unwinder.h"

static uint64_t next_word(struct cursor *input)
{
	uint8_t form = cursor_u8(input);

	if (form % 2)
		return cursor_uint(input, 1 + form / 2 % 8);
	return FAKE_BASE + cursor_u16(input) % (form & 2 ? FAKE_BYTES : HEAP_END - FAKE_BASE);
}

static void change(struct fake_beam *beam, struct cursor input)
{
	while (input.left) {
		uint16_t place = cursor_u16(&input);

		if (place >> 13 == 0)
			beam->sample.registers[place % SAMPLE_MAX_REGISTERS] = next_word(&input);
		else if (place >> 13 == 1)
			*fake_word(beam, REGISTERS - 8 - place % 32 * 8ULL) = next_word(&input);
		else
			beam->words[place % ((HEAP_END - FAKE_BASE) / 8)] = next_word(&input);
	}
}

static struct code_location locate(void *context, uint64_t address)
{
	return (struct code_location){ .kind = address - FAKE_BASE < FAKE_BYTES ? CODE_ANONYMOUS
										: CODE_UNMAPPED };
}

static void name_frames(const struct sample *sample)
{
	static struct unwinder *unwinder;
	AUTO(free) void *state = beam_runtime.attach(NULL, &(struct runtime_target){ 0 });
	struct script_codes *codes = script_codes_new(event_source_none, MIB);
	struct script_merger *merger = script_merger_new(codes);

	unwinder = unwinder ?: unwinder_new();

	struct user_stack_trace trace =
		unwinder_walk(unwinder, sample, &(struct code_map){ .locate = locate },
			      &(struct runtime_stepper){ beam_runtime.step, .context = state });

	script_codes_learn(codes, beam_runtime.script, &sample->script);
	script_merge(merger, beam_runtime.script, NULL, NULL, sample, &trace);
	for (size_t i = 0; i < trace.count; i++) {
		fuzz_touch_string(trace.frames[i].name);
		fuzz_touch_string(trace.frames[i].file);
	}
	script_merger_free(merger);
	script_codes_free(codes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fake_beam beam;
	__u64 hints[SCRIPT_HINT_SLOTS] = { 0 };

	fake_beam_init(&beam, (uint64_t[]){ fake_pc('b'), 0x3b, fake_pc('a') }, 3);
	event_release(fake_beam_walk(&beam, hints));
	change(&beam, cursor_over(data, size));

	struct event *event = fake_beam_walk(&beam, hints);

	FUZZ_CHECK(event && event->sample.script.frame_count <= SCRIPT_MAX_FRAMES);
	event->sample.user_stack = USER_STACK_COPIED;
	memcpy(event->sample.registers, beam.sample.registers, sizeof(beam.sample.registers));
	name_frames(&event->sample);
	event_release(event);
	return 0;
}
