/*
 * The outermost fields of pprof, without unpacking them. That is enough to recognise a file, and
 * to learn its time from its first bytes. All bytes are decompressed, and untrusted.
 */
#pragma once

#include "base/cursor.h"
#include "profile/timeline.h"

#define PPROF_FIELD_SAMPLE 2

struct pprof_field {
	uint64_t number;
	bool has_length;
	struct cursor whole, contents;
};

/* False at the end, and at damage, which fails the cursor. */
bool pprof_next_field(struct cursor *cur, struct pprof_field *field);

/* Whether bytes, a file or a good part of its start, are pprof and not text. */
bool pprof_is_likely(const uint8_t *bytes, size_t len);

/* From the start of a file, where hostprof writes it. Empty if it is not there. */
struct time_range pprof_peek_range(const uint8_t *bytes, size_t len);
