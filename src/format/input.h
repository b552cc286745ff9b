/* Reads a profile of any tool: collapsed stacks or pprof, gzipped or not, told apart by content. */
#pragma once

#include "format/collapsed/read.h"

#define INPUT_MAX_PPROF_BYTES (1024 * MIB) /* it is held in memory whole */
/* For profile_new(): pprof can pack many frames into few bytes. */
#define INPUT_MAX_PROFILE_BYTES (4 * GIB)
#define INPUT_MAX_GUNZIPPED_BYTES (16 * GIB)
/* Beyond so many bytes, gzip data may grow only so many times: a bomb is refused early. */
#define INPUT_FREE_GUNZIPPED_BYTES (128 * MIB)
#define INPUT_MAX_GZIP_RATIO 500

/* Reads fd (borrowed), which may be a pipe, into an empty profile. -ENODATA is an empty file. */
int input_read(int fd, struct profile *profile, struct collapsed_notes *notes, struct error *err);

/* What a file of hostprof's pprof covers, by its first bytes. Empty for any other file. */
struct time_range input_peek_range(const char *path);
