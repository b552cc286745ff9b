/* Reads the kernel's short text files, in /proc and /sys, which do not know their own size. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Up to size - 1 bytes and a NUL, without the last newline. Returns their number or -errno. */
ssize_t small_file_read(const char *path, char *text, size_t size);

/* The decimal number in the file, or fallback if it is missing or holds something else. */
int64_t small_file_number(const char *path, int64_t fallback);
