/* For the texts of runtimes that keep them as bytes. */
#pragma once

#include "base/alloc.h"
#include "base/cleanup.h"
#include "event/script_stack.h"

/* To free. It ends at a NUL. */
static inline char *script_text(struct script_string string)
{
	return xstrndup(string.size ? (const char *)string.bytes : "", string.size);
}

/* To free. A class or a package, marked if its end is missing. */
static inline char *script_owner_text(const struct script_code *code)
{
	AUTO(free) char *owner = script_text(code->owner);

	return xasprintf("%s%s", owner, code->owner.cut ? "..." : "");
}
