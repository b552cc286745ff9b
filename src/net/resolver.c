#include "net/resolver.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <pthread.h>

struct lookup {
	bool is_done;
	int result;
	struct evutil_addrinfo *addresses;
};

DEFINE_AUTO(struct event_base *, event_base_free)

static void ignore_message(int is_warning, const char *message)
{
}

static void silence_library(void)
{
	evdns_set_log_fn(ignore_message);
}

static void on_answer(int result, struct evutil_addrinfo *addresses, void *context)
{
	*(struct lookup *)context =
		(struct lookup){ .is_done = true, .result = result, .addresses = addresses };
}

static int run_lookup(struct event_base *events, struct evdns_base *dns, const char *host,
		      uint16_t port, struct deadline deadline, struct lookup *lookup)
{
	const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM,
					       .ai_protocol = IPPROTO_TCP };
	const struct timeval slice = { .tv_usec = DEADLINE_CHECK_MS * 1000L };
	char service[sizeof("65535")];
	int rc = 0;

	snprintf(service, sizeof(service), "%u", port);

	struct evdns_getaddrinfo_request *request =
		evdns_getaddrinfo(dns, host, service, &hints, on_answer, lookup);

	while (!lookup->is_done && (rc = deadline_check(deadline)) == 0) {
		event_base_loopexit(events, &slice);
		event_base_loop(events, EVLOOP_ONCE);
	}
	if (!lookup->is_done)
		evdns_getaddrinfo_cancel(request);
	/* A cancelled query is freed by a deferred callback. */
	event_base_loop(events, EVLOOP_NONBLOCK);
	return rc;
}

int resolver_find(const char *host, uint16_t port, struct deadline deadline,
		  struct evutil_addrinfo **out, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	AUTO(event_base_free) struct event_base *events = event_base_new();
	struct lookup lookup = { 0 };

	pthread_once(&once, silence_library);

	struct evdns_base *dns = events ? evdns_base_new(events, 0) : NULL;
	if (!dns)
		return error_sys(err, -ENOMEM, "look up %s", host);

	/* Some forwarders do not keep the case of a question, and their answers would be ignored.
	 */
	evdns_base_set_option(dns, "randomize-case:", "0");
	evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");

	int rc = run_lookup(events, dns, host, port, deadline, &lookup);

	/* Left to the next call, a socket would be unwatched only after it had been closed. */
	evdns_base_clear_nameservers_and_suspend(dns);
	evdns_base_free(dns, 0);
	*out = lookup.addresses;
	if (rc < 0)
		return error_sys(err, rc, "look up %s", host);
	if (lookup.result)
		return error_set(err, -EHOSTUNREACH, "look up %s: %s", host,
				 evutil_gai_strerror(lookup.result));
	return 0;
}
