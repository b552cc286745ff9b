#include "base/io/read_scope.h"

#include <errno.h>

static _Thread_local struct read_scope *innermost;

void read_scope_open(struct read_scope *scope)
{
	*scope = (struct read_scope){ .outer = innermost };
	innermost = scope;
}

void read_scope_close(struct read_scope *scope)
{
	innermost = scope->outer;
}

void read_scope_fail(int rc)
{
	for (struct read_scope *scope = innermost; scope; scope = scope->outer) {
		if (scope->rc != -ENOMEM)
			scope->rc = rc;
	}
}
