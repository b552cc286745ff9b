/* What the name of a function says about it: how it allocates or frees, and whose it is. */
#pragma once

#include <stdbool.h>

#include "bpf/heap/sites.h"

/* No name that means anything here is longer, without its version. */
#define ALLOCATOR_MAX_NAME_BYTES 80

/* Of several in one file the last counts, since an allocator that is linked in replaces libc's. */
enum allocator {
	ALLOCATOR_UNKNOWN,
	ALLOCATOR_GLIBC,
	ALLOCATOR_MUSL,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_TCMALLOC,
	ALLOCATOR_MIMALLOC,
};

enum function_role {
	ROLE_NONE,
	ROLE_ENTRY, /* its calls are to be seen */
	ROLE_OPERATOR, /* C++'s new or delete, which may merely call one of those */
	ROLE_MEMSET,
	ROLE_NO_RETURN,
};

struct name_meaning {
	enum function_role role;
	enum heap_site kind; /* of an entry or an operator */
	enum allocator allocator; /* if only that one has the name */
};

/* All zeros for most. The symbol may end in a version. */
struct name_meaning allocators_meaning_of(const char *symbol);

const char *allocators_title(enum allocator allocator);

static inline bool role_is_probed(enum function_role role)
{
	return role == ROLE_ENTRY || role == ROLE_OPERATOR;
}

static inline bool site_has_result(enum heap_site kind)
{
	return kind != HEAP_SITE_FREE && kind != HEAP_SITE_MUNMAP && kind != HEAP_SITE_MPROTECT;
}
