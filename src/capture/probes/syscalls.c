#include "capture/probes/syscalls.h"

#include <asm/unistd.h>
#include <errno.h>
#include <string.h>

static const struct {
	const char *name;
	int number;
} syscalls[] = {
#define SYSCALL(name) { #name, __NR_##name },
#include "syscall_names.h"
#undef SYSCALL
};

/* A function with the call's own name serves an older form of it, if it exists at all. */
static const struct {
	const char *name, *kernel_name;
} renamed[] = {
	{ "stat", "newstat" },	 { "lstat", "newlstat" },      { "fstat", "newfstat" },
	{ "uname", "newuname" }, { "sendfile", "sendfile64" }, { "umount2", "umount" },
	{ "fadvise64", NULL },	 { "personality", NULL },
};

int syscalls_number(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++) {
		if (renamed[i].kernel_name && strcmp(renamed[i].kernel_name, name) == 0)
			name = renamed[i].name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
		if (strcmp(syscalls[i].name, name) == 0)
			return syscalls[i].number;
	}
	return -ENOENT;
}

void syscalls_list(struct nearest *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
		nearest_consider(nearest, syscalls[i].name);
}

const char *syscalls_kernel_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++) {
		if (strcmp(renamed[i].name, name) == 0)
			return renamed[i].kernel_name;
	}
	return name;
}
