/*
 * The end of a sample's way: it enters the account, and its stack goes into the profile under its
 * roots and labels. It is part of attribution.h, and is under its lock.
 */
#pragma once

#include "pipeline/heap/heap_ledger.h"
#include "pipeline/traced_sample.h"
#include "profile/grouping.h"
#include "profile/summary.h"

struct sample_writer {
	struct account *account; /* borrowed */

	/* As in struct attribution_options. */
	struct grouping grouping;
	bool labels, times;
	const char *host;
	struct culprits *culprits;
	struct summary_time *time;
	struct heap_ledger *heap;

	struct frame_ids stack; /* of the sample in hand; it starts zeroed */
};

void sample_writer_write(struct sample_writer *writer, struct profile *profile,
			 const struct traced_sample *sample, const struct identity *identity);

/* Only enters it into the account. */
void sample_writer_count(struct sample_writer *writer, const struct profile *profile,
			 const struct traced_sample *sample);

void sample_writer_done(struct sample_writer *writer);
