/* Writes pprof. A failed write shows in ferror(out). */
#pragma once

#include "profile/profile.h"

/* Gzipped, as files of it are. */
void pprof_write(const struct profile *profile, FILE *out);

/* For a server: not compressed, and without times. */
void pprof_write_plain(const struct profile *profile, FILE *out);
