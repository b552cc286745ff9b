/*
 * The few of the kernel's types that the BPF programs are relocated against. Given them all, libbpf
 * copies their 6 MB twice and searches them once for each type, which would be the largest part of
 * a short run's memory and a third of its CPU time.
 */
#pragma once

#include <bpf/btf.h>

#include "base/cleanup.h"
#include "base/cursor.h"

DEFINE_AUTO(struct btf *, btf__free)

/*
 * The structs, unions and typedefs of the raw BTF `whole` that are named like one of `wanted`, with
 * all that they embed. Pointers lose their targets and enums their values, which no relocation of
 * a field looks at. NULL if `whole` holds anything that is not understood.
 */
struct btf *btf_subset_new(struct cursor whole, const struct btf *wanted);

/* Writes that subset of the raw BTF at path to fd. Returns whether it could. */
bool btf_subset_write(const char *path, const struct btf *wanted, int fd);
