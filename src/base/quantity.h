/* Numbers, times and sizes as people type them. A failure is a usage error that quotes the text. */
#pragma once

#include <stdint.h>

#include "base/error.h"

int quantity_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out,
			  struct error *err);

/* "10" (seconds), "50us", "500ms", "1.5s", "2m", "1h" or "7d". The second takes only more than 0.
 */
int quantity_parse_time_or_zero(const char *text, uint64_t *out_ns, struct error *err);
int quantity_parse_time(const char *text, uint64_t *out_ns, struct error *err);

/* "65536", "64K", "128M" or "1G". */
int quantity_parse_size(const char *text, uint64_t *out_bytes, struct error *err);
