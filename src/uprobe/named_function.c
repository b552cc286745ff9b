#include "uprobe/named_function.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>

#include "uprobe/function.h"

#define MAX_BREAKPOINTS 512

static int find_files(void *context, pid_t pid, struct found_files *out, struct error *err)
{
	const struct named_function *named = context;
	int rc = file_search(pid, named->file, named->first_folder, out);

	if (rc == -ENOENT)
		return error_usage(err, -ENODATA, "it sees no such ELF file%s",
				   named->file[0] == '/' ? "" : "; give the path");
	return rc < 0 ? error_sys(err, rc, "look for it") : 0;
}

static int find_sites(void *context, struct foreign_file *file, struct site_list *out,
		      struct error *err)
{
	const struct named_function *named = context;
	struct function_starts starts;
	int rc = function_find(file, named->function, &starts, err);

	for (size_t i = 0; rc == 0 && i < starts.count; i++)
		vector_push(out, (struct site){ .file_offset = starts.file_offsets[i] });
	return rc;
}

static bool wants_file(void *context, const char *path)
{
	return file_search_matches(((const struct named_function *)context)->file, path);
}

struct uprobe_subject named_function_init(struct named_function *named, const char *file,
					  size_t file_len, const char *function,
					  const char *command)
{
	*named = (struct named_function){ .file = file_search_absolute(file, file_len),
					  .function = function };
	named->name = xasprintf("uprobe in %s", named->file);
	if (command && strchr(command, '/')) {
		AUTO(free) char *program = file_search_absolute(command, strlen(command));

		named->first_folder = xstrdup(dirname(program));
	}
	return (struct uprobe_subject){ .context = named,
					.max_descriptors = MAX_BREAKPOINTS,
					.max_processes = MAX_BREAKPOINTS,
					.find_files = find_files,
					.find_sites = find_sites,
					.wants_file = wants_file,
					.name = named->name };
}

void named_function_done(struct named_function *named)
{
	free(named->file);
	free(named->first_folder);
	free(named->name);
}
