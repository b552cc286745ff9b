/* The sampler's walk of Python frames, compiled for threads that sleep. */
#pragma once

#include "capture/outside/copy.h"

outside_walk python_walk_outside;
