#include "agent/push/pusher.h"

#include <arpa/inet.h>
#include <string.h>

#include "agent/push/part.h"
#include "base/clock.h"
#include "unit.h"

static void add_stack(struct profile *profile, const char *function, const struct label *labels,
		      size_t label_count)
{
	uint32_t frame_id = profile_intern_frame(
		profile, (struct frame){ .name = function, .kind = FRAME_NATIVE });
	uint32_t labels_id = profile_intern_labels(profile, labels, label_count);

	profile_add_stack(profile,
			  (struct stack){ frame_path_over(&frame_id), 1, labels_id, .count = 1 });
}

static void services_are_containers_or_names_of_processes(void **state)
{
	const struct label pod[] = { { .key = LABEL_CONTAINER_ID, .text = "1" },
				     { .key = LABEL_NAMESPACE, .text = "shop" },
				     { .key = LABEL_POD_CONTAINER, .text = "cart" } };
	const struct label replica[] = { { .key = LABEL_CONTAINER_ID, .text = "2" },
					 pod[1],
					 pod[2] };
	const struct label chosen = { .key = "service_name", .text = "all" };
	AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);

	add_stack(profile, "f", pod, ARRAY_SIZE(pod));
	add_stack(profile, "f", replica, ARRAY_SIZE(replica));
	add_stack(profile, "f", &(struct label){ .key = LABEL_PROCESS, .text = "kworker/0:1" }, 1);
	add_stack(profile, "f", &(struct label){ .key = LABEL_PROCESS, .text = "kworker/1:2" }, 1);

	struct push_services found = push_services_of(profile, NULL, 0);

	assert_int_equal(found.count, 3);
	assert_string_equal(found.items[0].name, "shop/cart");
	assert_string_equal(found.items[1].name, "shop/cart");
	assert_string_equal(found.items[2].name, "kworker");
	assert_int_equal(found.items[2].stack_ids.count, 2);
	push_services_done(&found);

	found = push_services_of(profile, &chosen, 1);
	assert_string_equal(found.items[2].name, "all");
	push_services_done(&found);
}

static void a_part_adds_up_pids_and_leaves_the_place_to_labels(void **state)
{
	const struct grouping grouping = { { GROUP_POD, GROUP_COMM, GROUP_CONTAINER }, 3 };
	const char *const names[] = { "shop/cart-1", "java", "cart", "f" };
	AUTO(profile_free) struct profile *whole = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	uint32_t frames[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		frames[i] = profile_intern_frame(
			whole, (struct frame){ .name = names[i],
					       .kind = i < 3 ? FRAME_ROOT : FRAME_NATIVE });
	for (int pid = 1; pid <= 2; pid++) {
		const struct label labels[] = { { .key = LABEL_PID, .number = pid },
						{ .key = LABEL_POD, .text = "cart-1" } };

		profile_add_stack(whole, (struct stack){ frame_path_over(frames), 4,
							 profile_intern_labels(whole, labels, 2),
							 .count = 5 });
	}
	add_stack(whole, "of another part", NULL, 0);

	AUTO(profile_free)
	struct profile *part =
		push_part_new(whole, &grouping, (const uint32_t[]){ 0, 1 }, 2, false);
	struct stack stack = profile_stack(part, 0);

	assert_int_equal(profile_stack_count(part), 1);
	assert_int_equal(profile_frame_count(part), 2);
	assert_int_equal(stack.count, 10);
	assert_string_equal(profile_frame(part, frame_path_at(stack.frames, 0)).name, "java");
	assert_string_equal(profile_label_text(part, stack.labels_id, LABEL_POD), "cart-1");
}

/* The server never answers, so all parts stay to be counted. */
static void assert_parts(size_t stack_count, int name_len, uint64_t part_count)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof(address);
	AUTO(close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_int_equal(bind(fd, (struct sockaddr *)&address, len), 0);
	assert_int_equal(listen(fd, 2), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);

	AUTO(free) char *url = xasprintf("http://127.0.0.1:%d", ntohs(address.sin_port));
	struct push_options options = { .targets = { { &pyroscope_dialect, url, NULL },
						     { &otlp_dialect, url, NULL } },
					.spool_dir = PUSH_NO_SPOOL_DIR,
					.target_count = 2 };
	AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	AUTO(pusher_free) struct pusher *pusher = NULL;

	for (size_t i = 0; i < stack_count; i++) {
		AUTO(free) char *name = xasprintf("%0*zu", name_len, i);

		add_stack(profile, name, &(struct label){ .key = LABEL_PROCESS, .text = "big" }, 1);
	}
	assert_int_equal(pusher_new(&options, &pusher, NULL), 0);
	pusher_submit(pusher, profile);
	pusher_finish(pusher, clock_now_ns());
	for (size_t i = 0; i < options.target_count; i++)
		assert_int_equal(pusher_stats(pusher, i).dropped_parts[PUSH_DROP_SHUTDOWN],
				 part_count);
}

static void many_stacks_are_split(void **state)
{
	assert_parts(16001, 8, 4);
}

static void many_bytes_are_split(void **state)
{
	assert_parts(1500, 4000, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(services_are_containers_or_names_of_processes),
		cmocka_unit_test(a_part_adds_up_pids_and_leaves_the_place_to_labels),
		cmocka_unit_test(many_stacks_are_split),
		cmocka_unit_test(many_bytes_are_split),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
