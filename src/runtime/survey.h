/*
 * Shows the file store the large files of the processes that are running already, so that their
 * runtimes are known before the first sample.
 */
#pragma once

#include "files/file_store.h"
#include "proc/procfs.h"

/* Waits until they have been probed, or until limit_ns. The rest are found when sampled. */
void survey_processes(struct file_store *store, const struct pid_list *pids, uint64_t limit_ns);
