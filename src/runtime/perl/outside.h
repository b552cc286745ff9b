/* The sampler's walk, compiled for threads that sleep. */
#pragma once

#include "capture/outside/copy.h"

outside_walk perl_walk_outside;
