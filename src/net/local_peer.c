/* TCP has no SO_PEERCRED, and sock_diag needs a module, so this reads the table in /proc. */
#include "net/local_peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
	FIELD_LOCAL = 1,
	FIELD_REMOTE = 2,
	FIELD_UID = 7,
	FIELD_INODE = 9,
	FIELD_COUNT
};

/* As the table spells it. An IPv6 socket may have connected to a mapped IPv4 address. */
static char *spell(const struct sockaddr_storage *address, bool as_ipv6)
{
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;

	memcpy(&v4, address, sizeof(v4));
	memcpy(&v6, address, sizeof(v6));

	uint32_t words[4] = { 0, 0, htonl(0xffff), v4.sin_addr.s_addr };

	if (!as_ipv6)
		return xasprintf("%08X:%04X", words[3], ntohs(v4.sin_port));
	if (address->ss_family == AF_INET6)
		memcpy(words, &v6.sin6_addr, sizeof(words));
	return xasprintf("%08X%08X%08X%08X:%04X", words[0], words[1], words[2], words[3],
			 ntohs(v4.sin_port));
}

static bool find_in_table(const struct sockaddr_storage *peer, const struct sockaddr_storage *own,
			  bool is_ipv6, uid_t *uid)
{
	AUTO(fclose)
	FILE *table = fopen(is_ipv6 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp", "re");
	AUTO(free) char *local = spell(peer, is_ipv6);
	AUTO(free) char *remote = spell(own, is_ipv6);
	char line[512];

	while (table && fgets(line, sizeof(line), table)) {
		char *fields[FIELD_COUNT], *rest = line;
		size_t count = 0;

		while (count < FIELD_COUNT && (fields[count] = strtok_r(rest, " ", &rest)))
			count++;
		/* A socket that was closed has no inode, and shows as root's. */
		if (count < FIELD_COUNT || strcmp(fields[FIELD_LOCAL], local) != 0 ||
		    strcmp(fields[FIELD_REMOTE], remote) != 0 ||
		    strcmp(fields[FIELD_INODE], "0") == 0)
			continue;
		*uid = (uid_t)strtoul(fields[FIELD_UID], NULL, 10);
		return true;
	}
	return false;
}

int local_peer_uid(int fd, uid_t *uid)
{
	struct sockaddr_storage own = { 0 }, peer = { 0 };
	socklen_t own_len = sizeof(own), peer_len = sizeof(peer);

	if (getsockname(fd, (struct sockaddr *)&own, &own_len) < 0 ||
	    getpeername(fd, (struct sockaddr *)&peer, &peer_len) < 0)
		return -errno;
	if (own.ss_family == AF_INET && find_in_table(&peer, &own, false, uid))
		return 0;
	return find_in_table(&peer, &own, true, uid) ? 0 : -ENOENT;
}
