/* Compiles the globs of --comm (with *, ?, [a-z], [!a-z] and \) for the BPF filter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "bpf/records.h"

/* A name longer than the kernel keeps matches by the part that is kept. */
int comm_glob_compile(const char *const *globs, size_t count, struct glob_set *out,
		      struct error *err);

/* Decides as the BPF filter does. */
bool comm_glob_matches(const struct glob_set *set, const char *comm);
