#include "agent/http/server.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "agent/http/answer.h"
#include "agent/http/metrics.h"
#include "agent/http/token.h"
#include "base/io/sudo.h"
#include "base/log.h"
#include "base/threads/thread.h"
#include "net/local_peer.h"

#define FAREWELL_S 1

/* A request for a profile. It keeps its place until the answer is sent, which bounds memory. */
struct order {
	struct http_exchange *exchange; /* NULL if the place is free */
	struct server_query *query; /* until the answer takes it */
	struct answer *answer; /* until it is sent */
	int64_t window_id;
	int wake_fd;

	/* The agent's thread sets these, in this order. */
	struct profile *profile;
	atomic_bool is_ready;
};

struct server {
	struct server_sources sources;
	struct server_token token; /* without a path if there is none */
	bool is_on_loopback;
	struct order orders[WINDOWS_MAX_OPEN];

	struct event_base *base;
	struct http_server *http;
	int wake_fd;
	struct event *wake;
	pthread_t thread;
	bool is_running;
	atomic_bool stopping;
};

static struct order *find_order(struct server *server, const struct http_exchange *exchange)
{
	for (size_t i = 0; i < ARRAY_SIZE(server->orders); i++) {
		if (server->orders[i].exchange == exchange)
			return &server->orders[i];
	}
	return NULL;
}

static void on_window_done(void *context, struct profile *profile)
{
	struct order *order = context;

	order->profile = profile;
	order->is_ready = true;
	eventfd_write(order->wake_fd, 1);
}

/* A web page can have its own name resolve to loopback, but cannot choose the Host header. */
static bool names_loopback(const char *host)
{
	AUTO(free) char *with_port = xasprintf("%s:0", host ? host : "");
	struct listen_address address;

	return host &&
	       (listen_address_parse(host, &address, NULL) == 0 ||
		listen_address_parse(with_port, &address, NULL) == 0) &&
	       listen_address_is_loopback(&address);
}

static const char *objection_without_token(const struct server *server,
					   const struct http_exchange *exchange)
{
	uid_t uid = 0;

	if (!server->is_on_loopback)
		return "off loopback, profiles need a token";
	if (!names_loopback(http_exchange_header(exchange, "Host")))
		return "profiles need a Host header of localhost or a loopback address, or a token";
	if (local_peer_uid(http_exchange_socket(exchange), &uid) < 0 ||
	    (uid != 0 && uid != geteuid() && uid != sudo_uid()))
		return "profiles are for root and the user who started the agent; others need a token";
	return NULL;
}

static bool admit(struct server *server, struct http_exchange *exchange)
{
	if (server->token.path) {
		if (server_token_admits(&server->token,
					http_exchange_header(exchange, "Authorization")))
			return true;
		http_exchange_say(exchange, HTTP_STATUS_UNAUTHORIZED,
				  "profiles need the header 'Authorization: Bearer TOKEN'");
		return false;
	}

	const char *objection = objection_without_token(server, exchange);
	if (objection)
		http_exchange_say(exchange, HTTP_STATUS_FORBIDDEN,
				  "%s; give the agent --token-file", objection);
	return !objection;
}

static void serve_profile(struct server *server, struct http_exchange *exchange,
			  const char *default_format)
{
	struct order *order = find_order(server, NULL);
	AUTO(server_query_free) struct server_query *query = NULL;
	struct error err;

	if (!admit(server, exchange))
		return;
	if (server_query_parse(exchange, default_format, &query, &err) < 0) {
		http_exchange_say(exchange, HTTP_STATUS_BAD_REQUEST, "%s", err.text);
		return;
	}

	if (!query->duration_ns && !server->sources.folder) {
		http_exchange_say(
			exchange, HTTP_STATUS_BAD_REQUEST,
			"the agent keeps no past; give it --output-dir, with files of pprof");
		return;
	}

	bool has_room = order && answer_count_running() < WINDOWS_MAX_OPEN;
	int64_t id = has_room ? windows_open(server->sources.windows, query->duration_ns,
					     on_window_done, order)
			      : -EBUSY;
	if (id == -EBUSY) {
		http_exchange_say(exchange, HTTP_STATUS_TOO_MANY,
				  "%d profiles are being taken; try again when one has ended",
				  WINDOWS_MAX_OPEN);
	} else if (id < 0) {
		http_exchange_say(exchange, HTTP_STATUS_UNAVAILABLE, "the agent is stopping");
	} else {
		order->exchange = exchange;
		order->query = TAKE(query);
		order->window_id = id;
	}
}

static void serve_health(struct server *server, struct http_exchange *exchange)
{
	struct agent_status status = status_board_read(server->sources.board);

	if (agent_status_is_sampling(&status))
		http_exchange_say(exchange, HTTP_STATUS_OK, "ok");
	else
		http_exchange_say(exchange, HTTP_STATUS_UNAVAILABLE, "not sampling");
}

