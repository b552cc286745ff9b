#include "proc/remote_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/threads/job.h"
#include "proc/procfs.h"

/* It is the job that opens the file, and the reads that are under way hold it by that. */
struct process_memory {
	struct remote_memory interface;
	struct job opening;
	pid_t pid;
	int fd; /* of /proc/PID/mem, which stays with one program; or -errno */
};

/* It has its own buffer, since the caller may walk away. */
struct reading {
	struct job job;
	struct process_memory *memory;
	int rc;
	uint8_t *bytes;
	size_t len, count;
	struct iovec spans[];
};

static int read_file(int fd, struct iovec span, void *out)
{
	ssize_t got = pread(fd, out, span.iov_len, (off_t)(uintptr_t)span.iov_base);

	if (got == (ssize_t)span.iov_len)
		return 0;
	return got == 0 ? -ESRCH : -EFAULT;
}

static int read_spans(struct reading *reading)
{
	const struct process_memory *memory = reading->memory;
	struct iovec ours = { reading->bytes, reading->len };
	uint8_t *out = reading->bytes, probe;

	/*
	 * That call goes by pid. If the file is alive afterwards, the pid was still this program's.
	 */
	if (reading->count > 2 && process_vm_readv(memory->pid, &ours, 1, reading->spans,
						   reading->count, 0) == (ssize_t)reading->len)
		return read_file(memory->fd, (struct iovec){ reading->spans[0].iov_base, 1 },
				 &probe);

	for (size_t i = 0; i < reading->count; i++) {
		int rc = read_file(memory->fd, reading->spans[i], out);

		if (rc < 0)
			return rc;
		out += reading->spans[i].iov_len;
	}
	return 0;
}

static void run_reading(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);

	reading->rc = read_spans(reading);
}

static void destroy_reading(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);

	job_release(&reading->memory->opening);
	free(reading->bytes);
	free(reading);
}

static int read_memory(struct remote_memory *interface, const struct remote_span *spans,
		       size_t count, void *out)
{
	struct process_memory *memory = CONTAINER_OF(interface, struct process_memory, interface);

	if (count > REMOTE_MAX_SPANS)
		return -EINVAL;

	struct reading *reading = xzalloc(sizeof(*reading) + count * sizeof(struct iovec));
	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		reading->spans[i] = (struct iovec){ (void *)spans[i].address, spans[i].len };
		reading->len += spans[i].len;
	}
	reading->count = count;
	reading->bytes = xmalloc(reading->len + 1);
	reading->memory = memory;
	job_hold(&memory->opening);
	job_init(&reading->job, JOB_DOMAIN_PROCESS(memory->pid), run_reading, destroy_reading);

	int rc = job_wait(&reading->job) ?: reading->rc;
	if (rc == 0)
		memcpy(out, reading->bytes, reading->len);
	job_release(&reading->job);
	return rc;
}

static void run_opening(struct job *job)
{
	struct process_memory *memory = CONTAINER_OF(job, struct process_memory, opening);
	char path[sizeof("/proc/-2147483648/task/-2147483648/mem")];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/mem", memory->pid,
		 procfs_live_thread(memory->pid));
	memory->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (memory->fd < 0)
		memory->fd = errno == ENOENT ? -ESRCH : -errno;
}

static void destroy_memory(struct job *job)
{
	struct process_memory *memory = CONTAINER_OF(job, struct process_memory, opening);

	if (memory->fd >= 0)
		close(memory->fd);
	free(memory);
}

static void free_memory(struct remote_memory *interface)
{
	job_release(&CONTAINER_OF(interface, struct process_memory, interface)->opening);
}

int remote_memory_open(pid_t pid, struct remote_memory **out)
{
	struct process_memory *memory = xmalloc(sizeof(*memory));

	*memory = (struct process_memory){ { read_memory, free_memory }, .pid = pid, .fd = -EBADF };
	job_init(&memory->opening, JOB_DOMAIN_PROCESS(pid), run_opening, destroy_memory);

	int rc = job_wait(&memory->opening) ?: MIN(memory->fd, 0);
	if (rc < 0)
		job_release(&memory->opening);
	else
		*out = &memory->interface;
	return rc;
}
