#include "symbol/native_name.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "proc/maps.h"
#include "profile/profile.h"
#include "symbol/clone_suffix.h"
#include "symbol/demangle.h"
#include "symbol/demangle_d.h"
#include "symbol/demangle_ocaml.h"

#define PLT "@plt"

/* Returns whether it is the name of a PLT stub. */
static bool cut_version(char *name)
{
	char *first = strchr(name, '@');

	/* Go's names hold module versions, as in "example.com/m@v1.2.0/pkg.F". */
	if (!first || first == name || strchr(name, '/'))
		return false;

	bool is_stub = strcmp(strrchr(name, '@'), PLT) == 0;
	*first = '\0';
	return is_stub;
}

/* Of the first len bytes, or NULL. */
static char *demangle_stem(const char *name, size_t len)
{
	AUTO(free) char *stem = xstrndup(name, len);

	if (strncmp(stem, "_D", 2) == 0)
		return demangle_d(stem);
	return demangle(stem) ?: demangle_ocaml(stem);
}

char *native_name_of_symbol(const char *symbol)
{
	AUTO(free) char *name = xstrndup(symbol, PROFILE_MAX_NAME_BYTES + 1);
	bool is_stub = cut_version(name);
	/* OCaml's dots are part of the name, and nothing is added to it. */
	size_t len = strncmp(name, "caml", 4) == 0 ? strlen(name) : clone_suffix_stem_len(name);
	AUTO(free) char *readable = demangle_stem(name, len);

	if (!readable) {
		len = strspn(name, ".");
		len += strcspn(name + len, ".");
		readable = xstrndup(name, len);
	}
	clone_suffix_drop(name + len);
	return xasprintf("%s%s%s", readable, name + len, is_stub ? PLT : "");
}

char *native_name_of_go_symbol(const char *symbol)
{
	return xstrndup(symbol, PROFILE_MAX_NAME_BYTES + 1);
}

char *native_name_of_place(const char *path, uint64_t address)
{
	const char *slash = strrchr(path, '/');
	const char *file = slash ? slash + 1 : path;

	return xasprintf("%.*s+0x%" PRIx64, (int)MIN(maps_path_len(file), NAME_MAX), file, address);
}
