/* The release. The Makefile reads it here. */
#pragma once

#define HOSTPROF_VERSION "0.2.0"
