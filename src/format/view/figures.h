/* A profile's numbers and facts, worded for people. All texts are printable UTF-8. */
#pragma once

#include "base/macros.h"
#include "profile/info.h"

/* Returned by value, so that several can be arguments of one printf(). */
struct figure {
	char text[48];
};

PRINTF_LIKE(1) struct figure figure_of(const char *format, ...);
/* "12.5", "1.25 s" or "293 KiB". */
struct figure figure_count(const struct profile_info *info, uint64_t count);
struct figure figure_time(double microseconds);
struct figure figure_size(uint64_t bytes); /* "512 B", "293 KiB", "1.5 GiB" */
struct figure figure_share(uint64_t part, uint64_t whole); /* "12.5%" */
/* The CPU time that one whole count stands for, or 0 if that is not known. */
uint64_t figure_ns_of_count(const struct profile_info *info);

bool figure_counts_event(const struct profile_info *info); /* and not samples of it */

/* What follows figure_count(): "samples", "of wall time", "in use". */
struct figure figure_unit(const struct profile_info *info);
struct figure figure_unit_of(const struct profile_info *info, uint64_t count); /* "sample" for 1 */
/* What follows the count as it is stored: "samples", "microseconds", "bytes". */
struct figure figure_bare_unit(const struct profile_info *info);
/* What a function has more or less of: "time", "size" or "count". */
const char *figure_measure(const struct profile_info *info);

/* "+3", "-0.5" or "0". */
struct figure figure_change(const struct profile_info *info, uint64_t before, uint64_t after);
/* "+30.0%", "new" or "gone". */
struct figure figure_growth(uint64_t before, uint64_t after);
/* The same, but bytes also say by how many: "+3 MiB, +30.0%". */
struct figure figure_whole_growth(const struct profile_info *info, uint64_t before, uint64_t after);

/* "1980 samples, host web1, ...", with what is known. The caller frees it. */
char *figures_describe(const struct profile_info *info, uint64_t sum_before, uint64_t sum);

/* The title, or else fallback. The caller frees it. */
char *figures_title(const struct profile_info *info, const char *fallback);
