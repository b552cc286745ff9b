/*
 * Reads the output of `perf script`, piece by piece. The text is untrusted. Samples of one event
 * are read, and each counts for its period, since perf varies that to hold a frequency.
 */
#pragma once

#include "base/error.h"
#include "format/perf_script/line.h"
#include "profile/profile.h"

#define PERF_SCRIPT_MAX_DEPTH 65536

/* What the user should hear of. Lines count from 1. */
struct perf_script_notes {
	uint64_t skipped, first_skipped_line;
	uint64_t other_samples; /* of events that were not read */
	char event[PERF_SCRIPT_MAX_EVENT_BYTES + 1], other_event[PERF_SCRIPT_MAX_EVENT_BYTES + 1];
};

struct perf_script_reader;

/* From the start of a file. */
bool perf_script_is_likely(const char *head, size_t len);

/*
 * Borrows all three. The profile is empty. sample_index is an event, or "samples" to count each
 * sample once, or NULL; with the last two, the event is the first in the text.
 */
struct perf_script_reader *perf_script_reader_new(struct profile *profile, const char *sample_index,
						  struct perf_script_notes *notes);
void perf_script_reader_free(struct perf_script_reader *reader);
DEFINE_AUTO(struct perf_script_reader *, perf_script_reader_free)

/* The text may be cut anywhere. */
int perf_script_reader_feed(struct perf_script_reader *reader, const char *text, size_t len,
			    struct error *err);

/* Returns -ENODATA if there were no samples. */
int perf_script_reader_finish(struct perf_script_reader *reader, struct error *err);
