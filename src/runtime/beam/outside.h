/* The sampler's walk, compiled for threads that sleep. */
#pragma once

#include "capture/outside/copy.h"

outside_walk beam_walk_outside;
