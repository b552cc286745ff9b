#include "heap/go/watch.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "heap/go/reader.h"

#define INTERVAL_NS (50 * NS_PER_MS)
/* A bucket takes under a microsecond to read, so this keeps us to a few percent of a CPU. */
#define INTERVAL_PER_BUCKET_NS (20 * NS_PER_US)
#define MAX_PROCESSES 256
#define MAX_BUCKETS (memory_budget_share(8, 32 * MIB) / sizeof(struct go_bucket))
#define MAX_REMEMBERED 65536
#define MAX_WARNINGS 3
/* The runtime sets the rate as it starts. */
#define READINGS_TO_START 3

enum origin {
	ORIGIN_UNSEEN,
	ORIGIN_FORK, /* it has its parent's buckets, even the very same, until its exec */
	ORIGIN_EXEC,
};

struct process {
	enum origin origin;
	bool is_taken; /* it is read, or cannot be */
	uint64_t serial; /* of the fork or exec */
};

struct watched {
	struct go_reader *reader;
	uint64_t serial;
	unsigned int readings_to_start;
	bool lacks_profiler, is_partial;
};

struct go_watch {
	struct event_outlet outlet;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping;
	int wake_fd;
	struct table other_files; /* by identity; of the thread that offers */
	atomic_uint warnings;
	atomic_uint_least64_t processes, without_profiler, unread;

	pthread_mutex_t lock;
	struct table by_pid;
	VECTOR(struct watched) newcomers;
	uint64_t last_serial;

	/* The rest is the thread's, while that runs. */
	VECTOR(struct watched) watched;
	size_t bucket_count;
	uint64_t last_block;
};

struct go_watch *go_watch_new(struct event_outlet outlet)
{
	struct go_watch *watch = xzalloc(sizeof(*watch));

	watch->outlet = outlet;
	watch->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	watch->other_files = TABLE_OF(struct file_identity, char);
	watch->by_pid = TABLE_OF(pid_t, struct process);
	pthread_mutex_init(&watch->lock, NULL);
	return watch;
}

static void warn(struct go_watch *watch, pid_t pid, const char *text)
{
	if (watch->warnings++ < MAX_WARNINGS)
		log_warning("process %d is a Go program %s", pid, text);
}

static void give_up(struct go_watch *watch, pid_t pid, int rc)
{
	watch->unread++;
	warn(watch, pid,
	     rc == -ENOSPC    ? "whose heap is past the limits; choose fewer processes"
	     : rc == -ENOTSUP ? "that keeps its heap profile in a way that is not known here"
			      : "whose memory cannot be read; that takes CAP_SYS_PTRACE");
}

static struct process look_up(struct go_watch *watch, pid_t pid)
{
	LOCK_SCOPE(&watch->lock);
	const struct process *process = table_find(&watch->by_pid, &pid);

	return process ? *process : (struct process){ .origin = ORIGIN_UNSEEN };
}

static int open_reader(struct go_watch *watch, pid_t pid, const struct found_files *files,
		       struct go_reader **out)
{
	vector_for_each(file, files) {
		const struct file_identity *identity = foreign_file_identity(file->contents);
		struct go_program *program;
		READ_SCOPE(reads);

		if (!file->address || table_find(&watch->other_files, identity))
			continue;

		int rc =
			go_program_open(file->contents, file->address, file->file_offset, &program);
		if (rc == 0)
			return go_reader_open(pid, program, out);
		if (reads.rc < 0)
			continue;
		if (rc != -ENOEXEC)
			return rc;
		if (watch->other_files.count < MAX_REMEMBERED)
			table_insert(&watch->other_files, identity, NULL);
	}
	return -ENOEXEC;
}

void go_watch_offer(struct go_watch *watch, pid_t pid, const struct found_files *files)
{
	struct process before = look_up(watch, pid);
	struct go_reader *reader = NULL;

	if (before.is_taken || before.origin == ORIGIN_FORK)
		return;

	int rc = open_reader(watch, pid, files, &reader);
	if (rc == -ENOEXEC || rc == -ESRCH || rc == -ETIMEDOUT)
		return;

	LOCK_SCOPE(&watch->lock);
	struct process *process = table_insert(&watch->by_pid, &pid, NULL);

	/* After an exec meanwhile, it will be offered again. */
	process->is_taken = process->serial == before.serial;
	watch->processes += process->is_taken;
	if (!reader) {
		give_up(watch, pid, rc);
		return;
	}
	reader->has_baseline = before.origin == ORIGIN_EXEC;
	vector_push(&watch->newcomers,
		    (struct watched){ reader, before.serial,
				      .readings_to_start =
					      reader->has_baseline ? READINGS_TO_START : 0 });
	eventfd_write(watch->wake_fd, 1);
}

