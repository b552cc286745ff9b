/*
 * How a binary that was built with -gsplit-dwarf comes by the rest of its DWARF. There may be
 * thousands of files, so each is asked for only when an address in it is named, on that thread.
 */
#pragma once

#include "base/io/foreign_file.h"

struct split_wish {
	/* Of a .dwo file, as the compiler wrote them, and so untrusted. NULL for the .dwp file. */
	const char *name, *compile_dir;

	/* Returns 0 if the file is the one, and else why not. */
	int (*offer)(void *context, struct foreign_file *file);
	void *context;
};

struct split_finder {
	/* Returns 0 once an offer has; else the error of one, -ENOENT, or -EAGAIN after a stall. */
	int (*search)(struct split_finder *finder, const struct split_wish *wish);
	/* Hears of each unit that stays without its DWARF. -ESTALE: the file is another build's. */
	void (*missed)(struct split_finder *finder, const struct split_wish *wish, int rc);
	void (*free)(struct split_finder *finder);
};
