/*
 * Names for JIT-compiled code, from the text of a perf map: lines of "START SIZE NAME".
 *
 * The text is untrusted, and malformed lines are skipped. Where ranges overlap the later line
 * wins, because runtimes reuse code memory. Lines carry no time, so each comes with the span in
 * which it must have been written, and a sample from within that span gets neither name.
 * A map does no I/O, and belongs to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define PERF_MAP_MAX_NAME 1024

struct time_span {
	uint64_t after_ns, by_ns;
};

struct perf_map_answer {
	const char *name; /* or NULL; good until the map changes */
	bool listed; /* some line covers the address, even if it cannot be told which applies */
	struct time_span written; /* of name */
};

struct perf_map;

/* Past max_bytes of memory, the oldest lines go. */
struct perf_map *perf_map_new(size_t max_bytes);
void perf_map_free(struct perf_map *map);
DEFINE_AUTO(struct perf_map *, perf_map_free)

/* A last line without its newline is left out. The caller caps len. */
void perf_map_add(struct perf_map *map, const char *text, size_t len, struct time_span written);

/* Whether the memory budget has ever refused it lines, which cost it all those before too. */
bool perf_map_was_refused(const struct perf_map *map);

/*
 * Some lines never reached the map, and may have held until then. So a line that seems to be the
 * first for its address does not name samples from before it was written.
 */
void perf_map_note_gaps(struct perf_map *map, uint64_t until_ns);

/* The lines so far ceased to hold, at some time within the span. */
void perf_map_withdraw(struct perf_map *map, struct time_span when);

struct perf_map_answer perf_map_find(const struct perf_map *map, uint64_t address,
				     uint64_t time_ns);

size_t perf_map_memory_bytes(const struct perf_map *map);
