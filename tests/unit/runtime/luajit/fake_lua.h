/* The memory of a made-up process with LuaJIT, whose thread is in C code. */
#pragma once

#include <string.h>

#include "base/macros.h"
#include "runtime/luajit/layout.h"
#include "runtime/luajit/luajit.h"
#include "runtime/script/script.h"

#define FAKE_START 0x10000000ULL /* the native stack comes first */
#define FAKE_STACK_BYTES (4 * KIB)
#define FAKE_TRACES 1024
#define FAKE_TRACE_BASE 376

struct fake_lua {
	uint8_t bytes[16 * KIB];
	size_t used;
	uint64_t global;
	struct sample sample;
};

static inline void fake_put(struct fake_lua *lua, uint64_t address, uint64_t value, size_t size)
{
	memcpy(lua->bytes + (address - FAKE_START), &value, size);
}

static inline uint64_t fake_get(const struct fake_lua *lua, uint64_t address)
{
	uint64_t value;

	memcpy(&value, lua->bytes + (address - FAKE_START), sizeof(value));
	return value;
}

static inline uint64_t fake_object(struct fake_lua *lua, uint8_t type, size_t size)
{
	uint64_t address = FAKE_START + lua->used;

	lua->used += roundup(size, 8);
	fake_put(lua, address + LUAJIT_OBJECT_TYPE, type, 1);
	return address;
}

static inline void fake_lua_init(struct fake_lua *lua)
{
	memset(lua, 0, sizeof(*lua));
	lua->used = FAKE_STACK_BYTES;
	lua->global = fake_object(lua, 0, FAKE_TRACES + 8);
	fake_put(lua, lua->global + LUAJIT_GLOBAL_ACTIVITY, (uint32_t)LUAJIT_IN_C, 4);
	lua->sample.abi = HAS_LINK_REGISTER ? ABI_ARM64 : ABI_X86_64;
	lua->sample.registers[HAS_LINK_REGISTER ? 31 : 7] = FAKE_START;
	lua->sample.sleeper.start_stack = FAKE_START + FAKE_STACK_BYTES;
}

static inline uint64_t fake_thread(struct fake_lua *lua)
{
	uint64_t thread = fake_object(lua, LUAJIT_IS_THREAD, 96), stack = fake_object(lua, 0, 512);

	fake_put(lua, thread + LUAJIT_THREAD_GLOBAL, lua->global, 8);
	fake_put(lua, thread + LUAJIT_THREAD_STACK, stack, 8);
	fake_put(lua, thread + LUAJIT_THREAD_STACK_END, stack + 384, 8);
	fake_put(lua, thread + LUAJIT_THREAD_BASE, stack + 16, 8);
	return thread;
}

/* It has one parameter, and its second instruction calls what is in slot 2. */
static inline uint64_t fake_function(struct fake_lua *lua, uint32_t first_line)
{
	uint64_t function = fake_object(lua, LUAJIT_IS_FUNCTION, 40),
		 chunk = fake_object(lua, 4, 32);
	uint64_t proto = fake_object(lua, 7, LUAJIT_PROTO_BYTES + 24);
	uint64_t code = proto + LUAJIT_PROTO_BYTES;

	fake_put(lua, function + LUAJIT_FUNCTION_CODE, code, 8);
	fake_put(lua, chunk + LUAJIT_STRING_LENGTH, 2, 4);
	fake_put(lua, chunk + LUAJIT_STRING_TEXT, '@' | 'a' << 8, 2);
	fake_put(lua, proto + LUAJIT_PROTO_PARAMETER_COUNT, 1, 1);
	fake_put(lua, proto + LUAJIT_PROTO_CODE_COUNT, 3, 4);
	fake_put(lua, proto + LUAJIT_PROTO_SIZE, LUAJIT_PROTO_BYTES + 24, 4);
	fake_put(lua, proto + LUAJIT_PROTO_CHUNK, chunk, 8);
	fake_put(lua, proto + LUAJIT_PROTO_FIRST_LINE, first_line, 4);
	fake_put(lua, proto + LUAJIT_PROTO_LINES, code + 12, 8);
	fake_put(lua, proto + LUAJIT_PROTO_VARIABLES, code + 16, 8);
	fake_put(lua, code + 5, 2, 1);
	fake_put(lua, code + 16, 'x', 1);
	return function;
}

static inline uint64_t fake_pc_after_call(const struct fake_lua *lua, uint64_t function)
{
	return fake_get(lua, function + LUAJIT_FUNCTION_CODE) + 8;
}

