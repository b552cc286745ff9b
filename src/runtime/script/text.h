/* For the texts of runtimes that keep them as bytes. */
#pragma once

#include "base/alloc.h"
#include "event/script_stack.h"

/* To free. It ends at a NUL. */
static inline char *script_text(struct script_string string)
{
	return xstrndup(string.size ? (const char *)string.bytes : "", string.size);
}
