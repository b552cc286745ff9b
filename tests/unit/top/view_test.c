#include "top/view.h"

#include <string.h>

#include "base/clock.h"
#include "profile/waits.h"
#include "top/history.h"
#include "top/keys.h"
#include "top/render.h"
#include "unit.h"

static void add(struct profile *profile, int pid, const char *container, const char *stack,
		uint64_t count)
{
	AUTO(free) char *copy = xstrdup(stack);
	struct label labels[] = { { .key = LABEL_PROCESS, .text = copy },
				  { .key = LABEL_PID, .number = pid },
				  { .key = LABEL_CONTAINER_ID, .text = container } };
	uint32_t ids[8];
	size_t depth = 0;

	for (char *rest = copy; rest; depth++) {
		struct frame frame = { strsep(&rest, ";"),
				       .kind = depth ? FRAME_NATIVE : FRAME_ROOT };

		if (frame.name[0] == '[')
			frame.kind = FRAME_MARKER;
		ids[depth] = profile_intern_frame(profile, frame);
	}
	profile_add_stack(profile, (struct stack){ frame_path_over(ids), depth, .count = count,
						   .labels_id = profile_intern_labels(
							   profile, labels, container ? 3 : 2) });
}

static struct slice a_second(uint64_t db_count)
{
	struct profile *profile = profile_new(MIB);

	profile_set_info(profile, &(struct profile_info){
					  .duration_ns = NS_PER_S,
					  .weighed = { .type = "cpu", .unit = "nanoseconds" },
					  .period = 10 * NS_PER_MS });
	add(profile, 1, "shop", "web;main;parse;copy", 30);
	add(profile, 1, "shop", "web;main;send;copy", 10);
	add(profile, 1, "shop", "web;main;parse", 20);
	add(profile, 2, NULL, "db;main;scan;scan", db_count);
	return (struct slice){ .profile = profile };
}

static void assert_rows(const struct view *view, enum pane pane, const char *wanted)
{
	char text[256] = "";

	vector_for_each(row, &view->listing.panes[pane])
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s=%d ", row->name,
			 (int)row->total);
	assert_string_equal(text, wanted);
}

static void press(struct view *view, const char *keys)
{
	for (; *keys; keys++)
		assert_int_equal(view_press(view, *keys), REQUEST_NONE);
}

#define ALL_OWNERS "web (shop)=60 db=25 "
#define ALL_FUNCTIONS "copy=40 scan=25 parse=50 main=85 send=10 "

