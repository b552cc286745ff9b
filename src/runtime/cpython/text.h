/* CPython's strings as UTF-8. */
#pragma once

#include "event/script_stack.h"

/*
 * From malloc(). A byte of a path that Python could not decode becomes that byte again; what is no
 * character otherwise, and NUL, becomes U+FFFD.
 */
char *python_text_to_utf8(struct script_string string);
