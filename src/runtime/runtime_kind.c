#include "runtime/runtime_kind.h"

#include <fnmatch.h>
#include <string.h>

#include "binary/binary.h"
#include "proc/maps.h"

static const struct {
	const char *name;
	const char *files[5];
	const char *advice;
} runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NATIVE] = { .name = "native" },
	[RUNTIME_GO] = { .name = "go" },
	[RUNTIME_PYTHON] = { .name = "python",
			     .files = { "python", "python[23]", "python[23].[0-9]*",
					"libpython[23]*.so*" } },
	[RUNTIME_NODE] = { .name = "node",
			   .files = { "node", "nodejs", "libnode.so*" },
			   .advice = "start node with --perf-basic-prof "
				     "--interpreted-frames-native-stack" },
	[RUNTIME_DOTNET] = { .name = "dotnet",
			     .files = { "libcoreclr.so" },
			     .advice = "start it with DOTNET_PerfMapEnabled=1" },
	[RUNTIME_JVM] = { .name = "jvm", .files = { "libjvm.so" } },
};

/* Nearly no file gets past the first test, and a process may have hundreds. */
static bool matches(const char *pattern, const char *file)
{
	size_t literal = 0;

	while (file[literal] && file[literal] == pattern[literal])
		literal++;
	if (pattern[literal] && pattern[literal] != '[' && pattern[literal] != '*')
		return false;

	AUTO(free) char *plain = xstrndup(file, maps_path_len(file));
	return fnmatch(pattern, plain, 0) == 0;
}

enum runtime_kind runtime_kind_of_path(const char *path)
{
	const char *file = basename(path);

	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++) {
		for (const char *const *pattern = runtimes[kind].files; *pattern; pattern++) {
			if (matches(*pattern, file))
				return kind;
		}
	}
	return RUNTIME_NATIVE;
}

static void consider(void *context, const char *path)
{
	enum runtime_kind *best = context, kind = runtime_kind_of_path(path);

	*best = MAX(*best, kind);
}

enum runtime_kind runtime_kind_of(const struct process *process)
{
	AUTO(free) char *executable = process_executable_path(process);
	enum runtime_kind kind = executable ? runtime_kind_of_path(executable) : RUNTIME_UNKNOWN;

	/* The program outranks its libraries: Python may well embed a JVM. */
	if (kind > RUNTIME_NATIVE)
		return kind;
	process_for_each_file(process, consider, &kind);
	if (kind > RUNTIME_NATIVE)
		return kind;

	struct binary *binary = process_executable_binary(process);
	if (!binary)
		return RUNTIME_UNKNOWN;
	return binary_go_table(binary) ? RUNTIME_GO : RUNTIME_NATIVE;
}

const char *runtime_kind_name(enum runtime_kind kind)
{
	return runtimes[kind].name;
}

const char *runtime_kind_advice(enum runtime_kind kind)
{
	return runtimes[kind].advice;
}
