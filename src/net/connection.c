#include "net/connection.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "net/resolver.h"
#include "net/tls.h"

struct connection {
	int fd;
	SSL *tls; /* or NULL */
	struct deadline deadline;
	size_t taken, filled;
	char buffer[16 * KIB];
};

static int wait_for(int fd, short events, struct deadline deadline)
{
	struct pollfd watch = { .fd = fd, .events = events };
	int rc;

	while ((rc = deadline_check(deadline)) == 0 && poll(&watch, 1, DEADLINE_CHECK_MS) <= 0)
		continue;
	return rc;
}

static int connect_to(const struct evutil_addrinfo *address, struct deadline deadline)
{
	AUTO(close)
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int failure = 0, on = 1;
	socklen_t len = sizeof(failure);

	if (fd < 0 ||
	    (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
		return -errno;

	int rc = wait_for(fd, POLLOUT, deadline);
	if (rc < 0)
		return rc;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &len);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	return failure ? -failure : TAKE_FD(fd);
}

int connection_open(const char *host, uint16_t port, struct deadline deadline,
		    struct connection **out, struct error *err)
{
	AUTO(evutil_freeaddrinfo) struct evutil_addrinfo *addresses = NULL;
	int rc = resolver_find(host, port, deadline, &addresses, err), fd = -EHOSTUNREACH;

	if (rc < 0)
		return rc;
	for (const struct evutil_addrinfo *at = addresses; at && fd < 0; at = at->ai_next) {
		struct deadline share = deadline;
		uint64_t now_ns = clock_now_ns(), end_ns = deadline_end_ns(deadline);

		/* An address that stays silent must leave time for the next. */
		if (at->ai_next && now_ns < end_ns)
			share.end_ns = now_ns + (end_ns - now_ns) / 3;
		fd = connect_to(at, share);
	}
	if (fd < 0)
		return error_sys(err, fd, "connect to %s, port %u", host, port);

	*out = xzalloc(sizeof(**out));
	(*out)->fd = fd;
	(*out)->deadline = deadline;
	return 0;
}

void connection_free(struct connection *connection)
{
	if (!connection)
		return;
	if (connection->tls)
		SSL_free(connection->tls);
	close(connection->fd);
	free(connection);
}

/* After a call that has moved nothing and returned result: 0 once it may be made again. */
static int await_retry(struct connection *connection, ssize_t result, short events,
		       struct error *err)
{
	const char *doing = events == POLLIN ? "wait for the server" : "send to the server";

	if (connection->tls) {
		int want = SSL_get_error(connection->tls, (int)result);

		if (want != SSL_ERROR_WANT_READ && want != SSL_ERROR_WANT_WRITE)
			return tls_explain(connection->tls, err);
		events = want == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
	} else if (errno != EAGAIN && errno != EINTR) {
		return error_sys(err, -errno, "%s", doing);
	}

	int rc = wait_for(connection->fd, events, connection->deadline);
	return rc < 0 ? error_sys(err, rc, "%s", doing) : 0;
}

int connection_start_tls(struct connection *connection, const char *host, const char *ca_file,
			 struct error *err)
{
	int rc = tls_session_new(connection->fd, host, ca_file, &connection->tls, err);

	/* Nothing that came in the clear may pass for the server's words. */
	connection->taken = connection->filled = 0;
	while (rc == 0) {
		ERR_clear_error();

		int result = SSL_connect(connection->tls);
		if (result == 1)
			break;
		rc = await_retry(connection, result, POLLIN, err);
	}
	return rc;
}

int connection_write(struct connection *connection, const void *bytes, size_t len,
		     struct error *err)
{
	int rc = 0;

	for (size_t done = 0; done < len && rc == 0;) {
		const char *from = (const char *)bytes + done;
		size_t step = MIN(len - done, MIB);
		ssize_t result = connection->tls ? SSL_write(connection->tls, from, (int)step)
						 : send(connection->fd, from, step, MSG_NOSIGNAL);

		if (result > 0)
			done += (size_t)result;
		else
			rc = await_retry(connection, result, POLLOUT, err);
	}
	return rc;
}

static int refill(struct connection *connection, struct error *err)
{
	SSL *tls = connection->tls;
	int rc = deadline_check(connection->deadline);

	if (rc < 0)
		return error_sys(err, rc, "read the answer");
	while (rc == 0) {
		ssize_t result = tls ? SSL_read(tls, connection->buffer, sizeof(connection->buffer))
				     : recv(connection->fd, connection->buffer,
					    sizeof(connection->buffer), 0);

		if (result > 0 ||
		    (result == 0 && (!tls || SSL_get_error(tls, 0) == SSL_ERROR_ZERO_RETURN))) {
			connection->taken = 0;
			connection->filled = (size_t)result;
			break;
		}
		rc = await_retry(connection, result, POLLIN, err);
	}
	return rc;
}

ssize_t connection_read(struct connection *connection, size_t max, const char **bytes,
			struct error *err)
{
	int rc = connection->taken == connection->filled ? refill(connection, err) : 0;
	size_t len = MIN(max, connection->filled - connection->taken);

	*bytes = connection->buffer + connection->taken;
	connection->taken += len;
	return rc < 0 ? rc : (ssize_t)len;
}