void go_watch_see(struct go_watch *watch, const struct event *event)
{
	if (event->type != EVENT_FORK && event->type != EVENT_EXEC_END && event->type != EVENT_EXIT)
		return;

	LOCK_SCOPE(&watch->lock);
	table_remove(&watch->by_pid, &event->pid);
	if (event->type != EVENT_EXIT && watch->by_pid.count < MAX_REMEMBERED)
		*(struct process *)table_insert(&watch->by_pid, &event->pid, NULL) =
			(struct process){ event->type == EVENT_FORK ? ORIGIN_FORK : ORIGIN_EXEC,
					  .serial = ++watch->last_serial };
}

static bool is_current(struct go_watch *watch, const struct watched *one)
{
	struct process process = look_up(watch, one->reader->pid);

	return process.is_taken && process.serial == one->serial;
}

static void note_lacks(struct go_watch *watch, struct watched *one, size_t max_buckets)
{
	const struct go_buckets *buckets = &one->reader->buckets;

	if (one->readings_to_start)
		one->readings_to_start--;
	if (buckets->rate <= 0 && !one->readings_to_start && !one->lacks_profiler) {
		one->lacks_profiler = true;
		watch->without_profiler++;
		warn(watch, one->reader->pid,
		     "whose heap profiler is off, so its heap cannot be read; to link the profiler, add `import _ \"net/http/pprof\"`");
	}
	if (buckets->is_partial && !one->is_partial) {
		one->is_partial = true;
		give_up(watch, one->reader->pid,
			buckets->list.count >= max_buckets ? -ENOSPC : -ENOTSUP);
	}
}

/* False once there is no more to read. */
static bool read_one(struct go_watch *watch, struct watched *one)
{
	size_t others = watch->bucket_count - one->reader->buckets.list.count;
	size_t max_buckets = MAX_BUCKETS - MIN(MAX_BUCKETS, others);
	struct event_list events = { 0 };
	int rc = go_reader_read(one->reader, max_buckets, &watch->last_block, &events);

	watch->bucket_count = others + one->reader->buckets.list.count;
	watch->outlet.deliver(watch->outlet.context, &events);
	event_list_done(&events);
	if (rc == 0)
		note_lacks(watch, one, max_buckets);
	return rc != -ESRCH;
}

static void admit_newcomers(struct go_watch *watch)
{
	LOCK_SCOPE(&watch->lock);
	vector_for_each(one, &watch->newcomers) {
		if (watch->watched.count < MAX_PROCESSES) {
			vector_push(&watch->watched, *one);
			continue;
		}
		give_up(watch, one->reader->pid, -ENOSPC);
		go_reader_free(one->reader);
	}
	watch->newcomers.count = 0;
}

static void read_all(struct go_watch *watch)
{
	size_t kept = 0;

	admit_newcomers(watch);
	vector_for_each(one, &watch->watched) {
		if (is_current(watch, one) && read_one(watch, one)) {
			watch->watched.items[kept++] = *one;
			continue;
		}
		watch->bucket_count -= one->reader->buckets.list.count;
		go_reader_free(one->reader);
	}
	watch->watched.count = kept;
}

static void *run(void *context)
{
	struct go_watch *watch = context;

	do {
		struct timespec rest = clock_timespec(
			MAX(INTERVAL_NS, watch->bucket_count * INTERVAL_PER_BUCKET_NS));

		ppoll(&(struct pollfd){ watch->wake_fd, POLLIN, 0 }, 1,
		      watch->watched.count ? &rest : NULL, NULL);
		eventfd_read(watch->wake_fd, &(eventfd_t){ 0 });
		read_all(watch);
	} while (!watch->is_stopping);
	return NULL;
}

int go_watch_start(struct go_watch *watch, struct error *err)
{
	if (watch->wake_fd < 0)
		return error_sys(err, -EMFILE, "prepare to read Go's heaps");
	read_all(watch);
	if (watch->watched.count)
		log_info(
			"reading the heap of %zu Go process%s from the runtime's own profile, which takes no breakpoint",
			watch->watched.count, watch->watched.count == 1 ? "" : "es");

	int rc = thread_start(&watch->thread, "hostprof-go", run, watch);
	watch->has_thread = rc == 0;
	return rc < 0 ? error_sys(err, rc, "start a thread") : 0;
}

static void stop_thread(struct go_watch *watch)
{
	watch->is_stopping = true;
	if (watch->has_thread) {
		eventfd_write(watch->wake_fd, 1);
		pthread_join(watch->thread, NULL);
	}
	watch->has_thread = false;
}

void go_watch_stop(struct go_watch *watch, struct summary_heap *totals)
{
	stop_thread(watch);
	totals->go_processes = watch->processes;
	totals->go_without_profiler = watch->without_profiler;
	totals->go_unread = watch->unread;
}

void go_watch_free(struct go_watch *watch)
{
	stop_thread(watch);
	vector_for_each(one, &watch->newcomers)
		go_reader_free(one->reader);
	vector_for_each(one, &watch->watched)
		go_reader_free(one->reader);
	vector_done(&watch->newcomers);
	vector_done(&watch->watched);
	table_done(&watch->by_pid);
	table_done(&watch->other_files);
	auto_close(&watch->wake_fd);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}
