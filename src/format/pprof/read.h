/* Reads pprof from any tool. Every byte is untrusted. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Reads decompressed bytes into an empty profile. Of several values a sample, the counts are those
 * that the file names as its default, or else the last, as in `go tool pprof`; but CPU time that
 * is just samples times the period is read as samples. Negative values make it a diff.
 * file_bytes, the size before decompression, bounds the memory and the work that it may take.
 * sample_index, unless it is NULL, chooses other counts, by their type's name or its place from 0.
 */
int pprof_read(const uint8_t *bytes, size_t len, uint64_t file_bytes, const char *sample_index,
	       struct profile *into, struct error *err);
