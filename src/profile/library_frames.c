#include "profile/library_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"

/* clang-format off */
/* Collapsed stacks have nothing but names, so these come first. */
static const char *const prefixes[] = {
	"java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.",
	"runtime.", "runtime/", "internal/", "sync.", "sync/", "syscall.", "os.", "net.(", "time.", "io.(",
	"io.Read", "io.Copy", "bufio.", "fmt.", "std::", "core::", "alloc::", "<std::", "<core::",
	"<alloc::", "operator new", "operator delete",
	"__", "_IO_", "_dl_", "_int_", "pthread_", "futex_", "lll_", "sem_", "tcache_", NULL,
};

static const char *const c_functions[] = {
	"_start", "start_thread", "clone", "clone3", "syscall", "malloc", "calloc", "realloc", "free",
	"cfree", "memcpy", "memmove", "memset", "memcmp", "strlen", "strcmp", "read", "readv", "pread",
	"pread64", "write", "writev", "pwrite", "pwrite64", "open", "open64", "openat", "close", "fsync",
	"fdatasync", "flock", "fcntl", "ioctl", "mmap", "mmap64", "munmap", "send", "sendto", "sendmsg",
	"sendfile", "sendfile64", "recv", "recvfrom", "recvmsg", "accept", "accept4", "connect", "poll",
	"ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "epoll_pwait2", "epoll_ctl", "sleep",
	"usleep", "nanosleep", "clock_nanosleep", "clock_gettime", "sched_yield", "pause", "sigsuspend",
	"sigwait", "sigtimedwait", "wait", "wait3", "wait4", "waitid", "waitpid", "fork", "vfork", "fread",
	"fwrite", "fflush", "fgets", "printf", "fprintf", "snprintf", NULL,
};

static const char *const binaries[] = {
	"*/libc.so*", "*/libc-[0-9]*", "*/ld-linux*", "*/ld-musl*", "*/libpthread*", "*/libstdc++*", NULL,
};

/* Installed packages lie below these too, and are the application's. */
static const char *const sources[] = {
	"*/lib/python[0-9]*", "*/lib64/python[0-9]*", "<frozen *", "node:*", "*/lib/ruby/[0-9]*", NULL,
};
static const char *const packages[] = { "*-packages/*", NULL };

/* The modules in which a thread mostly waits, for when only a name is known. */
static const char *const script_names[] = {
	"* (threading.py*", "* (queue.py*", "* (selectors.py*", "* (socket.py*", "* (ssl.py*",
	"* (subprocess.py*", "* (base_events.py*", "* (<frozen *", "* (node:*", NULL,
};
/* clang-format on */

static bool matches_any(const char *const *globs, const char *text)
{
	while (*globs && fnmatch(*globs, text, 0) != 0)
		globs++;
	return *globs;
}

static bool has_library_name(const char *name)
{
	for (const char *const *prefix = prefixes; *prefix; prefix++) {
		if (strncmp(name, *prefix, strlen(*prefix)) == 0)
			return true;
	}
	return matches_any(c_functions, name);
}

bool library_has_frame(const struct profile *profile, struct frame frame)
{
	if (frame.is_library)
		return true;
	/* Ruby's methods in C have no file. */
	if (frame_kind_has(frame.kind, FRAME_SHOWS_FILE) && !frame.file)
		return !strchr(frame.name, '(') || matches_any(script_names, frame.name);
	if (frame.file && matches_any(sources, frame.file))
		return !matches_any(packages, frame.file);
	if (frame_kind_has(frame.kind, FRAME_SHOWS_FILE))
		return false;
	return has_library_name(frame.name) ||
	       (frame.mapping_id != PROFILE_NONE &&
		matches_any(binaries, profile_mapping(profile, frame.mapping_id).path));
}
