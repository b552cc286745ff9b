/*
 * Looks up host names, by /etc/hosts and /etc/resolv.conf, where they exist. The C library's
 * resolver has no deadline, and would load the host's shared libraries into a static program.
 */
#pragma once

#include <event2/util.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "net/deadline.h"

int resolver_find(const char *host, uint16_t port, struct deadline deadline,
		  struct evutil_addrinfo **out, struct error *err);
DEFINE_AUTO(struct evutil_addrinfo *, evutil_freeaddrinfo)
