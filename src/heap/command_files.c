#include "heap/command_files.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "binary/elf_image.h"

#define MAX_DYNAMIC_ENTRIES 256

/* To free. */
static char *find_on_path(const char *command)
{
	AUTO(free) char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");

	for (char *rest = folders, *folder;
	     !strchr(command, '/') && (folder = strsep(&rest, ":"));) {
		AUTO(free) char *path = xasprintf("%s/%s", folder[0] ? folder : ".", command);

		if (access(path, X_OK) == 0)
			return file_search_absolute(path, strlen(path));
	}
	return file_search_absolute(command, strlen(command));
}

static void find_named_at(pid_t pid, const struct elf_image *elf, uint64_t elf_vaddr,
			  const char *folder, struct found_files *out)
{
	struct file_range range = elf_image_range_from(elf, elf_vaddr);
	struct cursor text = elf_image_read(elf, range, 0, MIN(range.size, PATH_MAX));
	const char *name = cursor_string(&text);

	if (!text.failed && name[0])
		file_search(pid, name, folder, out);
}

static void find_needed(pid_t pid, const struct elf_image *elf, const char *folder,
			struct found_files *out)
{
	const GElf_Phdr *interpreter = elf_image_segment(elf, PT_INTERP);
	const GElf_Phdr *dynamic = elf_image_segment(elf, PT_DYNAMIC);

	if (!interpreter || !dynamic || elf->word_size != sizeof(uint64_t))
		return;

	uint64_t strings = elf_image_dynamic(elf, DT_STRTAB);
	struct cursor entries =
		foreign_file_read(elf->file, dynamic->p_offset,
				  MIN(dynamic->p_filesz, MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)));
	for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL;) {
		uint64_t value = cursor_u64(&entries);

		if (tag == DT_NEEDED)
			find_named_at(pid, elf, strings + value, folder, out);
	}
	/* musl's is its whole library. */
	find_named_at(pid, elf, interpreter->p_vaddr, folder, out);
}

int command_files_find(pid_t pid, const char *command, struct found_files *out)
{
	AUTO(free) char *program = find_on_path(command);
	AUTO(free) char *preloaded = xstrdup(getenv("LD_PRELOAD") ?: "");

	if (file_search(pid, program, NULL, out) == 0) {
		struct elf_image elf;

		if (elf_image_init(&elf, out->items[0].contents) == 0)
			find_needed(pid, &elf, dirname(program), out);
		elf_image_done(&elf);
	}
	for (char *rest = preloaded, *name; (name = strsep(&rest, ": "));) {
		if (name[0])
			file_search(pid, name, NULL, out);
	}
	/* For a script, and for whatever a wrapper goes on to run. */
	file_search(pid, "libc.so.6", NULL, out);
	return out->count ? 0 : -ENOENT;
}
