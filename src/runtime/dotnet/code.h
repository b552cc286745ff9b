/*
 * The functions that samples have met in one process, with their names and unwind codes, and
 * whether each is the one that ran: it is read only after the sample.
 */
#pragma once

#include "process/code_location.h"
#include "runtime/dotnet/function.h"
#include "runtime/live/ranges.h"

struct dotnet_code {
	struct dotnet_function function;
	const char *name; /* or NULL */
	struct cursor unwind_info; /* empty for a stub */

	uint64_t since_ns; /* it is known to have been there from then on */
	bool is_freeable;
	bool needs_no_mapping; /* to take the place of other code, as a dynamic method */
	size_t proof_count;
	struct live_entry proof[];
};

struct dotnet_known_section {
	struct dotnet_section section;
	uint64_t since_ns;
};

struct dotnet_codes {
	struct dotnet_vm vm;
	uint64_t section_map; /* its address, or 0 while the runtime starts */
	struct live_ranges by_address; /* of struct dotnet_code */
	VECTOR(struct dotnet_known_section) sections; /* those that are never freed */
	unsigned int misses; /* of this walk */
	bool has_collectible, has_freed; /* as far as has been seen */
	bool is_stack_current; /* the sample's has only just been copied, so its code is there */
};

static inline bool dotnet_codes_may_be_freed(const struct dotnet_codes *codes)
{
	return codes->has_collectible || codes->has_freed;
}

enum dotnet_finding {
	DOTNET_FOUND,
	DOTNET_MAY_BE_NEWER, /* what is there now may have come since the sample */
	DOTNET_GONE, /* or unreadable */
	DOTNET_IN_NO_SECTION,
};

/* Sets *found for the first two. It is subject to dotnet_codes_confirm(). */
enum dotnet_finding dotnet_code_at(struct dotnet_codes *codes, const struct code_map *map,
				   uint64_t pc, const struct dotnet_code **found);

bool dotnet_codes_confirm(struct dotnet_codes *codes);

/* Also before the first use. Returns the bytes that it has freed. */
size_t dotnet_codes_clear(struct dotnet_codes *codes);
