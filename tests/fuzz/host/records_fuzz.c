/*
 * The records of the BPF programs and of perf, much of which comes from the sampled processes.
 * The input is a series of them, each after a byte for its ring and two for its length.
 */
#include "../fuzz.h"
#include "capture/decode.h"
#include "capture/waits/wait_ledger.h"

#define MAX_THREADS 4

static void check_string(struct script_string string)
{
	fuzz_touch(string.bytes, string.size);
	FUZZ_CHECK(!string.size || (uintptr_t)string.bytes % string.char_bytes == 0);
}

static void check_script(const struct script_stack *stack)
{
	fuzz_touch(stack->frames, stack->frame_count * sizeof(*stack->frames));
	for (size_t i = 0; i < stack->code_count; i++) {
		const struct script_code *code = &stack->codes[i];

		check_string(code->name);
		check_string(code->file);
		check_string(code->owner);
		fuzz_touch(code->lines.bytes, code->lines.size);
	}
}

static void check_sample(const struct sample *sample)
{
	FUZZ_CHECK(!sample->comm[COMM_SIZE - 1] && !sample->thread_comm[COMM_SIZE - 1]);
	fuzz_touch_string(sample->cgroup_name);
	fuzz_touch(sample->kernel_frames.addresses, sample->kernel_frames.count * sizeof(uint64_t));
	fuzz_touch(sample->user_frames.addresses, sample->user_frames.count * sizeof(uint64_t));
	for (size_t i = 0; i < sample->piece_count; i++) {
		const struct stack_piece *piece = &sample->pieces[i];

		fuzz_touch(piece->bytes, piece->size);
		FUZZ_CHECK(!i || (piece->address > piece[-1].address &&
				  piece->address - piece[-1].address >= piece[-1].size));
	}
	check_script(&sample->script);
}

static void check(const struct event *event)
{
	if (event->type == EVENT_SAMPLE)
		check_sample(&event->sample);
	else if (event->type == EVENT_MAPPING)
		fuzz_touch_string(event->mapping.path);
	else if (event->type == EVENT_KERNEL_SYMBOL)
		fuzz_touch_string(event->kernel_symbol.name);
	else if (event->type == EVENT_WAIT_REPORT)
		fuzz_touch(event->wait_report.shares,
			   event->wait_report.share_count * sizeof(struct wait_share));
}

static struct event *decode(uint8_t ring, struct cursor record)
{
	struct stack_key key;

	if (ring == 'l')
		return decode_lifecycle(record);
	if (ring == 'p')
		return decode_side_band(record);
	return wait_ledger_is_report(record) ? wait_ledger_decode(record)
					     : decode_sample(record, MAX_CHAIN_FRAMES, &key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct wait_ledger ledger = wait_ledger_make(MAX_THREADS, 0);

	for (struct cursor rest = cursor_over(data, size); rest.left;) {
		uint8_t ring = cursor_u8(&rest);
		struct cursor record = cursor_take(&rest, cursor_u16(&rest));

		if (!record.left)
			continue;

		/* The ring's memory is used again, so an event must not point into it. */
		void *copy = xmemdup(record.pos, record.left);
		struct event *event = decode(ring, cursor_over(copy, record.left));

		free(copy);
		if (!event)
			continue;
		wait_ledger_enter(&ledger, event);
		check(event);
		event_release(event);
	}
	wait_ledger_done(&ledger);
	return 0;
}