static void keys_lead_to_rows(void **state)
{
	static const struct {
		const char *keys, *owners, *functions;
		size_t stacks_to_save;
	} cases[] = {
		{ "", ALL_OWNERS, ALL_FUNCTIONS, 4 },
		{ "s", ALL_OWNERS, "main=85 parse=50 copy=40 scan=25 send=10 ", 4 },
		{ "c", "shop=60 [host]=25 ", ALL_FUNCTIONS, 4 },
		{ "cj\n", "db=25 ", "scan=25 main=25 ", 1 },
		{ "cc", "web=60 db=25 ", ALL_FUNCTIONS, 4 },
		{ "cc\n", "web (shop)=60 ", "copy=40 parse=50 main=60 send=10 ", 3 },
		{ "cj\n\033ccccc", ALL_OWNERS, ALL_FUNCTIONS, 4 },
		{ "\t\n", "web (shop)=40 ", "parse=30 send=10 ", 2 },
		{ "\t\nj\n", "web (shop)=10 ", "main=10 ", 1 },
		{ "\t\nj\n\n\n", "web (shop)=10 ", "[no caller]=10 ", 1 },
		{ "\tj\n", "db=25 ", "main=25 ", 1 },
		{ "/PARq\177\n", "web (shop)=50 ", "parse=50 ", 2 },
		{ "/d\n", "db=25 web (shop)=10 ", "send=10 scan=25 main=35 ", 2 },
		{ "/n\n", ALL_OWNERS, "scan=25 main=85 send=10 ", 4 },
		{ "/db\n", "db=25 ", "scan=25 main=25 ", 1 },
		{ "/2\n", "db=25 ", "scan=25 main=25 ", 1 },
		{ "/db\n\033", ALL_OWNERS, ALL_FUNCTIONS, 4 },
		{ "/none\nj\n\t\n", "", "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct view view = { .query.owners = SUBJECT_PROCESS };

		view_show(&view, a_second(25));
		press(&view, cases[i].keys);
		assert_rows(&view, PANE_OWNERS, cases[i].owners);
		assert_rows(&view, PANE_FUNCTIONS, cases[i].functions);
		assert_int_equal(profile_stack_count(view.listing.shown), cases[i].stacks_to_save);
		view_done(&view);
	}
}

static void short_lived_processes_add_up_as_a_program(void **state)
{
	struct view view = { .query.owners = SUBJECT_PROGRAM };
	struct slice slice = a_second(25);

	for (int pid = 10; pid < 50; pid++) {
		add(slice.profile, pid, NULL, "grep;main", 1);
		add(slice.profile, pid, NULL, "grep;main;match", 1);
	}
	view_show(&view, slice);
	assert_rows(&view, PANE_OWNERS, "grep=80 web=60 db=25 ");
	assert_int_equal(view.listing.panes[PANE_OWNERS].items[0].process_count, 40);
	press(&view, "\n");
	assert_int_equal(view.listing.panes[PANE_OWNERS].count, 40);
	view_done(&view);
}

static void the_name_of_a_wait_lists_the_functions_in_it(void **state)
{
	struct view view = { .query.owners = SUBJECT_PROCESS };
	struct profile *wall = profile_new(MIB);

	profile_set_info(wall, &(struct profile_info){ .counted = column_of(QUANTITY_WALL_TIME) });
	add(wall, 1, NULL, "web;nap;[sleep]", 9);
	add(wall, 2, NULL, "db;save;[io-wait]", 4);
	view_show(&view, (struct slice){ .profile = wall });
	press(&view, "/io-");
	assert_rows(&view, PANE_FUNCTIONS, "[io-wait]=4 ");
	press(&view, "wait");
	assert_rows(&view, PANE_OWNERS, "db=4 ");
	assert_rows(&view, PANE_FUNCTIONS, "save=4 [io-wait]=4 ");
	view_done(&view);
}

static void a_container_is_found_by_its_pod(void **state)
{
	struct view view = { .query.owners = SUBJECT_CONTAINER };
	struct slice slice = a_second(25);
	struct label labels[] = { { .key = LABEL_CONTAINER_ID, .text = "c0ffee" },
				  { .key = LABEL_CONTAINER, .text = "app" },
				  { .key = LABEL_NAMESPACE, .text = "prod" },
				  { .key = LABEL_POD, .text = "till-2" } };
	uint32_t root = frame_path_at(profile_stack(slice.profile, 0).frames, 0);
	uint32_t labels_id = profile_intern_labels(slice.profile, labels, ARRAY_SIZE(labels));

	profile_add_stack(slice.profile, (struct stack){ frame_path_over(&root), 1, .count = 7,
							 .labels_id = labels_id });
	view_show(&view, slice);
	press(&view, "/till");
	assert_rows(&view, PANE_OWNERS, "app in prod/till-2=7 ");
	view_done(&view);
}

static void the_cursor_stays_with_its_row(void **state)
{
	struct view view = { .query.owners = SUBJECT_PROCESS };

	view_show(&view, a_second(25));
	press(&view, "j");
	view_show(&view, a_second(99));
	press(&view, "\n");
	assert_string_equal(view.query.steps[0].name, "2 db");
	view_done(&view);
}

static void the_window_is_bounded_in_time_and_memory(void **state)
{
	struct history history = { .window_ns = 3 * NS_PER_S, .max_bytes = SIZE_MAX };
	struct view view = { .query.owners = SUBJECT_PROCESS };

	for (uint64_t count = 1; count <= 5; count++)
		history_add(&history, a_second(count));
	view_show(&view, history_sum(&history));
	assert_rows(&view, PANE_OWNERS, "web (shop)=180 db=12 ");

	history.max_bytes = 1;
	history_add(&history, a_second(25));
	view_show(&view, history_sum(&history));
	assert_rows(&view, PANE_OWNERS, ALL_OWNERS);
	history_done(&history);
	view_done(&view);
}

static void any_keys_at_any_size_fill_the_screen_and_no_more(void **state)
{
	static const char keys[] = "\t\n\n\033jksc/p?a";
	struct surroundings around = { .notice = "a notice that is wider than a narrow screen" };
	struct view view = { .query.owners = SUBJECT_PROCESS };
	uint64_t random = 1;

	for (int i = 0; i < 2000; i++) {
		struct page page = { .width = 1 + next_random(&random) % 90,
				     .height = 1 + next_random(&random) % 30 };

		if (i % 50 == 49)
			view_show(&view, a_second(next_random(&random) % 99));
		view_press(&view, keys[next_random(&random) % strlen(keys)]);
		render_screen(&view, &around, &page);
		assert_int_equal(page.lines.count, page.height);
		vector_for_each(line, &page.lines)
			assert_true(strlen(line->text) <= page.width);
		page_done(&page);
	}
	view_done(&view);
}

static void assert_table(struct slice slice, size_t line, const char *wanted)
{
	struct view view = { .query.owners = SUBJECT_PROCESS };
	struct page page = { .width = 80, .height = SIZE_MAX };

	view_show(&view, slice);
	render_table(&view, &(struct surroundings){ 0 }, &page);
	assert_string_equal(page.lines.items[line].text, wanted);
	page_done(&page);
	view_done(&view);
}

static void figures_are_time(void **state)
{
	struct profile *wall = profile_new(MIB);

	assert_table(a_second(20), 4, "   60.0%   75.0%    0.0%       1  web (shop)");
	assert_table(a_second(20), 7, "   50.0%   50.0%   0.40s   0.40s  copy");

	profile_set_info(wall, &(struct profile_info){ .duration_ns = NS_PER_S,
						       .counted = column_of(QUANTITY_WALL_TIME) });
	add(wall, 1, NULL, "web;main;nap;[sleep]", 900000);
	add(wall, 1, NULL, "web;main;save;[io-wait]", 400000);
	add(wall, 1, NULL, "web;main;[runnable]", 200000);
	add(wall, 1, NULL, "web;main", 500000);
	waits_recount(wall, QUANTITY_WALL_TIME);
	assert_table((struct slice){ .profile = wall }, 4,
		     "    2.00  100.0%   75.0%   20.0%   10.0%       1  web");
}

static void a_wait_is_its_waiters_and_a_quota_has_a_column(void **state)
{
	for (size_t line = 4; line <= 6; line += 2) {
		struct profile *waits = profile_new(MIB);

		profile_set_info(waits, &(struct profile_info){
						.duration_ns = NS_PER_S,
						.counted = column_of(QUANTITY_OFF_CPU_TIME) });
		add(waits, 1, NULL, "web;save;[io-wait];[woken by];disk;flush", 750000);
		add(waits, 1, NULL, "web;parse;[throttled]", 250000);
		assert_table((struct slice){ .profile = waits }, line,
			     line == 4 ? "    1.00  100.0%   75.0%    0.0%   25.0%       1  web"
				       : "   75.0%   75.0%   0.75s   0.75s  save");
	}
}

static void names_are_harmless_and_fit(void **state)
{
	static const char *const cases[][2] = {
		{ "123456", "123456" },		 { "1234567", "12345~" }, { "\033[2J\a", "?[2J?" },
		{ "\xc2\x9b-\xff\r", "?\?-??" }, { "日本語", "日本語" },  { "日本語x", "日本~" },
		{ "a\xe2\x80\x8fz", "a???z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct page page = { .width = 6, .height = 1 };

		page_add(&page, STYLE_PLAIN, "%s", cases[i][0]);
		assert_string_equal(page.lines.items[0].text, cases[i][1]);
		page_done(&page);
	}
}

static void sequences_are_keys(void **state)
{
	static const struct {
		const char *bytes;
		size_t used;
		int key;
	} cases[] = {
		{ "\033[Aq", 3, KEY_UP },	 { "\033OB", 3, KEY_DOWN },
		{ "\033[6~", 4, KEY_PAGE_DOWN }, { "\033[1;5Cq", 6, KEY_UNKNOWN },
		{ "\033", 0, KEY_ESCAPE },	 { "\033\033", 1, KEY_ESCAPE },
		{ "\033[6", 0, KEY_UNKNOWN },	 { "\r", 1, KEY_ENTER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int key;

		assert_int_equal(key_decode(cases[i].bytes, strlen(cases[i].bytes), &key),
				 cases[i].used);
		assert_int_equal(key, cases[i].key);
	}
}

static void guest_time_is_not_counted_twice(void **state)
{
	struct host_load load = host_load_parse("cpu  1 2 4 8 16 32 64 128 256 512\n");

	assert_int_equal(load.user, 3);
	assert_int_equal(load.kernel, 100);
	assert_int_equal(load.all, 255);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_lead_to_rows),
		cmocka_unit_test(short_lived_processes_add_up_as_a_program),
		cmocka_unit_test(the_name_of_a_wait_lists_the_functions_in_it),
		cmocka_unit_test(a_container_is_found_by_its_pod),
		cmocka_unit_test(the_cursor_stays_with_its_row),
		cmocka_unit_test(the_window_is_bounded_in_time_and_memory),
		cmocka_unit_test(any_keys_at_any_size_fill_the_screen_and_no_more),
		cmocka_unit_test(figures_are_time),
		cmocka_unit_test(a_wait_is_its_waiters_and_a_quota_has_a_column),
		cmocka_unit_test(names_are_harmless_and_fit),
		cmocka_unit_test(sequences_are_keys),
		cmocka_unit_test(guest_time_is_not_counted_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