static void serve_metrics(struct server *server, struct http_exchange *exchange)
{
	struct agent_status status = status_board_read(server->sources.board);
	AUTO(evbuffer_free) struct evbuffer *body = evbuffer_new();

	metrics_write(&status, server->sources.pusher, body);
	if (server->sources.quotas) {
		struct withheld_cpu withheld = quota_watch_report(server->sources.quotas);

		metrics_write_withheld(&withheld, body);
		withheld_cpu_done(&withheld);
	}
	http_exchange_answer(exchange, HTTP_STATUS_OK, METRICS_CONTENT_TYPE, body);
}

static void on_request(void *context, struct http_exchange *exchange)
{
	const char *path = http_exchange_path(exchange);

	if (strcmp(path, "/healthz") == 0)
		serve_health(context, exchange);
	else if (strcmp(path, "/metrics") == 0)
		serve_metrics(context, exchange);
	else if (strcmp(path, "/debug/pprof/profile") == 0)
		serve_profile(context, exchange, "pprof");
	else if (strcmp(path, "/profile") == 0)
		serve_profile(context, exchange, format_default()->name);
	else
		http_exchange_say(
			exchange, HTTP_STATUS_NOT_FOUND,
			"there are /healthz, /metrics, /debug/pprof/profile and /profile");
}

static void stop_if_idle(struct server *server)
{
	for (size_t i = 0; i < ARRAY_SIZE(server->orders); i++) {
		if (server->orders[i].exchange)
			return;
	}
	if (server->stopping)
		event_base_loopbreak(server->base);
}

static void on_end(void *context, struct http_exchange *exchange)
{
	struct server *server = context;
	struct order *order = find_order(server, exchange);

	if (!order)
		return;
	windows_cancel(server->sources.windows, order->window_id);
	if (atomic_exchange(&order->is_ready, false) && order->profile)
		profile_free(TAKE(order->profile));
	if (order->query)
		server_query_free(TAKE(order->query));
	if (order->answer)
		answer_release(TAKE(order->answer));
	order->exchange = NULL;
	stop_if_idle(server);
}

static void start_answer(const struct server *server, struct order *order)
{
	const char *folder = order->query->duration_ns ? NULL : server->sources.folder;

	if (!order->profile) {
		http_exchange_say(order->exchange, HTTP_STATUS_UNAVAILABLE,
				  "the agent is stopping");
		return;
	}
	order->answer =
		answer_start(TAKE(order->query), TAKE(order->profile), folder, server->wake_fd);
	if (!order->answer)
		http_exchange_say(order->exchange, HTTP_STATUS_UNAVAILABLE,
				  "no thread can be started");
}

static void advance(const struct server *server, struct order *order)
{
	if (atomic_exchange(&order->is_ready, false))
		start_answer(server, order);
	if (!order->answer || !answer_is_ready(order->answer))
		return;

	struct answer *answer = TAKE(order->answer);
	answer_send(answer, order->exchange);
	answer_release(answer);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	for (size_t i = 0; i < ARRAY_SIZE(server->orders); i++)
		advance(server, &server->orders[i]);
	if (server->stopping)
		event_base_loopexit(server->base, &(struct timeval){ .tv_sec = FAREWELL_S });
	stop_if_idle(server);
}

static void *serve(void *context)
{
	struct server *server = context;

	event_base_dispatch(server->base);
	return NULL;
}

static int prepare_loop(struct server *server, struct error *err)
{
	server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (server->wake_fd >= 0)
		server->base = event_base_new();
	if (server->base)
		server->wake = event_new(server->base, server->wake_fd, EV_READ | EV_PERSIST,
					 on_wake, server);
	if (!server->wake || event_add(server->wake, NULL) < 0)
		return error_sys(err, -errno, "prepare the HTTP server");
	for (size_t i = 0; i < ARRAY_SIZE(server->orders); i++)
		server->orders[i].wake_fd = server->wake_fd;
	return 0;
}

static void announce(const struct server *server, const struct listen_address *address)
{
	AUTO(free) char *text = listen_address_text(address);

	log_info("listening on http://%s%s", text,
		 server->is_on_loopback || server->token.path
			 ? ""
			 : " for health and metrics; off loopback, profiles need --token-file");
}

int server_start(const struct server_options *options, struct server_sources sources,
		 struct server **out, struct error *err)
{
	AUTO(server_free) struct server *server = xzalloc(sizeof(*server));
	struct http_handler handler = { on_request, on_end, server };
	struct listen_address address = options->address;

	server->sources = sources;
	server->is_on_loopback = listen_address_is_loopback(&address);

	int rc = prepare_loop(server, err);
	if (rc == 0 && options->token_file)
		rc = server_token_init(&server->token, options->token_file, err);
	if (rc == 0)
		rc = http_server_open(server->base, &address, handler, &server->http, err);
	if (rc < 0)
		return rc;

	rc = thread_start(&server->thread, "hostprof-http", serve, server);
	if (rc < 0)
		return error_sys(err, rc, "start a thread");
	server->is_running = true;
	announce(server, &address);
	*out = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (server->is_running) {
		server->stopping = true;
		eventfd_write(server->wake_fd, 1);
		pthread_join(server->thread, NULL);
	}
	if (server->http)
		http_server_free(server->http);
	if (server->wake)
		event_free(server->wake);
	if (server->base)
		event_base_free(server->base);
	auto_close(&server->wake_fd);
	free(server);
}
