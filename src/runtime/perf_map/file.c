#include "runtime/perf_map/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/threads/job.h"
#include "base/threads/thread.h"
#include "base/vector.h"
#include "proc/in_root.h"
#include "proc/inner_view.h"
#include "runtime/perf_map/origin.h"

#define CHUNK_BYTES (512 * KIB)
/* So that no writer can keep us reading. Where more is unread, the oldest is skipped. */
#define MAX_ALLOWANCE_BYTES (32 * MIB)
#define ALLOWANCE_BYTES_PER_MS (4 * KIB)
#define MAX_MARKS 64
#define PROBE_BYTES 1024
/* Not the process's own domain: a stalled /tmp must not cost it its native names. */
#define DOMAIN_OF(pid) (JOB_DOMAIN_PROCESS(pid) | UINT64_C(1) << 32)

/* The file grew to this size within that span. */
struct mark {
	uint64_t size;
	struct time_span written;
};

struct sighting {
	uint64_t time_ns, size, fingerprint;
};

struct perf_map_file {
	struct job closing; /* started when the last reference goes */
	atomic_uint references;
	struct perf_map_writer writer;
	_Atomic uint64_t begin_ns, end_ns;
	atomic_bool after_jit, expected, looking, found, orphaned;
	_Atomic(const char *) objection;

	pthread_mutex_t lock; /* of all below; only jobs take it */
	struct inner_view view; /* its root_fd is not kept */
	char name[sizeof("perf--2147483648.map")];
	int64_t started_ns;
	int folder_fd, fd;
	struct stat identity;
	struct sighting last;
	VECTOR(struct mark) marks;
	uint64_t first_offset, offset; /* before the first lies another program's text */
	bool mid_line;
	bool withdraws; /* what was read before no longer holds */
	struct time_span withdrawn;
	uint64_t gaps_until_ns;
	uint64_t allowance_bytes, allowance_ns;
};

struct file_job {
	struct job job;
	struct perf_map_file *file;
	bool looks, from_start;

	char *text;
	size_t len;
	struct time_span written, withdrawn;
	uint64_t gaps_until_ns;
	bool withdraws, has_more;
};

static void replace_fd(int *held, int fd)
{
	auto_close(held);
	*held = fd;
}

/* While the process lives, its root, its user and its /tmp may all change. */
static void find_folder(struct perf_map_file *file)
{
	struct inner_view view;
	int rc = file->end_ns == UINT64_MAX ? inner_view_open(file->writer.pid, &view) : -ESRCH;

	if (rc < 0) {
		file->orphaned = rc == -ESRCH;
		return;
	}

	AUTO(close) int root_fd = view.root_fd;
	int64_t started_ns = (int64_t)(clock_now_ns() - view.age_ns);
	file->orphaned = started_ns > (int64_t)(file->writer.alive_ns + FILE_TIME_LAG_NS);
	if (file->orphaned)
		return;

	int folder_fd = in_root_find(root_fd, "/tmp");
	if (folder_fd < 0)
		return;
	file->view = view;
	snprintf(file->name, sizeof(file->name), "perf-%d.map", view.ns_pid);
	file->started_ns = started_ns;
	replace_fd(&file->folder_fd, folder_fd);
}

static const char *objection_to(const struct perf_map_file *file, const struct stat *st)
{
	if (!S_ISREG(st->st_mode))
		return "not a regular file";
	if (st->st_nlink > 1)
		return "a hard link";
	if (st->st_uid != 0 && st->st_uid != file->view.real_uid &&
	    st->st_uid != file->view.file_uid)
		return "another user's";
	return NULL;
}

