/*
 * The names of the built-in functions, whose numbers differ between builds. Each library has a
 * table in the file, from which LuaJIT makes its functions. Those are untrusted.
 */
#pragma once

#include "base/cursor.h"
#include "runtime/luajit/layout.h"

#define LUAJIT_LIBRARY_MAX_BYTES 2048

struct luajit_builtins {
	char names[256][24]; /* by number; empty for a function that has none */
};

/* Fills in where the tables are among the file's constants. */
void luajit_builtins_locate(struct cursor constants, uint64_t vaddr, struct luajit_layout *layout);

/* library counts as in the layout. */
void luajit_builtins_read(struct luajit_builtins *builtins, size_t library, struct cursor table);
