/* The formats that a profile can be written in, by name and by file ending. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

struct format {
	const char *name;
	const char *endings[5]; /* ends in NULL */
	/* A failed write shows in ferror(out). */
	void (*write)(const struct profile *profile, FILE *out);
	/* They cost memory, so they are recorded only for a format that shows them. */
	bool shows_labels, shows_addresses, shows_times;
	bool counts_waits; /* which takes their times */
	bool is_readable; /* by input.h */
	bool is_buffered; /* its writer builds the whole output in memory */
	bool turns_stacks; /* itself, to show callers, so it takes them root first */
	bool shows_focus; /* by itself, so it takes all stacks whole */
};

const struct format *format_default(void);

int format_by_name(const char *name, const struct format **out, struct error *err);

/*
 * The format that path's ending stands for, or else fallback. An ending that promises some
 * other format than we can write is refused, since the file would mislead whoever opens it.
 */
int format_by_path(const char *path, const struct format *fallback, const struct format **out,
		   struct error *err);

/* Every format can hold any counts, but a file's ending may say what the file is for. */
int format_check_counted(const char *path, struct column counted, struct error *err);
