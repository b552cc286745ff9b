/* Knows the formats that are not read, by their start, so that a refusal gives the true reason. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define INPUT_READABLE "only collapsed stacks, pprof, perf script and .cpuprofile can be read"

/* Both return 0 for what they do not know. The text is UTF-8, without a byte order mark. */
int input_refuse_bytes(const uint8_t *head, size_t len, struct error *err);
int input_refuse_text(const char *head, size_t len, struct error *err);

/* Not for collapsed stacks that start as "[unknown];" or "{closure};". */
bool input_is_json(const char *head, size_t len);
