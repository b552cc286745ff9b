/* Turns the mappings, functions and locations of a pprof message into the frames of a profile. */
#pragma once

#include "base/table.h"
#include "format/pprof/message.h"

struct pprof_locations {
	struct pprof_message *message;
	struct profile *profile;
	struct table mappings, functions, spans; /* by id: a mapping's id, a frame, some frames */
	struct frame_ids frames;
};

/* Borrows both. What is wrong becomes the message's fault. */
void pprof_locations_init(struct pprof_locations *locations, struct pprof_message *message,
			  struct profile *profile);
void pprof_locations_done(struct pprof_locations *locations);

/* Replaces what stack holds with the frames of the sample. */
void pprof_locations_stack(const struct pprof_locations *locations, const Pprof__Sample *sample,
			   struct frame_ids *stack);
