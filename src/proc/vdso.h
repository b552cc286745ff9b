/* The kernel maps the same vDSO into every 64-bit process, so our own stands for all of them. */
#pragma once

#include "binary/binary.h"
#include "event/event.h"

/* NULL if there is none. */
struct binary *vdso_open_own(void);

/* A 32-bit process has another one. */
bool vdso_is_32_bit(const struct mapping_event *mapping);

/* Copies it out of the process, or returns NULL. Blocks: call it from a job. */
struct foreign_file *vdso_copy_from(const struct mapping_event *mapping);
