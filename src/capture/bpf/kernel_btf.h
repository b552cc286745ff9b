/* The description of the kernel's types: its own, or a file that the user gives. */
#pragma once

#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Whether there is one to load the programs with. path is the user's file, or NULL. */
int kernel_btf_check(const char *path, struct error *err);

/*
 * Runs the program of bpf/btf_check.h. Another kernel's file would load just as well, and
 * then give wrong stacks.
 */
int kernel_btf_verify(const char *path, int check_fd, struct error *err);
