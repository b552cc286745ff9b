/*
 * A part in the form that it waits in. docs/guide/pushes.md gives the layout; later releases must
 * go on reading version 1.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory_stream.h"

struct spooled_part {
	uint64_t made_unix_ns;
	struct cursor body; /* of the request */
};

void spool_file_encode(struct spooled_part part, struct bytes *out);

/* out points into file. Returns -EBADMSG for damage, and -ENOTSUP for a later version. */
int spool_file_decode(struct cursor file, struct spooled_part *out);
