#include "heap/allocators.h"

#include <stddef.h>

#include "base/macros.h"

/* Each list ends with a row that has no name. */
struct known_name {
	const char *name;
	enum heap_site kind;
};

static const struct known_name standard[] = {
	{ "malloc", HEAP_SITE_MALLOC },
	{ "valloc", HEAP_SITE_MALLOC },
	{ "pvalloc", HEAP_SITE_MALLOC },
	{ "calloc", HEAP_SITE_CALLOC },
	{ "realloc", HEAP_SITE_REALLOC },
	{ "memalign", HEAP_SITE_MEMALIGN },
	{ "aligned_alloc", HEAP_SITE_MEMALIGN },
	{ "posix_memalign", HEAP_SITE_POSIX_MEMALIGN },
	{ "free", HEAP_SITE_FREE },
	{ "cfree", HEAP_SITE_FREE },
	{ "free_sized", HEAP_SITE_FREE },
	{ "free_aligned_sized", HEAP_SITE_FREE },
	{ 0 },
};

static const struct known_name mappings[] = {
	{ "mmap", HEAP_SITE_MMAP },	{ "mmap64", HEAP_SITE_MMAP },
	{ "munmap", HEAP_SITE_MUNMAP }, { "mprotect", HEAP_SITE_MPROTECT },
	{ "mremap", HEAP_SITE_MREMAP }, { 0 },
};

static const struct known_name jemalloc[] = {
	{ "mallocx", HEAP_SITE_MALLOC },
	{ "rallocx", HEAP_SITE_REALLOC },
	{ "dallocx", HEAP_SITE_FREE },
	{ "sdallocx", HEAP_SITE_FREE },
	{ 0 },
};

static const struct known_name tcmalloc[] = {
	{ "malloc_skip_new_handler", HEAP_SITE_MALLOC },
	{ "new", HEAP_SITE_MALLOC },
	{ "new_nothrow", HEAP_SITE_MALLOC },
	{ "new_aligned", HEAP_SITE_MALLOC },
	{ "new_aligned_nothrow", HEAP_SITE_MALLOC },
	{ "newarray", HEAP_SITE_MALLOC },
	{ "newarray_nothrow", HEAP_SITE_MALLOC },
	{ "newarray_aligned", HEAP_SITE_MALLOC },
	{ "newarray_aligned_nothrow", HEAP_SITE_MALLOC },
	{ "delete", HEAP_SITE_FREE },
	{ "delete_sized", HEAP_SITE_FREE },
	{ "delete_nothrow", HEAP_SITE_FREE },
	{ "delete_aligned", HEAP_SITE_FREE },
	{ "delete_sized_aligned", HEAP_SITE_FREE },
	{ "delete_aligned_nothrow", HEAP_SITE_FREE },
	{ "deletearray", HEAP_SITE_FREE },
	{ "deletearray_sized", HEAP_SITE_FREE },
	{ "deletearray_nothrow", HEAP_SITE_FREE },
	{ "deletearray_aligned", HEAP_SITE_FREE },
	{ "deletearray_sized_aligned", HEAP_SITE_FREE },
	{ "deletearray_aligned_nothrow", HEAP_SITE_FREE },
	{ 0 },
};

/* Here an alignment follows the size. Blocks of mi_heap_* can go without a call to free them. */
static const struct known_name mimalloc[] = {
	{ "malloc_small", HEAP_SITE_MALLOC },
	{ "malloc_aligned", HEAP_SITE_MALLOC },
	{ "malloc_aligned_at", HEAP_SITE_MALLOC },
	{ "zalloc", HEAP_SITE_MALLOC },
	{ "zalloc_small", HEAP_SITE_MALLOC },
	{ "zalloc_aligned", HEAP_SITE_MALLOC },
	{ "zalloc_aligned_at", HEAP_SITE_MALLOC },
	{ "new", HEAP_SITE_MALLOC },
	{ "new_nothrow", HEAP_SITE_MALLOC },
	{ "new_aligned", HEAP_SITE_MALLOC },
	{ "new_aligned_nothrow", HEAP_SITE_MALLOC },
	{ "new_n", HEAP_SITE_CALLOC },
	{ "mallocn", HEAP_SITE_CALLOC },
	{ "calloc_aligned", HEAP_SITE_CALLOC },
	{ "calloc_aligned_at", HEAP_SITE_CALLOC },
	{ "new_realloc", HEAP_SITE_REALLOC },
	{ "reallocf", HEAP_SITE_REALLOC },
	{ "realloc_aligned", HEAP_SITE_REALLOC },
	{ "realloc_aligned_at", HEAP_SITE_REALLOC },
	{ "rezalloc", HEAP_SITE_REALLOC },
	{ "rezalloc_aligned", HEAP_SITE_REALLOC },
	{ "rezalloc_aligned_at", HEAP_SITE_REALLOC },
	{ "free_size", HEAP_SITE_FREE },
	{ "free_aligned", HEAP_SITE_FREE },
	{ "free_size_aligned", HEAP_SITE_FREE },
	{ 0 },
};

