/* Reads the kernel's table of the allocations that were drawn and are not freed. */
#pragma once

#include "event/source.h"

/* As sweep_heap in struct event_source. */
int live_blocks_sweep(int map_fd, live_block_visitor *keep, void *context);
