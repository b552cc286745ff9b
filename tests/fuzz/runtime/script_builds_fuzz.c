/* A file that may hold Ruby, PHP, Perl or V8. Short run: 3000 inputs */
#include "../fuzz.h"
#include "runtime/perl/perl.h"
#include "runtime/php/php.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct runtime *const runtimes[] = { &ruby_runtime, &php_runtime, &perl_runtime,
						   &v8_runtime };
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct elf_image elf;
	int rc = elf_image_init(&elf, file);

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(runtimes); i++) {
		struct runtime_build build = { 0 };

		if (runtimes[i]->probe(&elf, "/app", &build))
			FUZZ_CHECK(memchr(build.version, 0, sizeof(build.version)));
		fuzz_touch_string(build.obstacle);
	}
	elf_image_done(&elf);
	return 0;
}
