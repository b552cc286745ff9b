/* For JSON that is too large to be built in memory. */
#pragma once

#include <stdio.h>

/* As a string of printable UTF-8, which holds no '<'. NULL counts as "". */
void json_text_write(const char *text, FILE *out);
