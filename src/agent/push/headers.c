#include "agent/push/headers.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/utf8.h"

#define MAX_FILE_BYTES (32 * KIB)
#define TELLING_BYTES 6

static const char *const own_names[] = {
	"Connection:", "Content-Encoding:",  "Content-Length:", "Content-Type:",
	"Host:",       "Transfer-Encoding:", "User-Agent:",
};

static const char *fault_of(const char *line)
{
	const char *at = line;

	while (isalnum((unsigned char)*at) || (*at && strchr("!#$%&'*+-.^_`|~", *at)))
		at++;
	if (at == line || *at != ':')
		return "is not of the form 'Name: value'";
	for (; *at; at++) {
		if (iscntrl((unsigned char)*at) && *at != '\t')
			return "holds a control character";
	}
	for (size_t i = 0; i < ARRAY_SIZE(own_names); i++) {
		if (strncasecmp(line, own_names[i], strlen(own_names[i])) == 0)
			return "names a header that hostprof sets itself";
	}
	return NULL;
}

static char *trim(char *line)
{
	size_t len = strlen(line);

	while (len && isspace((unsigned char)line[len - 1]))
		line[--len] = '\0';
	return line + strspn(line, " \t");
}

int push_headers_read(const char *path, struct push_headers *headers, struct error *err)
{
	AUTO(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return error_sys(err, -errno, "cannot read %s", path);

	AUTO(free) char *text = xzalloc(MAX_FILE_BYTES + 2);
	size_t len = fread(text, 1, MAX_FILE_BYTES + 1, file), number = 0;

	if (ferror(file))
		return error_sys(err, -errno, "cannot read %s", path);
	if (len > MAX_FILE_BYTES || strlen(text) != len)
		return error_set(err, -EINVAL, "%s is no short list of headers", path);

	char *rest = text + (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) ? 0 : strlen(UTF8_BOM));
	for (char *line; (line = strsep(&rest, "\n"));) {
		number++;
		line = trim(line);
		if (!*line || *line == '#')
			continue;

		const char *fault = fault_of(line);
		if (fault)
			return error_set(err, -EINVAL, "line %zu of %s %s", number, path, fault);
		vector_push(headers, xstrdup(line));
	}
	return 0;
}

void auto_push_headers_done(struct push_headers *headers)
{
	vector_for_each(line, headers)
		free(*line);
	vector_done(headers);
}

bool push_headers_show_in(const struct push_headers *headers, const char *text)
{
	vector_for_each(line, headers) {
		const char *value = *line + strcspn(*line, ":") + 1;

		value += strspn(value, " \t");

		size_t len = strlen(value), piece = MIN(len, TELLING_BYTES);

		for (size_t at = 0; piece && at + piece <= len; at++) {
			if (memmem(text, strlen(text), value + at, piece))
				return true;
		}
	}
	return false;
}
