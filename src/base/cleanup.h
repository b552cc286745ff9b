/*
 * Clean-up by scope. `AUTO(close) int fd` closes fd when it goes out of scope, and TAKE() hands
 * a resource on instead. A module offers its destructor with DEFINE_AUTO().
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(fn) __attribute__((cleanup(auto_##fn), unused))

#define DEFINE_AUTO(type, fn)                                                   \
	static inline void auto_##fn(type *held) /* NOLINT(bugprone-macro-*) */ \
	{                                                                       \
		if (*held)                                                      \
			fn(*held);                                              \
	}

#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

#define TAKE_FD(fd)                \
	({                         \
		int taken_ = (fd); \
		(fd) = -1;         \
		taken_;            \
	})

static inline void auto_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void auto_free(void *held)
{
	free(*(void **)held);
}

DEFINE_AUTO(FILE *, fclose)
DEFINE_AUTO(DIR *, closedir)
