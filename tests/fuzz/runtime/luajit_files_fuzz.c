/* A file that may hold LuaJIT, a library's table in one, or a source. Short run: 1000 inputs */
#include "../fuzz.h"
#include "runtime/luajit/build.h"
#include "runtime/luajit/builtins.h"
#include "runtime/luajit/outline.h"

static void read_as_program(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct runtime_build build = { 0 };
	struct elf_image elf;

	if (elf_image_init(&elf, file) == 0 && luajit_probe(&elf, "/app", &build))
		FUZZ_CHECK(memchr(build.version, 0, sizeof(build.version)));
	elf_image_done(&elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lua_outline *outline = lua_outline_new(cursor_over(data, MIN(size, KIB)));
	struct luajit_builtins builtins = { 0 };

	for (uint32_t line = 0; line < 16; line++)
		fuzz_touch_string(
			lua_outline_find(outline, (struct lua_signature){ line, line, 0 }));
	lua_outline_free(outline);

	luajit_builtins_read(&builtins, size % LUAJIT_LIBRARIES, cursor_over(data, size));
	for (size_t i = 0; i < ARRAY_SIZE(builtins.names); i++)
		FUZZ_CHECK(memchr(builtins.names[i], 0, sizeof(builtins.names[i])));
	read_as_program(data, size);
	return 0;
}
