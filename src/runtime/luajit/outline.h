/*
 * The functions that a Lua source file defines under a name. LuaJIT keeps no such names, but it
 * keeps enough of a function to tell which definition it was compiled from. The text is untrusted.
 */
#pragma once

#include "base/cursor.h"

/* What a definition has to agree with. */
struct lua_signature {
	uint32_t first_line, last_line;
	uint32_t parameters; /* a hash of their names, from 0 */
};

#define LUA_PARAMETER_HASH_BITS 24

uint32_t lua_hash_parameter(uint32_t hash, const void *name, size_t length);

struct lua_outline;

struct lua_outline *lua_outline_new(struct cursor text);
void lua_outline_free(struct lua_outline *outline);
size_t lua_outline_bytes(const struct lua_outline *outline);

/* As the definition spells it, such as "Cart:total"; or NULL. It lasts as long as the outline. */
const char *lua_outline_find(const struct lua_outline *outline, struct lua_signature signature);
