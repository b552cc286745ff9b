/* Where a process stands among the cgroups, and so among systemd's units. */
#pragma once

#define MEMBERSHIP_TEXT_BYTES 8192

/* Each is from malloc(), or NULL if it is not known. */
struct membership {
	char *cgroup; /* "/system.slice/nginx.service" */
	char *unit; /* "nginx.service" */
};

/* Of the text of /proc/PID/cgroup, which it overwrites. */
struct membership membership_parse(char *text);
void membership_done(struct membership *membership);

/* The unit that a cgroup lies in, from malloc(); or NULL. */
char *membership_unit_of(const char *path);