/* Returns whether it holds another file than before. */
static bool find_file(struct perf_map_file *file)
{
	AUTO(close)
	int path_fd = openat(file->folder_fd, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (path_fd < 0 || fstat(path_fd, &st) < 0)
		return false;
	if (file->fd >= 0 && st.st_dev == file->identity.st_dev &&
	    st.st_ino == file->identity.st_ino)
		return false;

	file->objection = objection_to(file, &st);
	int fd = file->objection ? -EPERM : in_root_reopen(path_fd);
	if (fd < 0)
		return false;
	replace_fd(&file->fd, fd);
	file->identity = st;
	file->found = true;
	return true;
}

/* Of both ends of the first size bytes. Appending leaves it the same. */
static uint64_t fingerprint(int fd, uint64_t size)
{
	char ends[2][PROBE_BYTES] = { 0 };
	size_t len = MIN(size, PROBE_BYTES);

	if (pread(fd, ends[0], len, 0) < 0 || pread(fd, ends[1], len, (off_t)(size - len)) < 0)
		return 0;
	return hash_bytes(ends, sizeof(ends));
}

static bool was_rewritten(const struct perf_map_file *file, const struct sighting *now)
{
	return now->size < file->last.size ||
	       (file->last.size &&
		fingerprint(file->fd, file->last.size) != file->last.fingerprint);
}

/* On the monotonic clock, where it is negative if before the boot. */
static int64_t monotonic_ns_of(struct timespec wall)
{
	int64_t seconds = MIN(MAX(wall.tv_sec, 0), UINT32_MAX);
	uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();

	return seconds * (int64_t)NS_PER_S + wall.tv_nsec - (int64_t)boot_ns;
}

static bool is_too_old(const struct perf_map_file *file, int64_t modified_ns)
{
	int64_t latest_ns = modified_ns + (int64_t)FILE_TIME_LAG_NS;

	if (latest_ns < file->started_ns)
		return true;
	return file->begin_ns &&
	       (file->after_jit ? modified_ns : latest_ns) < (int64_t)file->begin_ns;
}

/* For a file that is seen for the first time: nothing in it tells where an earlier program stopped.
 */
static bool may_hold_old_lines(const struct perf_map_file *file, const struct stat *st)
{
	struct statx more;

	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) < 0 ||
	    !(more.stx_mask & STATX_BTIME))
		return false;

	struct timespec born = { more.stx_btime.tv_sec, more.stx_btime.tv_nsec };
	return is_too_old(file, monotonic_ns_of(born)) &&
	       !perf_map_is_all_written_by(file->writer.pid, file->name, st);
}

static void withdraw(struct perf_map_file *file, struct time_span when)
{
	if (file->withdraws)
		when.after_ns = file->withdrawn.after_ns;
	file->withdraws = true;
	file->withdrawn = when;
}

static void add_mark(struct perf_map_file *file, struct mark mark)
{
	if (file->marks.count == MAX_MARKS)
		mark.written.after_ns = file->marks.items[--file->marks.count].written.after_ns;
	vector_push(&file->marks, mark);
}

static void note_growth(struct perf_map_file *file, bool is_another)
{
	uint64_t time_ns = clock_now_ns();
	struct stat st;

	if (fstat(file->fd, &st) < 0)
		return;

	struct sighting now = { .time_ns = time_ns, .size = (uint64_t)st.st_size };
	int64_t modified_ns = monotonic_ns_of(st.st_mtim);
	uint64_t by_ns = (uint64_t)MAX(modified_ns + (int64_t)FILE_TIME_LAG_NS, 0);
	struct time_span written = { file->last.time_ns,
				     MIN(MAX(by_ns, file->last.time_ns), clock_now_ns()) };

	if (modified_ns > 0 && (uint64_t)modified_ns > file->end_ns) {
		/* The next program has taken it over. Only what we have seen before is ours. */
		if (is_another || was_rewritten(file, &now))
			file->marks.count = 0;
		return;
	}
	if (is_another || was_rewritten(file, &now)) {
		withdraw(file, written);
		if (file->last.size > file->first_offset)
			file->gaps_until_ns = MAX(file->gaps_until_ns, written.by_ns);
		file->marks.count = file->first_offset = file->offset = file->last.size = 0;
		file->mid_line = false;
	}
	if (now.size > file->last.size &&
	    (is_too_old(file, modified_ns) || (is_another && may_hold_old_lines(file, &st)))) {
		/* The program may yet append to it. */
		file->first_offset = file->offset = now.size;
		file->objection = "older than the program";
	} else if (now.size > file->last.size) {
		add_mark(file, (struct mark){ now.size, written });
		file->objection = NULL;
	}
	now.fingerprint = fingerprint(file->fd, now.size);
	file->last = now;
}

