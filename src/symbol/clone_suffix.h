/*
 * What compilers add to the names of the parts and copies of a function, as in "scan.isra.0.cold".
 * It changes from build to build, and would keep profiles from comparing.
 */
#pragma once

#include <stddef.h>

/* The length of a mangled symbol without all that follows its dots, droppable or not. */
size_t clone_suffix_stem_len(const char *symbol);

/*
 * Drops them from the suffixes that follow a stem, in place. Those that stand for other code of the
 * source, as "._omp_fn.0" and ".avx2" do, stay. Not for Go, which can have any word after a dot.
 */
void clone_suffix_drop(char *suffixes);
