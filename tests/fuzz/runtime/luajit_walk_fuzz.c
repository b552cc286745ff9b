/*
 * LuaJIT's walk, and what is made of its frames. The input damages the memory and the registers of
 * a sound process. Short run: 1000 inputs
 */
#include "../../unit/runtime/luajit/fake_lua.h"
#include "../fuzz.h"
#include "runtime/script/codes.h"

static void damage(struct fake_lua *lua, struct cursor *input)
{
	uint8_t form = cursor_u8(input);
	uint64_t address = FAKE_START + cursor_u16(input) % lua->used;
	uint64_t value = form & 1 ? FAKE_START + cursor_u16(input) % sizeof(lua->bytes)
				  : cursor_uint(input, 1 + form / 32);

	if (form & 2)
		lua->sample.registers[address % SAMPLE_MAX_REGISTERS] = value;
	else
		fake_put(lua, form & 1 ? address & ~7ULL : address, value,
			 form & 1 ? 8 : 1 + form / 32);
}

static void make_process(struct fake_lua *lua, uint8_t state)
{
	fake_lua_init(lua);

	uint64_t first = fake_thread(lua), second = fake_thread(lua);
	uint64_t function = fake_function(lua, 1), code = FAKE_START + sizeof(lua->bytes) - 16;
	uint64_t entry = FAKE_START + FAKE_STACK_BYTES - 3ULL * 256;

	fake_call(lua, first, function, 1);
	fake_call(lua, second, fake_function(lua, 2), 2);
	fake_call(lua, first, fake_function(lua, 3), 3);
	fake_call(lua, first, function, 0);
	if (state % 4)
		fake_put(lua, lua->global + LUAJIT_GLOBAL_ACTIVITY, (uint32_t)LUAJIT_IN_INTERPRETER,
			 4);
	if (state % 4 == 1) {
		fake_trace(lua, first, function, function);
	} else if (state % 4 == 2) {
		lua->sample.registers[HAS_LINK_REGISTER ? 31 : 7] = entry;
		lua->sample.registers[LUAJIT_MACHINE_PC] = code;
		lua->sample.registers[LUAJIT_BASE_REGISTER] =
			fake_get(lua, first + LUAJIT_THREAD_BASE);
	} else {
		/* A call of C, after which the base is taken back from fp. */
		fake_put(lua, entry - 8, code, 8);
		fake_put(lua, code, 0xea8948, 3);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fake_lua lua;
	struct cursor input = cursor_over(data, size);

	make_process(&lua, cursor_u8(&input));
	while (input.left)
		damage(&lua, &input);

	struct event *event = fake_walk(&lua);
	FUZZ_CHECK(event && event->sample.script.frame_count <= SCRIPT_MAX_FRAMES);

	const struct script_stack *stack = &event->sample.script;
	struct script_codes *codes = script_codes_new(event_source_none, MIB);

	script_codes_learn(codes, luajit_runtime.script, stack);
	for (size_t i = 0; i < stack->frame_count; i++) {
		struct script_source source = script_codes_find(codes, &stack->frames[i]);

		fuzz_touch_string(source.name);
		fuzz_touch_string(source.file);
	}
	script_codes_free(codes);
	event_release(event);
	return 0;
}
