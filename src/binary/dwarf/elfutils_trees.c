/*
 * The static libraries of elfutils 0.192, which Debian 13 ships, call six functions that were left
 * out of them. Each is its namesake of <search.h>, on a tree whose first member is the root. They
 * take no lock, since no Elf or Dwarf is used by two threads at once.
 */
#include <elfutils/version.h>

#if _ELFUTILS_VERSION == 192

#include <search.h>
#include <stddef.h>

#define SUPPLY(type, name, ...) \
	type name(__VA_ARGS__); \
	type name(__VA_ARGS__)

#define SUPPLY_LOOKUP(name)                                     \
	SUPPLY(void *, eu_##name, const void *key, void **root, \
	       int (*order)(const void *, const void *))        \
	{                                                       \
		return name(key, root, order);                  \
	}

SUPPLY_LOOKUP(tsearch)
SUPPLY_LOOKUP(tfind)
SUPPLY_LOOKUP(tdelete)

SUPPLY(void, eu_search_tree_init, void **root)
{
	*root = NULL;
}

SUPPLY(void, eu_tdestroy, void **root, void (*release)(void *))
{
	tdestroy(*root, release);
	eu_search_tree_init(root);
}

SUPPLY(void, eu_search_tree_fini, void **root, void (*release)(void *))
{
	eu_tdestroy(root, release);
}

#endif
