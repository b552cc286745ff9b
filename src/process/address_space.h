/*
 * The executable mappings of a process. After a fork, parent and child share one until either
 * changes it. NULL is the empty address space. One thread at a time changes any of them.
 */
#pragma once

#include "files/file_claim.h"

/* The kernel's default limit, for mappings of every kind. */
#define ADDRESS_SPACE_MAX_REGIONS 65530

struct region {
	uint64_t start, end, file_offset;
	struct file_claim *claim; /* NULL without a file */
	bool is_vdso, is_writable;
	bool is_copy; /* other memory, which was seen to have the file's bytes: see moved_text.h */
	bool may_change; /* a copy that can be written to without a new mapping */
	bool may_be_copy; /* other memory, where a file's code was or should be */
};

struct address_space;

/* Borrows claim. */
struct region region_of_mapping(const struct mapping_event *mapping, struct file_claim *claim);

/* What it takes in an address space, with its claim. */
size_t region_memory_bytes(const struct region *region);

/* Replaces whatever the region overlaps. Returns about how much more memory that took. */
size_t address_space_map(struct address_space **space, struct region region);

/* Most of its regions may be long gone, since no event tells of that. Then read it anew. */
bool address_space_is_full(const struct address_space *space);
size_t address_space_max_bytes(void);

size_t address_space_memory_bytes(const struct address_space *space);
size_t address_space_sharers(const struct address_space *space);

/* Whether the sample's process had another amount of code than is known. */
bool address_space_may_lack_code(const struct address_space *space, const struct sample *sample);

const struct region *address_space_find(const struct address_space *space, uint64_t address);

/* Whether test holds for any region. It is tried on each in turn, until it does. */
bool address_space_has(const struct address_space *space,
		       bool (*test)(const void *context, const struct region *region),
		       const void *context);

/* The same for those that overlap the range. */
bool address_space_has_within(const struct address_space *space, uint64_t start, uint64_t end,
			      bool (*test)(const struct region *region));

/* Removes the regions for which test holds. */
void address_space_remove(struct address_space **space,
			  bool (*test)(const void *context, const struct region *region),
			  const void *context);

struct address_space *address_space_share(struct address_space *space);

/* Leaves *space empty. */
void address_space_clear(struct address_space **space);
