/* One text, read both as /proc/kallsyms and as /proc/modules. */
#include "symbol/kallsyms.h"

#include <sys/mman.h>

#include "../fuzz.h"
#include "symbol/kernel_modules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	AUTO(free) char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO(free) char *text = xstrndup((const char *)data, size);
	AUTO(kallsyms_free) struct kallsyms *kallsyms = NULL;
	struct kernel_modules modules;

	FUZZ_CHECK(write(fd, data, size) == (ssize_t)size);
	kernel_modules_init(&modules, path);
	kernel_modules_catch_up(&modules, UINT64_MAX);
	kallsyms_open(path, &kallsyms, NULL);
	for (const char *line = text; kallsyms && line;
	     line = *line ? strchr(line + 1, '\n') : NULL) {
		uint64_t address = strtoull(line, NULL, 16) + size % 3 - 1;
		const struct kernel_module *module = kernel_modules_find(&modules, address, 0);

		fuzz_touch_string(kallsyms_find(kallsyms, address, module ? module->name : NULL));
	}
	kernel_modules_done(&modules);
	return 0;
}
