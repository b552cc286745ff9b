/*
 * The folders in which a JVM would leave its crash report, the hs_err file. They are opened while
 * it lives, since a container's mounts go with its last process. The JVM chose their paths, so
 * they are resolved inside its root; the report itself is never opened.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "container/id.h"

struct hotspot_crash_site;

/* Starts to look, if the process is a JVM. Never blocks. */
struct hotspot_crash_site *hotspot_crash_site_new(pid_t pid);
void hotspot_crash_site_free(struct hotspot_crash_site *site);

/* False if the look has shown that it is no JVM. Never blocks. */
bool hotspot_crash_site_may_be_jvm(const struct hotspot_crash_site *site);

struct hotspot_remains {
	bool was_jvm;
	char container_id[CONTAINER_ID_SIZE]; /* empty outside one */
	char *report_path; /* as the JVM saw it, to free; or NULL */
};

/* Once, when the process has ended. Waits up to a job's deadline. */
struct hotspot_remains hotspot_crash_site_examine(struct hotspot_crash_site *site);

/* What HotSpot makes of the value of -XX:ErrorFile. To free. */
char *hotspot_crash_expand(const char *pattern, pid_t ns_pid);
