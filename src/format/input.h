/*
 * Reads a profile of any tool: collapsed stacks, pprof, the output of perf script or a .cpuprofile,
 * gzipped or not, told apart by content.
 */
#pragma once

#include "format/collapsed/read.h"
#include "format/perf_script/read.h"

#define INPUT_MAX_PPROF_BYTES (1024 * MIB) /* it is held in memory whole */
/* For profile_new(): pprof can pack many frames into few bytes. */
#define INPUT_MAX_PROFILE_BYTES (4 * GIB)
#define INPUT_MAX_GUNZIPPED_BYTES (16 * GIB)
/* Beyond so many bytes, gzip data may grow only so many times: a bomb is refused early. */
#define INPUT_FREE_GUNZIPPED_BYTES (128 * MIB)
#define INPUT_MAX_GZIP_RATIO 500

struct input_notes {
	struct collapsed_notes collapsed;
	struct perf_script_notes perf_script;
};

/*
 * Reads fd (borrowed), which may be a pipe, into an empty profile. -ENODATA is an empty file.
 * sample_index names the values to count, or is NULL.
 */
int input_read(int fd, const char *sample_index, struct profile *profile, struct input_notes *notes,
	       struct error *err);

/* What a file of hostprof's pprof covers, by its first bytes. Empty for any other file. */
struct time_range input_peek_range(const char *path);
