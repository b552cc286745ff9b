#include "thread_times.h"

#include <dirent.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/io/small_file.h"

static void read_entry(pid_t tid, const char *entry, char *text, size_t size)
{
	AUTO(free) char *path = xasprintf("/proc/self/task/%d/%s", tid, entry);

	text[0] = '\0';
	small_file_read(path, text, size);
}

struct table thread_times_read(void)
{
	struct table times = TABLE_OF(pid_t, uint64_t);
	AUTO(closedir) DIR *tasks = opendir("/proc/self/task");

	for (const struct dirent *task; tasks && (task = readdir(tasks));) {
		pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
		char text[128];

		if (!tid || tid == gettid())
			continue;
		read_entry(tid, "schedstat", text, sizeof(text));
		*(uint64_t *)table_insert(&times, &tid, NULL) = strtoull(text, NULL, 10);
	}
	return times;
}

struct busiest_thread thread_times_busiest(const struct table *earlier)
{
	struct table times = thread_times_read();
	struct busiest_thread busiest = { 0 };

	table_for_each(uint64_t, ns, &times) {
		const pid_t *tid = table_key_of(&times, ns);
		const uint64_t *earlier_ns = table_find(earlier, tid);
		uint64_t used_ns = *ns - (earlier_ns ? *earlier_ns : 0);

		if (used_ns <= busiest.ns)
			continue;
		busiest.ns = used_ns;
		read_entry(*tid, "comm", busiest.name, sizeof(busiest.name));
	}
	table_done(&times);
	return busiest;
}
