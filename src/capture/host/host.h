/* Whether this host lets us profile it, and if it does not, the cause and its remedy. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Raises our limits on open files and locked memory as far as is allowed, and sets libbpf up. */
void host_prepare(void);

/* Checks all that can be known before loading. btf_path may be NULL. */
int host_check(size_t map_bytes, const char *btf_path, struct error *err);

/* Two parts of that. */
int host_check_lockdown(struct error *err);
int host_check_memory(size_t map_bytes, struct error *err);

/* The kernel's word for it, or "not reported". */
const char *host_lockdown_mode(void);

/* Describes the likeliest cause of rc, with which loading or attaching the programs failed. */
int host_explain_load_failure(int rc, struct error *err);