/* From the thread's innermost function; or, with an entry at that depth of the stack, from C. */
static inline void fake_call(struct fake_lua *lua, uint64_t thread, uint64_t function, size_t depth)
{
	uint64_t base = fake_get(lua, thread + LUAJIT_THREAD_BASE);
	uint64_t entry = FAKE_START + FAKE_STACK_BYTES - 256 * depth;

	fake_put(lua, thread + LUAJIT_THREAD_BASE, base + 32, 8);
	fake_put(lua, base + 16, function, 8);
	fake_put(lua, base + 24,
		 depth ? 32 + LUAJIT_LINK_C : fake_pc_after_call(lua, fake_get(lua, base - 16)), 8);
	if (!depth)
		return;
	fake_put(lua, entry + LUAJIT_ENTRY_THREAD, thread, 8);
	fake_put(lua, entry + LUAJIT_ENTRY_PREVIOUS, fake_get(lua, thread + LUAJIT_THREAD_ENTRY),
		 8);
	fake_put(lua, thread + LUAJIT_THREAD_ENTRY, entry, 8);
}

/* The thread runs a trace, between a snapshot within `before` and one within `after`. */
static inline void fake_trace(struct fake_lua *lua, uint64_t thread, uint64_t before,
			      uint64_t after)
{
	uint64_t base = fake_get(lua, thread + LUAJIT_THREAD_BASE);
	uint64_t trace = fake_object(lua, LUAJIT_IS_TRACE, 120), list = fake_object(lua, 0, 16);
	uint64_t snapshots = fake_object(lua, 0, 24), slots = fake_object(lua, 0, 16);
	uint64_t ir = fake_object(lua, 0, 32);

	fake_put(lua, lua->global + LUAJIT_GLOBAL_ACTIVITY, 1, 4);
	fake_put(lua, lua->global + FAKE_TRACE_BASE, base, 8);
	fake_put(lua, lua->global + FAKE_TRACES, list, 8);
	fake_put(lua, list + 8, trace, 8);
	fake_put(lua, trace + LUAJIT_TRACE_SNAPSHOT_COUNT, 2, 2);
	fake_put(lua, trace + LUAJIT_TRACE_IR, ir, 8);
	fake_put(lua, trace + LUAJIT_TRACE_SNAPSHOTS, snapshots, 8);
	fake_put(lua, trace + LUAJIT_TRACE_SLOTS, slots, 8);
	fake_put(lua, trace + LUAJIT_TRACE_CODE_BYTES, 100, 4);
	fake_put(lua, trace + LUAJIT_TRACE_CODE, 2 * FAKE_START, 8);
	lua->sample.registers[LUAJIT_MACHINE_PC] = 2 * FAKE_START + 10;
	fake_put(lua, ir + 8, fake_pc_after_call(lua, fake_get(lua, base - 16)), 8);
	fake_put(lua, ir + 16, before, 8);
	fake_put(lua, ir + 24, after, 8);
	for (uint64_t i = 0; i < 2; i++) {
		/* Its first slot and its place in the code; its number of slots; and those. */
		fake_put(lua, snapshots + LUAJIT_SNAPSHOT_BYTES * i, 2 * i | 50 * i << 48, 8);
		fake_put(lua, snapshots + LUAJIT_SNAPSHOT_BYTES * i + 10, 2, 1);
		fake_put(lua, slots + 8 * i, 4 << 24 | (i && after != before ? 2 : 1), 4);
		fake_put(lua, slots + 8 * i + 4, 5 << 24 | 0x10000, 4);
	}
}

static inline bool fake_read(void *context, uint64_t address, void *out, size_t size)
{
	const struct fake_lua *lua = context;
	uint64_t offset = address - FAKE_START;

	if (offset > sizeof(lua->bytes) || size > sizeof(lua->bytes) - offset)
		return false;
	memcpy(out, lua->bytes + offset, size);
	return true;
}

/* The interpreter's code is the last 256 bytes. */
static inline bool fake_find_file(void *context, const struct script_file_key *key,
				  struct script_file *out)
{
	const struct fake_lua *lua = context;
	const struct luajit_layout layout = { FAKE_START + sizeof(lua->bytes) - 256, 256,
					      .global_traces = FAKE_TRACES,
					      .global_trace_base = FAKE_TRACE_BASE };

	*out = (struct script_file){ .sampler = 1 };
	memcpy(&out->layout, &layout, sizeof(layout));
	return key->variant == 0;
}

static inline struct event *fake_walk(struct fake_lua *lua)
{
	return outside_copy(&(struct outside_thread){
		1, &lua->sample, .stack_bytes = 8, .wants_lines = true, fake_read, fake_find_file,
		lua, .walkers = { { luajit_runtime.script->walk_outside, 1 } } });
}
