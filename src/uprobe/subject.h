/* What a placer is to probe. Only one thread at a time calls these, but for wants_file. */
#pragma once

#include "base/error.h"
#include "uprobe/breakpoints.h"
#include "uprobe/file_search.h"

struct uprobe_subject {
	void *context;
	size_t max_descriptors; /* for the breakpoints of all processes */
	size_t max_processes; /* the kernel goes through all of a file's at each hit */
	bool is_expected_everywhere; /* so a process that lacks it gets a warning */

	/* The files that may have sites, in the order of placing. -ENODATA if there are none. */
	int (*find_files)(void *context, pid_t pid, struct found_files *out, struct error *err);

	/*
	 * The answer is remembered, unless it is a failure that is no usage error. -ENODATA means
	 * that the file is of no interest; with 0 and no sites, it needs no breakpoint.
	 */
	int (*find_sites)(void *context, struct foreign_file *file, struct site_list *out,
			  struct error *err);

	/* Whether a process is to be looked at again when it maps that. */
	bool (*wants_file)(void *context, const char *path);

	/* Or NULL. The process has just got breakpoints. */
	void (*after_placing)(void *context, pid_t pid);

	/* For messages: what it is, and why no file of a process may be of interest. */
	const char *name, *lack;
};
