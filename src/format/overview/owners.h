/* Whose a stack is, in words: its app if that is known, and else its root frames. */
#pragma once

#include "format/view/blame.h"

/* From malloc(), and printable. */
char *owner_of(const struct blamer *blamer, struct stack stack);
