#include "base/io/small_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"

ssize_t small_file_read(const char *path, char *text, size_t size)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	ssize_t got = 0;

	text[0] = '\0';
	if (fd < 0)
		return -errno;
	while (len < size - 1 && (got = read(fd, text + len, size - 1 - len)) > 0)
		len += (size_t)got;
	if (len && text[len - 1] == '\n')
		len--;
	text[len] = '\0';
	return got < 0 ? -errno : (ssize_t)len;
}

int64_t small_file_number(const char *path, int64_t fallback)
{
	char text[32], *end;

	if (small_file_read(path, text, sizeof(text)) <= 0)
		return fallback;

	int64_t number = strtoll(text, &end, 10);
	return *end ? fallback : number;
}