/* With each prefix go the standard names, and a list of its own. */
static const struct {
	const char *prefix;
	const struct known_name *own;
	enum allocator allocator;
} families[] = {
	{ "je_", jemalloc, ALLOCATOR_JEMALLOC },
	{ "_rjem_", jemalloc, ALLOCATOR_JEMALLOC },
	{ "tc_", tcmalloc, ALLOCATOR_TCMALLOC },
	{ "mi_", mimalloc, ALLOCATOR_MIMALLOC },
};

static const struct known_name operators[] = {
	{ "_Znwm", HEAP_SITE_MALLOC },
	{ "_Znam", HEAP_SITE_MALLOC },
	{ "_ZdlPv", HEAP_SITE_FREE },
	{ "_ZdaPv", HEAP_SITE_FREE },
	{ 0 },
};

static const struct {
	const char *name;
	struct name_meaning meaning;
} others[] = {
	{ "memset", { .role = ROLE_MEMSET } },
	{ "abort", { .role = ROLE_NO_RETURN } },
	{ "__assert_fail", { .role = ROLE_NO_RETURN } },
	{ "__stack_chk_fail", { .role = ROLE_NO_RETURN } },
	{ "__cxa_throw", { .role = ROLE_NO_RETURN } },
	{ "_Unwind_Resume", { .role = ROLE_NO_RETURN } },
	{ "gnu_get_libc_version", { .allocator = ALLOCATOR_GLIBC } },
	{ "_int_malloc", { .allocator = ALLOCATOR_GLIBC } },
	{ "__freadptrinc", { .allocator = ALLOCATOR_MUSL } },
	{ "__libc_malloc_impl", { .allocator = ALLOCATOR_MUSL } },
};

static bool skip(const char **text, const char *prefix)
{
	const char *rest = *text;

	for (; *prefix; prefix++, rest++) {
		if (*rest != *prefix)
			return false;
	}
	*text = rest;
	return true;
}

static bool is_called(const char *symbol, const char *name)
{
	return skip(&symbol, name) && (*symbol == '\0' || *symbol == '@');
}

static const struct known_name *find(const struct known_name *list, const char *symbol)
{
	for (; list->name; list++) {
		if (is_called(symbol, list->name))
			return list;
	}
	return NULL;
}

/* With any other parameter it is a placement form, which does as it likes. */
static struct name_meaning meaning_of_mangled(const char *symbol)
{
	for (const struct known_name *known = operators; known->name; known++) {
		if (!skip(&symbol, known->name))
			continue;
		if (known->kind == HEAP_SITE_FREE)
			skip(&symbol, "m");
		skip(&symbol, "St11align_val_t");
		skip(&symbol, "RKSt9nothrow_t");
		skip(&symbol, "12__hot_cold_t");
		if (is_called(symbol, ""))
			return (struct name_meaning){ ROLE_OPERATOR, known->kind,
						      ALLOCATOR_UNKNOWN };
		break;
	}
	return (struct name_meaning){ 0 };
}

static struct name_meaning entry_of(const struct known_name *known, enum allocator allocator)
{
	if (!known)
		return (struct name_meaning){ 0 };
	return (struct name_meaning){ ROLE_ENTRY, known->kind, allocator };
}

struct name_meaning allocators_meaning_of(const char *symbol)
{
	if (symbol[0] == '_' && symbol[1] == 'Z')
		return meaning_of_mangled(symbol);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (skip(&symbol, families[i].prefix))
			return entry_of(find(standard, symbol) ?: find(families[i].own, symbol),
					families[i].allocator);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (is_called(symbol, others[i].name))
			return others[i].meaning;
	}

	const struct known_name *known = find(standard, symbol) ?: find(mappings, symbol);
	return known ? entry_of(known, ALLOCATOR_UNKNOWN)
		     : entry_of(find(jemalloc, symbol), ALLOCATOR_JEMALLOC);
}

const char *allocators_title(enum allocator allocator)
{
	static const char *const titles[] = {
		[ALLOCATOR_UNKNOWN] = "an allocator",
		[ALLOCATOR_GLIBC] = "glibc",
		[ALLOCATOR_MUSL] = "musl",
		[ALLOCATOR_JEMALLOC] = "jemalloc",
		[ALLOCATOR_TCMALLOC] = "tcmalloc",
		[ALLOCATOR_MIMALLOC] = "mimalloc",
	};

	return titles[allocator];
}
