/* The names of the files in the agent's folder, which say when each profile starts. */
#pragma once

#include "format/format.h"

#define FILE_NAME_STEM_LEN (sizeof("hostprof-20240131T235959.999Z") - 1)

/* From malloc(). */
char *file_name_make(uint64_t unix_ns, const struct format *format);

/* The format of a file with such a name, or NULL for any other name. */
const struct format *file_name_format(const char *name);

/* Of such a name. The profile starts within a millisecond after it. */
uint64_t file_name_start_us(const char *name);
