#include "heap/sites.h"

#include <errno.h>

#include "heap/entry.h"
#include "heap/paths.h"

#define MAX_SITES 1024

struct plan {
	struct allocator_code code;
	struct known_functions functions;
	struct allocator_sites *out;
};

static bool allocates(enum heap_site kind)
{
	return kind >= HEAP_SITE_REALLOC && kind <= HEAP_SITE_POSIX_MEMALIGN;
}

static bool uses_heap(enum heap_site kind)
{
	return kind == HEAP_SITE_FREE || allocates(kind);
}

/* Of two kinds at one place the earlier stays: a call that never ends would hide later ones. */
static void add_site(struct plan *plan, uint64_t elf_vaddr, enum heap_site kind)
{
	uint64_t file_offset = elf_image_range_from(plan->code.elf, elf_vaddr).offset;

	vector_for_each(site, &plan->out->list) {
		if (site->file_offset == file_offset) {
			site->kind = MIN(site->kind, kind);
			return;
		}
	}
	if (plan->out->list.count <= MAX_SITES)
		vector_push(&plan->out->list, (struct allocator_site){ file_offset, kind });
}

static bool is_covered_by_others(struct plan *plan, const struct known_function *function)
{
	if (!site_has_result(function->kind))
		return entry_only_forwards(&plan->code, function);

	/* Such as libstdc++'s new, linked into one program with an allocator that has none. */
	return function->role == ROLE_OPERATOR &&
	       !paths_may_bypass_probes(&plan->code, function->elf_vaddr);
}

/* False if its calls cannot be seen. */
static bool add_function(struct plan *plan, const struct known_function *function)
{
	if (is_covered_by_others(plan, function))
		return true;

	__attribute__((cleanup(returns_done))) struct returns returns;
	bool is_certain = returns_find(&plan->code, function, &returns);
	bool has_result = site_has_result(function->kind);

	/* With no end of its own, it always goes on to an entry that would replace this one. */
	if (has_result && (!is_certain || !returns.ends.count))
		return is_certain;

	uint64_t entry_vaddr = entry_choose(&plan->code, function, is_certain ? &returns : NULL);
	if (!entry_vaddr)
		return false;
	add_site(plan, entry_vaddr, function->kind);
	vector_for_each(end, &returns.ends)
		if (has_result)
			add_site(plan, end->elf_vaddr, end->kind);
	return true;
}

/* False if it gave up on a function, on whose entry others may have counted. */
static bool add_functions(struct plan *plan)
{
	bool is_whole = true;

	plan->out->list.count = 0;
	vector_for_each(function, &plan->functions.list) {
		if (role_is_probed(function->role) && !add_function(plan, function)) {
			function->role = ROLE_NONE;
			is_whole = false;
		}
	}
	return is_whole;
}

static void add_all_that_can_be_seen(struct plan *plan)
{
	while (!add_functions(plan))
		continue;
}

/* Beside libc's malloc, or none at all, operators are libstdc++'s or a pool of the program's. */
static void drop_foreign_operators(struct known_functions *functions)
{
	bool has_own_malloc = false;

	vector_for_each(function, &functions->list)
		has_own_malloc |= function->role == ROLE_ENTRY && allocates(function->kind);
	if (has_own_malloc && functions->allocator != ALLOCATOR_GLIBC &&
	    functions->allocator != ALLOCATOR_MUSL)
		return;
	vector_for_each(function, &functions->list)
		if (function->role == ROLE_OPERATOR)
			function->role = ROLE_NONE;
}

static bool allocates_and_frees(const struct allocator_sites *sites)
{
	bool has_allocation = false, has_free = false;

	vector_for_each(site, &sites->list) {
		has_allocation |= allocates(site->kind);
		has_free |= site->kind == HEAP_SITE_FREE;
	}
	return has_allocation && has_free;
}

static int compare_sites(const void *a, const void *b)
{
	const struct allocator_site *left = a, *right = b;

	return COMPARE(left->kind, right->kind) ?: COMPARE(left->file_offset, right->file_offset);
}

static int make_plan(struct plan *plan)
{
	drop_foreign_operators(&plan->functions);
	add_all_that_can_be_seen(plan);
	if (allocates_and_frees(plan->out)) {
		plan->out->allocator = allocators_title(plan->functions.allocator);
	} else {
		vector_for_each(function, &plan->functions.list)
			if (uses_heap(function->kind))
				function->role = ROLE_NONE;
		add_all_that_can_be_seen(plan);
	}
	vector_sort(&plan->out->list, compare_sites);
	return plan->code.instructions_left && plan->out->list.count <= MAX_SITES ? 0 : -E2BIG;
}

static int find_in_image(const struct elf_image *elf, struct allocator_sites *out,
			 struct error *err)
{
	if (elf->word_size != 8)
		return error_set(err, -EOPNOTSUPP, "it is 32-bit code");
	if (elf->header.e_machine != EM_X86_64 && elf->header.e_machine != EM_AARCH64)
		return error_set(err, -EOPNOTSUPP, "it is code for neither x86-64 nor arm64");

	READ_SCOPE(reads);
	struct plan plan = { .out = out };
	int rc = known_functions_find(elf, &plan.functions);

	allocator_code_init(&plan.code, elf, &plan.functions);
	if (rc == 0)
		rc = make_plan(&plan);
	allocator_code_done(&plan.code);
	known_functions_done(&plan.functions);
	rc = reads.rc ?: rc;
	if (rc == -E2BIG)
		return error_set(err, rc, "its allocator has too many functions, or too much code");
	return rc < 0 ? error_sys(err, rc, "read its symbols and code") : 0;
}

int allocator_sites_find(struct foreign_file *file, struct allocator_sites *out, struct error *err)
{
	struct elf_image elf;
	int rc = elf_image_init(&elf, file);

	*out = (struct allocator_sites){ 0 };
	rc = rc < 0 ? error_sys(err, rc, "read it") : find_in_image(&elf, out, err);
	elf_image_done(&elf);
	if (rc < 0)
		allocator_sites_done(out);
	return rc;
}

void allocator_sites_done(struct allocator_sites *sites)
{
	vector_done(&sites->list);
	sites->allocator = NULL;
}
