/* cmocka, with the headers that it expects to come first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/macros.h"

/* The analyzer cannot see that a failed assertion ends the test. */
#ifdef __clang_analyzer__
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : __builtin_abort())
#endif

/* A string literal as a row's bytes and their number, without the final NUL. */
#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

/* Property tests draw from this, so that a failure repeats. */
static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return *state ^ *state >> 32;
}
