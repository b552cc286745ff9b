/*
 * A folder of time-stamped profiles, with a link to the latest and a bound on their size.
 * Only regular files that are named as ours are counted and removed.
 */
#pragma once

#include <errno.h>

#include "base/error.h"
#include "format/format.h"

struct output_dir {
	const char *path; /* must last until the program ends */
	const struct format *format;
	uint64_t keep_bytes; /* 0 keeps all, and leaves room on the disk instead */
};

/* A profile was left out, to leave room on the disk. No write gives this errno. */
#define OUTPUT_DIR_NO_ROOM (-ECANCELED)

/* Makes the folder if need be, and checks that it can be written, unless it does not answer. */
int output_dir_prepare(const struct output_dir *dir, struct error *err);

int output_dir_write(const struct output_dir *dir, const struct profile *profile,
		     struct error *err);

/* For a file that is not in such a folder: whole or not at all. */
int output_write_profile(const char *path, const struct format *format,
			 const struct profile *profile, struct error *err);
