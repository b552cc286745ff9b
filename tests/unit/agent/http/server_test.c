#include "agent/http/server.h"

#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "unit.h"

static struct {
	struct server_options options;
	struct status_board board;
	int wake_fd;
	struct windows *windows;
	struct server *server;
} rig;

static int start(void **state)
{
	struct listen_address *address = &rig.options.address;
	struct sockaddr *name = (struct sockaddr *)&address->socket;
	/* Holds the port until the server has it too. */
	AUTO(close) int holder = socket(AF_INET, SOCK_STREAM, 0);

	log_set_level(LOG_LEVEL_QUIET);
	assert_int_equal(listen_address_parse("localhost:0", address, NULL), 0);
	setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	assert_int_equal(bind(holder, name, address->len), 0);
	assert_int_equal(getsockname(holder, name, &address->len), 0);
	rig.board = STATUS_BOARD_INIT;
	rig.wake_fd = eventfd(0, 0);
	rig.windows = windows_new(rig.wake_fd, MIB);
	return server_start(&rig.options,
			    (struct server_sources){ &rig.board, .windows = rig.windows },
			    &rig.server, NULL);
}

static int stop(void **state)
{
	windows_close(rig.windows);
	server_free(rig.server);
	windows_free(rig.windows);
	return close(rig.wake_fd);
}

static int send_bytes(const char *bytes, size_t len)
{
	const struct listen_address *address = &rig.options.address;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_true(fd >= 0);
	assert_int_equal(connect(fd, (const struct sockaddr *)&address->socket, address->len), 0);
	assert_int_equal(write(fd, bytes, len), len);
	return fd;
}

static int ask(const char *target)
{
	AUTO(free) char *request = xasprintf("GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", target);

	return send_bytes(request, strlen(request));
}

/* Closes fd. Good until the next call. */
static const char *answer_on(int fd)
{
	static char text[16 * KIB];
	ssize_t len = recv(fd, text, sizeof(text) - 1, MSG_WAITALL);

	text[MAX(len, 0)] = '\0';
	close(fd);
	return text;
}

static void test_health_follows_progress(void **state)
{
	const struct {
		uint64_t progress_ns;
		const char *status;
	} steps[] = {
		{ 0, "HTTP/1.1 503" },
		{ clock_now_ns(), "HTTP/1.1 200" },
		{ clock_now_ns() - 31 * NS_PER_S, "HTTP/1.1 503" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		status_board_post(&rig.board,
				  &(struct agent_status){ .progress_ns = steps[i].progress_ns });
		assert_non_null(strstr(answer_on(ask("/healthz")), steps[i].status));
	}
}

static void add_pod(struct profile *profile, const char *name, const char *namespace,
		    const char *pod)
{
	struct label labels[] = { { .key = LABEL_NAMESPACE, .text = namespace },
				  { .key = LABEL_POD, .text = pod } };
	uint32_t frame = profile_intern_frame(profile, (struct frame){ .name = name });
	uint32_t labels_id = profile_intern_labels(profile, labels, pod ? 2 : 0);

	profile_add_stack(profile, (struct stack){ .frames = frame_path_over(&frame),
						   .depth = 1,
						   .labels_id = labels_id,
						   .count = 1 });
}

static void test_pods_are_chosen_by_glob(void **state)
{
	static const char *const cases[][2] = {
		{ "/profile", "a 1\nb 1\nc 1\nd 1\n" },
		{ "/profile?pod=web-*", "a 1\nb 1\n" },
		{ "/profile?pod=shop%2F*", "a 1\nc 1\n" },
		{ "/profile?pod=shop/web", "" },
	};
	struct slice slice = { .profile = profile_new(MIB) };

	add_pod(slice.profile, "a", "shop", "web-1");
	add_pod(slice.profile, "b", "blog", "web-2");
	add_pod(slice.profile, "c", "shop", "db");
	add_pod(slice.profile, "d", NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int fd = ask(cases[i][0]);

		while (windows_next_cut_ns(rig.windows) == UINT64_MAX)
			poll(NULL, 0, 1);
		while ((slice.cut_ns = windows_next_cut_ns(rig.windows)) != UINT64_MAX)
			windows_add(rig.windows, &(struct slice){ 0 }, &slice);

		const char *body = strstr(answer_on(fd), "\r\n\r\n");
		assert_string_equal(body ? body + 4 : "no answer", cases[i][1]);
	}
	slice_done(&slice);
}

static void test_damaged_requests_do_no_harm(void **state)
{
	static const char good[] =
		"GET /profile?seconds=1&pod=a%2Fb HTTP/1.1\r\nHost: localhost\r\n\r\n";
	static const char odd[] = "\0\r\n :%?&=/#[\xff";
	uint64_t seed = 1;

	for (int round = 0; round < 500; round++) {
		char request[sizeof(good)];

		memcpy(request, good, sizeof(good));
		for (int i = 0; i < round % 4; i++) {
			size_t at = next_random(&seed) % sizeof(request);

			request[at] = odd[next_random(&seed) % sizeof(odd)];
		}

		int fd = send_bytes(request, sizeof(request));
		shutdown(fd, SHUT_WR);

		const char *answer = answer_on(fd);
		assert_true(!answer[0] || strstr(answer, "HTTP/1.1 4") == answer);
	}
	assert_non_null(strstr(answer_on(ask("/metrics")), "hostprof_sampling 0\n"));
	assert_true(windows_next_cut_ns(rig.windows) == UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_health_follows_progress, start, stop),
		cmocka_unit_test_setup_teardown(test_pods_are_chosen_by_glob, start, stop),
		cmocka_unit_test_setup_teardown(test_damaged_requests_do_no_harm, start, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
