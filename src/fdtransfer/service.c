#include "fdtransfer/service.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/host/capabilities.h"
#include "fdtransfer/client.h"
#include "fdtransfer/listener.h"
#include "proc/procfs.h"

#define MAX_CLIENTS 64
#define PRUNE_EVERY_NS (5 * NS_PER_S)

enum {
	WAIT_STOP,
	WAIT_TARGET,
	WAIT_LISTENER,
	WAIT_CLIENTS
};

struct fd_service {
	struct fd_service_options options;
	int target_fd; /* a pidfd, or -1 when serving a user */
	struct listener listener;
	struct client_commons commons;
	struct client *clients[MAX_CLIENTS];
	size_t client_count;
};

static int pin_target(struct fd_service *service, struct listener_place *place, struct error *err)
{
	pid_t pid = service->options.pid;
	AUTO(free) char *path = xasprintf("/proc/%d", pid);
	struct stat info;

	service->target_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (service->target_fd < 0 || stat(path, &info) < 0)
		return error_sys(err, -errno, "process %d", pid);
	place->uid = info.st_uid;
	place->gid = info.st_gid;
	return 0;
}

int fd_service_open(const struct fd_service_options *options, struct fd_service **out,
		    struct error *err)
{
	AUTO(fd_service_free) struct fd_service *service = xmalloc(sizeof(*service));
	struct listener_place place = { options->socket_path, options->pid, options->uid,
					getegid() };

	*service = (struct fd_service){ .options = *options,
					.target_fd = -1,
					.listener = LISTENER_CLOSED,
					.commons = { .events = TALLY_EMPTY, .kallsyms_fd = -1 } };
	if (!capability_is_held(CAP_PERFMON) && !capability_is_held(CAP_SYS_ADMIN))
		return error_unfit(err, -EPERM, "opening others' perf events takes root; use sudo");

	int rc = procfs_check_own(err);
	if (rc == 0 && options->pid)
		rc = pin_target(service, &place, err);
	if (rc == 0)
		rc = listener_open(&service->listener, &place, err);
	if (rc < 0)
		return rc;
	*out = TAKE(service);
	return 0;
}

void fd_service_free(struct fd_service *service)
{
	listener_close(&service->listener);
	for (size_t i = 0; i < service->client_count; i++)
		client_free(service->clients[i]);
	tally_done(&service->commons.events);
	auto_close(&service->commons.kallsyms_fd);
	auto_close(&service->target_fd);
	free(service);
}

static const char *objection_to(const struct fd_service *service, const struct ucred *who)
{
	if (!who->pid)
		return "it is outside our PID namespace";
	if (service->options.pid && who->pid != service->options.pid)
		return "it is not the process that --pid names";
	if (!service->options.pid && who->uid != service->options.uid)
		return "it is not of the user that --uid names";
	return service->client_count == MAX_CLIENTS ? "too many connections are open" : NULL;
}

static bool target_has_ended(const struct fd_service *service)
{
	struct pollfd target = { .fd = service->target_fd, .events = POLLIN };

	return poll(&target, 1, 0) > 0;
}

static void admit(struct fd_service *service)
{
	AUTO(close)
	int fd = accept4(service->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	AUTO(peer_free) struct peer *peer = NULL;
	struct ucred who;
	socklen_t len = sizeof(who);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len) < 0)
		return;

	const char *objection = objection_to(service, &who);
	/* If the target lives after /proc was opened, its pid has not been reused. */
	if (!objection && (peer_open(who.pid, who.uid, &peer) < 0 || target_has_ended(service)))
		objection = "it is not to be found in /proc";
	if (objection) {
		client_log_refusal(&service->commons, who.pid, objection);
		return;
	}
	log_verbose("serving process %d", who.pid);
	service->clients[service->client_count++] =
		client_new(TAKE_FD(fd), TAKE(peer), &service->commons);
	/* The profiler's next session needs the path, and may begin before this one is over. */
	if (service->options.pid)
		listener_close(&service->listener);
}

static void serve_clients(struct fd_service *service, const struct pollfd *waits, bool prunes)
{
	for (size_t i = service->client_count; i > 0; i--) {
		struct client *client = service->clients[i - 1];

		if (prunes)
			client_prune(client);
		if (waits[i - 1].revents && !client_serve(client)) {
			client_free(client);
			service->clients[i - 1] = service->clients[--service->client_count];
		}
	}
}

int fd_service_run(struct fd_service *service, int stop_fd, struct error *err)
{
	uint64_t start_ns = clock_now_ns(), pruned_ns = start_ns;

	while (service->listener.fd >= 0 || service->client_count) {
		struct pollfd waits[WAIT_CLIENTS + MAX_CLIENTS] = {
			[WAIT_STOP] = { .fd = stop_fd, .events = POLLIN },
			[WAIT_TARGET] = { .fd = service->target_fd, .events = POLLIN },
			[WAIT_LISTENER] = { .fd = service->listener.fd, .events = POLLIN },
		};
		uint64_t now_ns = clock_now_ns(), wait_ns = PRUNE_EVERY_NS;
		bool prunes = now_ns - pruned_ns >= PRUNE_EVERY_NS;

		if (service->options.pid && !service->client_count) {
			if (now_ns - start_ns >= service->options.timeout_ns)
				return error_set(err, -ETIMEDOUT,
						 "process %d did not connect within the --timeout",
						 service->options.pid);
			wait_ns = service->options.timeout_ns - (now_ns - start_ns);
		}
		for (size_t i = 0; i < service->client_count; i++)
			waits[WAIT_CLIENTS + i] = client_waits_for(service->clients[i]);

		struct timespec wait = clock_timespec(wait_ns);
		if (ppoll(waits, WAIT_CLIENTS + service->client_count, &wait, NULL) < 0 &&
		    errno != EINTR)
			return error_sys(err, -errno, "wait for clients");
		if (waits[WAIT_STOP].revents || waits[WAIT_TARGET].revents)
			break;
		serve_clients(service, waits + WAIT_CLIENTS, prunes);
		if (prunes)
			pruned_ns = now_ns;
		if (waits[WAIT_LISTENER].revents)
			admit(service);
	}
	return 0;
}
