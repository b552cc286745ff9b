/* Rows of figures and a name, each of which fits one line of the terminal. */
#pragma once

#include <stdio.h>

#include "format/view/ranking.h"

struct screen {
	FILE *out;
	const struct profile_info *info;
	size_t columns, free_lines;
};

/* Writes the title and the profile's facts. It leaves room for the log and the prompt. */
struct screen screen_open(const struct profile *profile, const struct function_totals *totals,
			  FILE *out);

PRINTF_LIKE(2) void screen_say(struct screen *screen, const char *format, ...);

void screen_heading(struct screen *screen, const char *text);

/* Its share is of whole, unless that is 0. The remark is left out where there is no room. */
void screen_row(struct screen *screen, const struct ranked *entry, uint64_t whole, int indent,
		const char *remark);
