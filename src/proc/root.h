/*
 * The root directories of processes, each opened once, as soon as a process shows up in it. That
 * way a container's files can still be found when its processes are gone. A root is let go with
 * its last process, since it blocks umount.
 *
 * roots_see() may be called from any thread; the rest belongs to the one that unwinds.
 */
#pragma once

#include "base/io/shared_fd.h"
#include "base/threads/job.h"
#include "event/event.h"

#define JOB_DOMAIN_ROOT(root) JOB_DOMAIN_PROCESS(~root_mount_id(root))

struct roots;
struct root;

struct roots *roots_new(void);
void roots_free(struct roots *roots);

/* Starts to open the root of an event's process, unless it is held already. Never blocks. */
void roots_see(struct roots *roots, const struct event *event);

/* For a process that is in it: the root, to be left with root_leave(), or NULL. */
struct root *roots_enter(struct roots *roots, struct root_id id);

/* Closes those that nobody is in, and that no event after horizon_ns is about. */
void roots_sweep(struct roots *roots, uint64_t horizon_ns);

/* Both take NULL. */
struct root *root_enter(struct root *root);
void root_leave(struct root *root);

/* A new reference to its O_PATH descriptor, or NULL. Waits for it, up to a job's deadline. */
struct shared_fd *root_descriptor(struct root *root);
uint32_t root_mount_id(const struct root *root);
bool root_is(const struct root *root, struct root_id id);

/*
 * /proc shows the files of a process that has called chroot() with the way to its root in front.
 * Returns path without that, or NULL if it is not there. Only after root_descriptor().
 */
const char *root_path_within(const struct root *root, const char *path);

/* Zero if it cannot be told. Blocks: call it from a job. */
struct root_id root_id_of(pid_t tid);

/* Keeps the object, but not the directory. */
struct root *root_hold(struct root *root);
void root_release(struct root *root);
bool root_is_closed(const struct root *root);
