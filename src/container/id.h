/* Recognizes a container by the name that its runtime gave its cgroup. */
#pragma once

#include <stdbool.h>

#define CONTAINER_ID_SIZE 65

/* name is one component of a cgroup's path. id is left alone if it is no container's. */
bool container_id_of_cgroup(const char *name, char id[CONTAINER_ID_SIZE]);

/* The innermost such name in the text of /proc/PID/cgroup, which it overwrites; or NULL. */
const char *container_cgroup_in(char *text);
