/*
 * Perl's walk, its names and the pairing of its runs. The input chooses the native loops, and then
 * damages a sound interpreter. Short run: 3000 inputs
 */
#include "../../unit/runtime/perl/fake_perl.h"
#include "../fuzz.h"
#include "runtime/perl/pairing.h"
#include "runtime/script/codes.h"

#define MAX_LOOPS 7

static void make_interpreter(struct fake_perl *perl, uint8_t choice)
{
	fake_start(perl, choice & 1 ? 32 : 44, choice & 2);
	fake_call(perl, fake_sub(perl, "caf\xe9", "Cart.pm", 0));
	fake_run(perl, "Cart.pm", 7);
	fake_link(perl, fake_push(perl, PERL_CONTEXT_EVAL | PERL_EVAL_IS_STRING));

	uint64_t context = fake_push(perl, PERL_CONTEXT_EVAL);
	fake_link(perl, context);
	fake_put(perl, context + PERL_CONTEXT_REQUIRED,
		 fake_value(perl, PERL_TYPE_STRING, FAKE_START, fake_text(perl, "Tax.pm")), 8);
	fake_push(perl, PERL_CONTEXT_DEFER);
	context = fake_call(perl, fake_sub(perl, "__ANON__", "Tax.pm", PERL_CV_IS_ANONYMOUS));
	fake_put(perl, context + PERL_CONTEXT_RETURN_OP, 0, 8);
	fake_run(perl, "Tax.pm", 3);
}

static void damage(struct fake_perl *perl, struct cursor input)
{
	while (input.left) {
		uint8_t form = cursor_u8(&input);
		uint64_t at = FAKE_START + cursor_uint(&input, 2) % perl->used;

		if (form % 2)
			fake_put(perl, at & ~7ULL, FAKE_START + cursor_uint(&input, 2) % FAKE_BYTES,
				 8);
		else
			fake_put(perl, at, cursor_uint(&input, 1 + form / 2 % 8), 1 + form / 2 % 8);
	}
}

static void describe(const struct script_stack *stack)
{
	struct script_codes *codes = script_codes_new(event_source_none, MIB);

	script_codes_learn(codes, perl_runtime.script, stack);
	for (size_t i = 0; i < stack->frame_count; i++) {
		struct script_source source = script_codes_find(codes, &stack->frames[i]);

		fuzz_touch_string(source.name);
		fuzz_touch_string(source.file);
	}
	script_codes_free(codes);
}

static void pair(const struct script_stack *stack, uint32_t choice)
{
	struct user_frame natives[MAX_LOOPS];
	struct perl_loops loops = { .count = choice & MAX_LOOPS };
	struct user_stack_trace native = { natives, loops.count,
					   .truncation = choice & 8 ? TRUNCATION_STACK_CAP
								    : TRUNCATION_NONE };
	AUTO(free)
	struct script_frame *frames = xmemdup(stack->frames, stack->frame_count * sizeof(*frames));

	for (size_t i = 0; i < loops.count; i++) {
		natives[i] = (struct user_frame){ .sp = FAKE_STACK + 64 * i };
		loops.items[i] = (struct perl_loop){ i, natives[i].sp + 64,
						     (choice >> (4 + 2 * i)) % PERL_ENTRY_COUNT };
	}

	size_t count = perl_pair(&loops, stack, frames, &native);
	FUZZ_CHECK(count <= stack->frame_count && native.count <= loops.count);
	FUZZ_CHECK(!count || (frames[count - 1].is_entry && frames[count - 1].stack_address));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fake_perl perl;
	struct cursor input = cursor_over(data, size);
	uint32_t choice = cursor_u32(&input);

	make_interpreter(&perl, (uint8_t)(choice >> 24));
	damage(&perl, input);

	struct event *event = fake_walk(&perl, choice >> 23 & 1);
	FUZZ_CHECK(event && event->sample.script.frame_count <= SCRIPT_MAX_FRAMES);
	FUZZ_CHECK(input.left || event->sample.script.frame_count == 6);
	describe(&event->sample.script);
	if (event->sample.script.frame_count)
		pair(&event->sample.script, choice);
	event_release(event);
	return 0;
}
