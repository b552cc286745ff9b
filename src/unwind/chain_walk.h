/* Checks and locates the addresses that the kernel found by frame pointers. */
#pragma once

#include "unwind/walk.h"

enum truncation chain_walk(struct walk *walk);

/* Only locates those that a runtime has recorded. */
enum truncation chain_walk_recorded(struct walk *walk);
