/* Tells the capture which of the processes that exist now its pid and tid filters mean. */
#pragma once

#include "capture/capture.h"
#include "proc/procfs.h"

/*
 * Lists them in chosen: those that were named first, and then their descendants. Without such
 * filters, it lists those that pass the others, if there are any.
 */
int selection_apply(struct capture *capture, const struct capture_filter *filter,
		    struct pid_list *chosen, struct error *err);

bool selection_is_whole_host(const struct capture_filter *filter);
