/*
 * What a profile has and pprof has no field for, put where other tools are not disturbed by it.
 * Each way of writing stands beside its way of reading.
 */
#pragma once

#include "profile/profile.h"

/* Microseconds are written as nanoseconds, the only unit of time that every receiver knows. */
#define PPROF_TIME_UNIT "nanoseconds"
#define PPROF_TIME_SCALE 1000
#define PPROF_TIME_DECIMALS 3U

/* As `pprof -diff_base` has it: what came before is negative, and has this label. */
#define PPROF_BASE_LABEL ((struct label){ .key = "pprof::base", .text = "true" })

/* "vfs_read_[k]": the name, tagged with the kind. "" for a named native frame. From malloc(). */
char *pprof_system_name(struct frame frame);
/* Sets the kind of a frame that has its name, if system_name is that with a tag; else keeps it. */
void pprof_read_system_name(const char *system_name, struct frame *frame);

/* Ends the system name of each function in a location that is one frame with its unshown calls. */
#define PPROF_UNSHOWN_TAG "_[unshown]"
bool pprof_is_unshown(struct frame function);

/* What a count is multiplied by, to be in the unit below. */
uint64_t pprof_scale(const struct profile_info *info);
/* "1e-3 count", where counts have three decimals. From malloc(). */
char *pprof_unit(const struct profile_info *info);
void pprof_read_unit(const char *unit, struct profile_info *info);

void pprof_for_each_comment(const struct profile_info *info,
			    void (*visit)(void *context, const char *comment), void *context);
/* Texts in info may then point into comment. */
void pprof_read_comment(const char *comment, struct profile_info *info);

/* Says that counts were microseconds, and how many there were. From malloc(). */
char *pprof_time_comment(uint64_t total);
bool pprof_read_time_comment(const char *comment, uint64_t *total);

/* The sum of the first of several values, for which the account holds. From malloc(). */
char *pprof_total_comment(uint64_t total);
void pprof_read_total_comment(const char *comment, uint64_t *total);

/* count times period, or the nearest that fits. */
int64_t pprof_weigh(int64_t count, uint64_t period);
