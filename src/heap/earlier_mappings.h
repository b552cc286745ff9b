/*
 * The anonymous memory that a process has when it gets its breakpoints. Without it, an mremap or an
 * mprotect that grows that memory could not be told from one of a file's.
 */
#pragma once

#include "event/event.h"

/* Events of HEAP_FIND_MAPPED and HEAP_FIND_RESERVED; none if the process cannot be read. */
struct event_list earlier_mappings_read(pid_t pid);
