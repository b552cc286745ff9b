/*
 * Reads the collapsed stacks of any tool, piece by piece, so that memory goes with the distinct
 * stacks and not with the file. The text is untrusted. Lines that are no stacks are skipped.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define COLLAPSED_MAX_DEPTH 65536
#define COLLAPSED_NOTED_LINES 5

/* What the user should hear of. Lines count from 1. */
struct collapsed_notes {
	uint64_t skipped, skipped_lines[COLLAPSED_NOTED_LINES];
	uint64_t first_rounded_line; /* or 0 */
};

struct collapsed_reader;

/* Borrows both. The profile is empty. */
struct collapsed_reader *collapsed_reader_new(struct profile *profile,
					      struct collapsed_notes *notes);
void collapsed_reader_free(struct collapsed_reader *reader);
DEFINE_AUTO(struct collapsed_reader *, collapsed_reader_free)

/* The text may be cut anywhere. */
int collapsed_reader_feed(struct collapsed_reader *reader, const char *text, size_t len,
			  struct error *err);

/* Judges the whole. Returns -ENODATA if there was nothing but blanks and comments. */
int collapsed_reader_finish(struct collapsed_reader *reader, struct error *err);