static void look(struct perf_map_file *file)
{
	uint64_t time_ns = clock_now_ns();

	find_folder(file);

	bool is_another = file->folder_fd >= 0 && find_file(file);
	if (file->fd >= 0)
		note_growth(file, is_another);
	else if (!file->expected)
		replace_fd(&file->folder_fd, -1);
	else if (file->folder_fd >= 0)
		file->last.time_ns = time_ns;
}

static void rewind_file(struct perf_map_file *file)
{
	file->offset = file->first_offset;
	file->mid_line = false;
	file->marks.count = 0;
	if (file->last.size > file->offset)
		add_mark(file, (struct mark){ file->last.size, { 0, file->last.time_ns } });
}

static void skip_beyond_allowance(struct perf_map_file *file)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t earned = (now_ns - file->allowance_ns) / NS_PER_MS * ALLOWANCE_BYTES_PER_MS;

	file->allowance_bytes = MIN(file->allowance_bytes + earned, MAX_ALLOWANCE_BYTES);
	file->allowance_ns = now_ns;
	if (!file->marks.count || file->last.size - file->offset <= file->allowance_bytes)
		return;

	/* The lines that are skipped may have replaced any that we know. */
	withdraw(file,
		 (struct time_span){ file->marks.items[0].written.after_ns,
				     file->marks.items[file->marks.count - 1].written.by_ns });
	file->gaps_until_ns = UINT64_MAX;
	file->offset = file->last.size - file->allowance_bytes;
	file->mid_line = true;
}

static void pass_mark(struct perf_map_file *file)
{
	file->marks.count--;
	memmove(file->marks.items, file->marks.items + 1, file->marks.count * sizeof(struct mark));
}

/* Whole lines, from no further than the next mark. */
static void read_chunk(struct perf_map_file *file, struct file_job *file_job)
{
	struct mark mark = file->marks.items[0];
	size_t want = MIN(mark.size - MIN(file->offset, mark.size), CHUNK_BYTES);
	char *text = file_job->text = xmalloc(want + 1);

	if (pread(file->fd, text, want, (off_t)file->offset) != (ssize_t)want) {
		file->marks.count = 0;
		return;
	}
	if (file->offset + want >= mark.size)
		pass_mark(file);

	const char *last_newline = memrchr(text, '\n', want);
	size_t used = last_newline ? (size_t)(last_newline + 1 - text) : 0;
	if (last_newline) {
		if (file->mid_line)
			text[0] = text[0] == '\n' ? '\n' : '#'; /* the rest of a line is no line */
		file->mid_line = false;
		file_job->len = used;
		file_job->written = mark.written;
	} else if (want == CHUNK_BYTES) {
		file->mid_line = true;
		used = want;
	}
	file->offset += used;
	file->allowance_bytes -= MIN(used, file->allowance_bytes);
}

static void run_read(struct job *job)
{
	struct file_job *file_job = CONTAINER_OF(job, struct file_job, job);
	struct perf_map_file *file = file_job->file;

	LOCK_SCOPE(&file->lock);
	if (file_job->from_start && file->offset != file->first_offset)
		rewind_file(file);
	if (file_job->looks) {
		look(file);
		skip_beyond_allowance(file);
	}
	if (file->marks.count)
		read_chunk(file, file_job);
	file_job->withdraws = file->withdraws;
	file_job->withdrawn = file->withdrawn;
	file_job->gaps_until_ns = file->gaps_until_ns;
	file_job->has_more = file->marks.count;
	file->withdraws = false;
}

static void run_look(struct job *job)
{
	struct perf_map_file *file = CONTAINER_OF(job, struct file_job, job)->file;

	LOCK_SCOPE(&file->lock);
	look(file);
}

