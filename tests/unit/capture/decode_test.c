#include "capture/decode.h"

#include "unit.h"

struct record {
	uint64_t words[128];
	size_t size;
};

static void add(struct record *record, const void *bytes, size_t size)
{
	memcpy((uint8_t *)record->words + record->size, bytes, size);
	record->size += size;
}

/* Each word of the piece holds its own address. */
static void add_memory(struct record *record, uint64_t address, uint32_t size)
{
	add(record, &(struct section){ SECTION_MEMORY, size + 8 }, sizeof(struct section));
	add(record, &address, 8);
	for (uint64_t at = address; at < address + size; at += 8)
		add(record, &at, 8);
}

static struct record make_record(void)
{
	struct record record = { 0 };
	struct sample_record head = { .pid = 7, .tid = 8, .user_stack = RECORD_STACK_COPIED };

	memset(head.comm, 'x', sizeof(head.comm));
	add(&record, &head, sizeof(head));
	add(&record, &(struct section){ SECTION_KERNEL_FRAMES, 16 }, sizeof(struct section));
	add(&record, (uint64_t[]){ 0xa, 0xb }, 16);
	add_memory(&record, 0x2010, 32);
	add_memory(&record, 0x2000, 32);
	add_memory(&record, 0x2018, 8);
	add_memory(&record, 0x1000, 16);
	return record;
}

static void pieces_come_sorted_and_apart(void **state)
{
	struct record record = make_record();
	struct stack_key key;
	struct event *event = decode_sample(cursor_over(record.words, record.size), 2, &key);
	const struct sample *sample = &event->sample;
	uint64_t end = 0, total = 0;

	assert_int_equal(event->pid, 7);
	assert_int_equal(strlen(sample->comm), COMM_SIZE - 1);
	assert_int_equal(sample->kernel_frames.addresses[1], 0xb);
	assert_true(sample->kernel_frames.cut);
	for (size_t i = 0; i < sample->piece_count; i++) {
		assert_true(sample->pieces[i].address >= end);
		assert_memory_equal(sample->pieces[i].bytes, &sample->pieces[i].address, 8);
		end = sample->pieces[i].address + sample->pieces[i].size;
		total += sample->pieces[i].size;
	}
	assert_int_equal(total, 16 + 48);
	event_release(event);
}

static void a_chain_comes_with_the_link_register(void **state)
{
	struct record record = make_record();
	struct link_registers link = { .pc = 0x10, .lr = 0x20 };
	struct stack_key key;

	add(&record, &(struct section){ SECTION_LINK, sizeof(link) }, sizeof(struct section));
	add(&record, &link, sizeof(link));

	struct event *event = decode_sample(cursor_over(record.words, record.size), 2, &key);
	assert_int_equal(event->sample.registers[30], link.lr);
	assert_int_equal(event->sample.registers[32], link.pc);
	event_release(event);
}

static struct event *decode_wait(struct wait_start_record wait, uint32_t wait_bytes, bool is_swept)
{
	struct record record = make_record();
	struct sleeper_record sleeper = { .switch_count = 9, .exe_bytes = 10, .is_only_thread = 1 };
	struct stack_key key;

	add(&record, &(struct section){ SECTION_WAIT, wait_bytes }, sizeof(struct section));
	add(&record, &wait, wait_bytes);
	if (is_swept) {
		add(&record, &(struct section){ SECTION_SLEEPER, sizeof(sleeper) },
		    sizeof(struct section));
		add(&record, &sleeper, sizeof(sleeper));
	}
	return decode_sample(cursor_over(record.words, record.size), 2, &key);
}

static void a_wait_comes_with_its_start_and_its_sleeper(void **state)
{
	struct wait_start_record fields = { 3, 4, 5, RECORD_UNINTERRUPTIBLE, .site = 6 };

	for (int is_swept = 0; is_swept < 2; is_swept++) {
		struct event *event = decode_wait(fields, sizeof(fields), is_swept);
		const struct wait_start *wait = &event->sample.wait;

		assert_int_equal(wait->id, 3);
		assert_int_equal(wait->thread, 4);
		assert_int_equal(wait->since_ns, 5);
		assert_int_equal(wait->state, WAIT_UNINTERRUPTIBLE);
		assert_int_equal(wait->is_swept, is_swept);
		assert_int_equal(event->sample.sleeper.switch_count, is_swept ? 9 : 0);
		assert_int_equal(event->sample.sleeper.exe_bytes, is_swept ? 10 : 0);
		assert_int_equal(event->sample.sleeper.is_only_thread, is_swept);
		event_release(event);
	}
}

static void a_malformed_wait_is_refused(void **state)
{
	struct wait_start_record fields = { .id = 1 };

	assert_null(decode_wait(fields, sizeof(fields) - 8, false));
	fields.state = RECORD_RUNNABLE + 1;
	assert_null(decode_wait(fields, sizeof(fields), false));
}

static void a_record_cut_within_a_section_is_refused(void **state)
{
	struct record record = make_record();
	struct stack_key key;

	assert_null(decode_sample(cursor_over(record.words, record.size - 8), 127, &key));
	assert_null(decode_sample(cursor_over(record.words, 16), 127, &key));
	assert_null(decode_lifecycle(cursor_over(record.words, 16)));
	assert_null(decode_side_band(cursor_over(record.words, 12)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_come_sorted_and_apart),
		cmocka_unit_test(a_chain_comes_with_the_link_register),
		cmocka_unit_test(a_wait_comes_with_its_start_and_its_sleeper),
		cmocka_unit_test(a_malformed_wait_is_refused),
		cmocka_unit_test(a_record_cut_within_a_section_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
