/*
 * One untrusted pprof message, unpacked within limits: the tables at once, and the samples, which
 * are the bulk, one at a time.
 *
 * Few bytes can stand for a great deal, through gzip and then through references. So memory and
 * work are granted by the size of the file, at rates far above those of real profiles.
 */
#pragma once

#include <pprof.pb-c.h>

#include "base/cursor.h"
#include "profile/profile.h"

struct pprof_message {
	struct cursor input;
	Pprof__Profile *tables;
	VECTOR(char *) strings;
	uint64_t work_left;
	const char *fault; /* the first; reading goes on to the end of the entry */
};

/* file_bytes is the size before decompression. False, with a fault, if it has no tables. */
bool pprof_message_init(struct pprof_message *message, struct cursor input, uint64_t file_bytes);
void pprof_message_done(struct pprof_message *message);

void pprof_fail(struct pprof_message *message, const char *fault);
void pprof_check_room(struct pprof_message *message, const struct profile *profile);

/* The unit of work is a byte of a name that is looked up. text may be NULL. */
void pprof_spend(struct pprof_message *message, uint64_t work);
void pprof_spend_on(struct pprof_message *message, const char *text);

/* A string that it lacks is a fault, and counts as "". The second gives NULL for "". */
const char *pprof_string(struct pprof_message *message, uint64_t index);
const char *pprof_text_or_null(struct pprof_message *message, uint64_t index);

/* Each sample has one value for each type. Returns whether visit held for all. */
bool pprof_for_each_sample(struct pprof_message *message,
			   bool (*visit)(void *context, const Pprof__Sample *sample),
			   void *context);
