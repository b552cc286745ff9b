/*
 * The folders in which a JVM would leave its crash report, the hs_err file. They are opened while
 * it lives, since a container's mounts go with its last process. The JVM chose their paths, so
 * they are resolved inside its root; the report itself is never opened.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "runtime/runtime.h"

struct hotspot_crash_site;

/* Starts to look. Never blocks. */
struct hotspot_crash_site *hotspot_crash_site_new(pid_t pid);
void hotspot_crash_site_free(struct hotspot_crash_site *site);

/* Once, when the process has ended. Waits up to a job's deadline. */
void hotspot_crash_site_examine(struct hotspot_crash_site *site, struct runtime_remains *remains);
