/*
 * Where breakpoints go in one ELF file, so that its allocator's calls and their results are seen.
 *
 * The file is not trusted. A function whose code leaves any doubt gets no site, and neither does
 * one that only passes its call on to another. Any thread may call this.
 */
#pragma once

#include "base/error.h"
#include "base/io/foreign_file.h"
#include "base/vector.h"
#include "bpf/heap/sites.h"

struct allocator_site {
	uint64_t file_offset;
	enum heap_site kind;
};

struct allocator_sites {
	VECTOR(struct allocator_site) list; /* sorted by kind, and no offset is there twice */
	const char *allocator; /* static; NULL if it has only mapping calls, or nothing */
};

/*
 * Most files have no allocator, which gives 0 and an empty list. Returns -EOPNOTSUPP for a file
 * that is for neither x86-64 nor arm64. On failure the list is empty too.
 */
int allocator_sites_find(struct foreign_file *file, struct allocator_sites *out, struct error *err);
void allocator_sites_done(struct allocator_sites *sites);