static void destroy_file_job(struct job *job)
{
	struct file_job *file_job = CONTAINER_OF(job, struct file_job, job);

	if (job->run == run_look)
		file_job->file->looking = false;
	perf_map_file_release(file_job->file);
	free(file_job->text);
	free(file_job);
}

static struct file_job *file_job_new(struct perf_map_file *file, void (*run)(struct job *))
{
	struct file_job *file_job = xzalloc(sizeof(*file_job));

	job_init(&file_job->job, DOMAIN_OF(file->writer.pid), run, destroy_file_job);
	file_job->file = file;
	file->references++;
	return file_job;
}

static void run_closing(struct job *job)
{
	struct perf_map_file *file = CONTAINER_OF(job, struct perf_map_file, closing);

	auto_close(&file->fd);
	auto_close(&file->folder_fd);
}

static void destroy_file(struct job *job)
{
	struct perf_map_file *file = CONTAINER_OF(job, struct perf_map_file, closing);

	pthread_mutex_destroy(&file->lock);
	vector_done(&file->marks);
	free(file);
}

struct perf_map_file *perf_map_file_new(struct perf_map_writer writer)
{
	struct perf_map_file *file = xzalloc(sizeof(*file));

	job_init(&file->closing, JOB_DOMAIN_CLEAN_UP(0), run_closing, destroy_file);
	pthread_mutex_init(&file->lock, NULL);
	file->references = 1;
	file->writer = writer;
	file->end_ns = UINT64_MAX;
	file->folder_fd = file->fd = -1;
	file->allowance_bytes = MAX_ALLOWANCE_BYTES;
	return file;
}

void perf_map_file_release(struct perf_map_file *file)
{
	if (!file || --file->references)
		return;
	if (file->fd >= 0 || file->folder_fd >= 0)
		job_start(&file->closing);
	job_release(&file->closing);
}

void perf_map_file_set_begin(struct perf_map_file *file, uint64_t time_ns, bool after_jit)
{
	file->after_jit = after_jit;
	file->begin_ns = time_ns;
}

void perf_map_file_set_end(struct perf_map_file *file, uint64_t time_ns, bool has_successor)
{
	file->end_ns = has_successor ? time_ns - MIN(time_ns, FILE_TIME_LAG_NS) : time_ns;
}

void perf_map_file_expect(struct perf_map_file *file)
{
	file->expected = true;
}

bool perf_map_file_is_expected(const struct perf_map_file *file)
{
	return file->expected;
}

void perf_map_file_look(struct perf_map_file *file)
{
	if (atomic_exchange(&file->looking, true))
		return;

	AUTO(job_release) struct job *job = &file_job_new(file, run_look)->job;
	job_start(job);
}

bool perf_map_file_was_found(const struct perf_map_file *file)
{
	return file->found;
}

bool perf_map_file_is_orphaned(const struct perf_map_file *file)
{
	return file->orphaned;
}

const char *perf_map_file_objection(const struct perf_map_file *file)
{
	return file->objection;
}

int perf_map_file_read(struct perf_map_file *file, struct perf_map *map, bool from_start)
{
	uint64_t deadline_ns = clock_now_ns() + JOB_DEADLINE_NS;

	for (size_t chunks = 0;; chunks++) {
		struct file_job *file_job = file_job_new(file, run_read);
		AUTO(job_release) struct job *job = &file_job->job;

		file_job->looks = chunks == 0;
		file_job->from_start = chunks == 0 && from_start;
		if (job_wait(job) < 0)
			return -ETIMEDOUT;
		perf_map_note_gaps(map, file_job->gaps_until_ns);
		if (file_job->withdraws)
			perf_map_withdraw(map, file_job->withdrawn);
		if (file_job->len)
			perf_map_add(map, file_job->text, file_job->len, file_job->written);
		if (!file_job->has_more)
			return 0;
		if (clock_now_ns() > deadline_ns)
			return -ETIMEDOUT;
	}
}
