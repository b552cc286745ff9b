#include "proc/maps.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "proc/procfs.h"

#define MEMFD "/memfd:"
#define DELETED " (deleted)"

/* Takes a number and the separator after it, or sets *text to NULL. */
static uint64_t take_number(const char **text, int base, char separator)
{
	char *end;

	if (!*text || !isxdigit((unsigned char)**text)) {
		*text = NULL;
		return 0;
	}

	uint64_t number = strtoull(*text, &end, base);
	*text = *end == separator ? end + 1 : NULL;
	return number;
}

bool maps_parse_line(const char *line, struct mapping_event *out, bool *is_code)
{
	*out = (struct mapping_event){ 0 };
	out->start = take_number(&line, 16, '-');
	out->end = take_number(&line, 16, ' ');
	if (!line || strnlen(line, 5) < 5 || line[4] != ' ')
		return false;

	*is_code = line[2] == 'x';
	out->is_writable = line[1] == 'w';
	line += 5;
	out->file_offset = take_number(&line, 16, ' ');
	uint32_t device_major = (uint32_t)take_number(&line, 16, ':');
	uint32_t device_minor = (uint32_t)take_number(&line, 16, ' ');
	out->device = makedev(device_major, device_minor);
	out->inode = take_number(&line, 10, ' ');
	if (!line)
		return false;
	out->path = line + strspn(line, " ");
	return out->start < out->end;
}

int maps_read_all(pid_t pid,
		  bool (*visit)(void *context, const struct mapping_event *mapping, bool is_code),
		  void *context)
{
	pid_t tid = procfs_live_thread(pid);
	char path[32];

	if (tid < 0)
		return tid;
	snprintf(path, sizeof(path), "/proc/%d/maps", tid);

	AUTO(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return -errno;

	AUTO(free) char *line = NULL;
	size_t capacity = 0;
	int rc = -ESRCH;
	for (ssize_t len; (len = getline(&line, &capacity, file)) > 0;) {
		struct mapping_event mapping;
		bool is_code;

		rc = 0;
		line[len - 1] = '\0';
		if (!maps_parse_line(line, &mapping, &is_code))
			continue;
		mapping.tid = tid;
		if (!visit(context, &mapping, is_code))
			break;
	}
	return rc;
}

struct code_visitor {
	bool (*visit)(void *context, const struct mapping_event *mapping);
	void *context;
};

static bool visit_if_code(void *context, const struct mapping_event *mapping, bool is_code)
{
	const struct code_visitor *visitor = context;

	return !is_code || visitor->visit(visitor->context, mapping);
}

int maps_read(pid_t pid, bool (*visit)(void *context, const struct mapping_event *mapping),
	      void *context)
{
	return maps_read_all(pid, visit_if_code, &(struct code_visitor){ visit, context });
}

size_t maps_path_len(const char *path)
{
	size_t len = strlen(path), suffix_len = strlen(DELETED);

	return len > suffix_len && strcmp(path + len - suffix_len, DELETED) == 0 ? len - suffix_len
										 : len;
}

bool maps_path_is_file(const char *path)
{
	return path[0] == '/' && strcmp(path, "//anon") != 0 &&
	       strcmp(path, "/dev/zero" DELETED) != 0 &&
	       strcmp(path, "/anon_hugepage" DELETED) != 0;
}

bool maps_path_is_generated(const char *path)
{
	return path[0] == '/' &&
	       (!maps_path_is_file(path) || strncmp(path, MEMFD, strlen(MEMFD)) == 0);
}
