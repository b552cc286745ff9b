#include "net/listen_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

static bool set_host(struct listen_address *address, char *host, in_port_t port)
{
	struct sockaddr_in *v4 = (struct sockaddr_in *)&address->socket;
	struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)&address->socket;
	size_t len = strlen(host);

	if (host[0] == '[' && host[len - 1] == ']') {
		host[len - 1] = '\0';
		*v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		address->len = sizeof(*v6);
		return inet_pton(AF_INET6, host + 1, &v6->sin6_addr) == 1;
	}
	*v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
	address->len = sizeof(*v4);
	return !len || inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
				 &v4->sin_addr) == 1;
}

int listen_address_parse(const char *text, struct listen_address *out, struct error *err)
{
	const char *colon = strrchr(text, ':');

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
		AUTO(free) char *host = xstrndup(text, (size_t)(colon - text));
		unsigned long port = strtoul(colon + 1, NULL, 10);

		if (port <= UINT16_MAX && set_host(out, host, htons((uint16_t)port)))
			return 0;
	}
	return error_usage(err, -EINVAL,
			   "'%s' is no address and port, like 127.0.0.1:6060, [::1]:6060 or :6060",
			   text);
}

bool listen_address_is_loopback(const struct listen_address *address)
{
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address->socket;
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&address->socket;

	if (address->socket.ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *listen_address_text(const struct listen_address *address)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getnameinfo((const struct sockaddr *)&address->socket, address->len, host, sizeof(host),
		    port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	return address->socket.ss_family == AF_INET6 ? xasprintf("[%s]:%s", host, port)
						     : xasprintf("%s:%s", host, port);
}
