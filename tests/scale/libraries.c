#include "libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/maps.h"

/* Without its process, a file is trusted only where inode numbers are: not on an overlayfs. */
#define FOLDER_TEMPLATE "/dev/shm/hostprof-replay-XXXXXX"

static int add_copy(struct libraries *libraries, int original_fd, struct error *err)
{
	char *path = xasprintf("%s/lib%zu.so", libraries->folder, libraries->files.count);
	AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	struct stat st = { 0 };
	off_t offset = 0;
	ssize_t rc = fd < 0 ? -1 : fstat(fd, &st);

	vector_push(&libraries->files, (struct library_file){ path, st.st_dev, st.st_ino });
	while (rc >= 0 && (rc = sendfile(fd, original_fd, &offset, MIB)) > 0)
		continue;
	return rc < 0 ? error_sys(err, -errno, "write %s", path) : 0;
}

static bool find_text(void *context, const struct mapping_event *mapping)
{
	struct loaded_library *loaded = context;
	uintptr_t address = (uintptr_t)loaded->start.call;

	if (address < mapping->start || address >= mapping->end)
		return true;
	loaded->text = *mapping;
	loaded->text.path = NULL;
	return false;
}

/* A memfd may be run even where the folder is mounted noexec. */
static int load(struct loaded_library *loaded, int original_fd, struct error *err)
{
	int fd = memfd_create("library", MFD_CLOEXEC); /* kept, so that the next has another path */
	AUTO(free) char *path = xasprintf("/proc/self/fd/%d", fd);
	off_t offset = 0;

	if (fd < 0 || sendfile(fd, original_fd, &offset, MIB) < 0)
		return error_sys(err, -errno, "copy the library");

	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!handle)
		return error_set(err, -ENOEXEC, "%s", dlerror());
	loaded->start.call = dlsym(handle, "route_start");
	for (unsigned int i = 0; i < STEP_COUNT; i++) {
		AUTO(free) char *name = xasprintf(STEP_NAME_FORMAT, i);

		loaded->steps[i].call = dlsym(handle, name);
	}

	int rc = maps_read(getpid(), find_text, loaded);
	return rc < 0 ? error_sys(err, rc, "read our own mappings") : 0;
}

int libraries_init(struct libraries *libraries, size_t count, struct error *err)
{
	*libraries = (struct libraries){ .folder = xstrdup(FOLDER_TEMPLATE) };

	AUTO(free) char *program = realpath("/proc/self/exe", NULL);
	AUTO(free) char *original = xasprintf("%s/call_chain.so", dirname(program));
	AUTO(close) int fd = open(original, O_RDONLY | O_CLOEXEC);
	int rc = 0;

	if (fd < 0)
		return error_sys(err, -errno, "open %s", original);
	if (!mkdtemp(libraries->folder))
		return error_sys(err, -errno, "make %s", FOLDER_TEMPLATE);
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = add_copy(libraries, fd, err);
	for (size_t i = 0; i < LOADED_COUNT && rc == 0; i++)
		rc = load(&libraries->loaded[i], fd, err);

	/* A file that changed just before it was mapped may not be the one that was. */
	struct timespec rest = clock_timespec(50 * NS_PER_MS);
	nanosleep(&rest, NULL);
	return rc;
}

void libraries_done(struct libraries *libraries)
{
	vector_for_each(file, &libraries->files) {
		unlink(file->path);
		free(file->path);
	}
	vector_done(&libraries->files);
	rmdir(libraries->folder);
	free(libraries->folder);
}
