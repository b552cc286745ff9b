#include "capture/bpf/stack_pages.h"

#include "capture/decode.h"
#include "unit.h"

static void add(struct stack_pages *pages, uint32_t cpu, bool is_first, uint64_t address)
{
	const struct stack_page_record page = { STACK_PAGE_MARKER,
						cpu,
						is_first,
						{ SECTION_MEMORY, sizeof(address) + 16 },
						.address = address };

	assert_true(stack_pages_is_page(cursor_over(&page, sizeof(page))));
	assert_true(stack_pages_add(pages, cursor_over(&page, sizeof(page))));
}

/* The sum of the addresses of the sample's pieces. */
static uint64_t join(struct stack_pages *pages, uint32_t cpu, bool has_room, bool *capped)
{
	const struct sample_record head = { .time_ns = 7, .cpu = cpu, .has_stack_pages = true };
	struct cursor record = stack_pages_join(pages, cursor_over(&head, sizeof(head)), has_room);
	struct event *event = decode_sample(record, 1, &(struct stack_key){ 0 });
	uint64_t sum = 0;

	assert_non_null(event);
	for (size_t i = 0; i < event->sample.piece_count; i++)
		sum += event->sample.pieces[i].address;
	*capped = event->sample.capped;
	event_release(event);
	return sum;
}

static void a_sample_gets_only_its_own_pages(void **state)
{
	struct stack_pages pages = { 0 };
	bool capped;

	add(&pages, 0, true, 0x100000); /* of a sample that was lost */
	add(&pages, 1, true, 0x1000);
	add(&pages, 0, true, 0x2000);
	add(&pages, 1, false, 0x4000);
	add(&pages, 0, false, 0x8000);
	assert_int_equal(join(&pages, 0, true, &capped), 0xa000);
	assert_int_equal(join(&pages, 1, true, &capped), 0x5000);
	assert_false(capped);
	assert_int_equal(pages.held.count, 0);
	stack_pages_done(&pages);
}

static void without_room_the_stack_is_cut(void **state)
{
	struct stack_pages pages = { 0 };
	bool capped;

	add(&pages, 0, true, 0x1000);
	assert_int_equal(join(&pages, 0, false, &capped), 0);
	assert_true(capped);
	assert_int_equal(pages.held.count, 0);
	stack_pages_done(&pages);
}

static void pages_of_lost_samples_do_not_pile_up(void **state)
{
	struct stack_pages pages = { 0 };

	for (uint32_t i = 0; i < 5000; i++)
		add(&pages, i / 100, i % 100 == 0, 0x1000);
	assert_in_range(pages.held.count * COPY_STEP_BYTES, 1, 4 * MIB);
	stack_pages_done(&pages);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_gets_only_its_own_pages),
		cmocka_unit_test(without_room_the_stack_is_cut),
		cmocka_unit_test(pages_of_lost_samples_do_not_pile_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
