/* Knows where on a node each runtime keeps its containers' names. It blocks: call it from a job. */
#pragma once

#include "container/names.h"

/* root_fd, which is borrowed, is the node's root directory. No path leads out of it. */
bool container_search(int root_fd, const char *id, struct container_names *out);
