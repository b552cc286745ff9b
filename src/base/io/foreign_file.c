#include "base/io/foreign_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/io/shared_fd.h"
#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "base/threads/thread.h"

#define HEAD_BYTES (4 * KIB)
/* In an ELF file, the names of the symbols come last. */
#define TAIL_BYTES (128 * KIB)
/* Each piece costs two thread switches. One job reads no more than a slow disk can in time. */
#define PIECE_BYTES (32 * KIB)
#define MAX_PIECES_AT_ONCE 128
#define MAX_BYTES_FOR_JOB (12 * MIB)
#define WORK_PER_DERIVED_BYTE 4 /* sorting and unpacking are slower than reading */

struct foreign_file {
	atomic_uint references;
	struct file_identity identity;
	atomic_uint_fast64_t tail_hash; /* 0 until it is sealed */
	bool had_links, is_for_job, is_copy_of_memory;

	pthread_mutex_t lock;
	struct shared_fd *descriptor; /* under lock */

	pthread_mutex_t load_lock; /* for changes to the rest, and so held while a job reads */
	_Atomic(uint8_t *) image;
	/* For each piece, a bit for each reader that has it. It comes with an image that is no
	 * copy. */
	_Atomic(uint8_t) *readers;
	atomic_size_t loaded_count;
	struct job *overdue; /* a read that may still be writing to image */
};

struct read_job {
	struct job job;
	struct foreign_file *file;
	uint64_t offset, len;
	bool succeeded;
	atomic_bool ended;
};

static _Thread_local uint64_t work_left = UINT64_MAX;
static _Thread_local uint8_t own_reader = 1;

static struct shared_fd *use_descriptor(struct foreign_file *file)
{
	LOCK_SCOPE(&file->lock);
	return shared_fd_hold(file->descriptor);
}

static struct shared_fd *take_descriptor(struct foreign_file *file)
{
	LOCK_SCOPE(&file->lock);
	return TAKE(file->descriptor);
}

static bool read_fully(int fd, uint8_t *out, uint64_t len, uint64_t offset)
{
	for (uint64_t done = 0; done < len;) {
		ssize_t got = pread(fd, out + done, len - done, (off_t)(offset + done));

		if (got <= 0)
			return false;
		done += (uint64_t)got;
	}
	return true;
}

static uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static int stat_identity(int fd, struct file_identity *identity)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -errno;
	*identity = (struct file_identity){ .device = st.st_dev,
					    .inode = st.st_ino,
					    .size = (uint64_t)st.st_size,
					    .mtime_ns = timespec_ns(st.st_mtim),
					    .ctime_ns = timespec_ns(st.st_ctim) };
	return 0;
}

static int hash_head(int fd, struct file_identity *identity, bool *has_build_id)
{
	uint8_t head[HEAD_BYTES];
	size_t len = MIN(sizeof(head), identity->size);

	if (!read_fully(fd, head, len, 0))
		return -EIO;
	identity->head_hash = hash_bytes(head, len);
	/* The type and the owner of the note, as linkers and Go write it. */
	*has_build_id = memmem(head, len, "\3\0\0\0GNU", 8) || memmem(head, len, "\4\0\0\0Go\0", 8);
	return 0;
}

static bool hash_tail(int fd, uint64_t size, uint64_t *hash)
{
	size_t len = MIN(size, TAIL_BYTES);
	AUTO(free) uint8_t *tail = xmalloc(len);

	if (!read_fully(fd, tail, len, size - len))
		return false;
	*hash = hash_bytes(tail, len) | 1;
	return true;
}

/*
 * Unlinking, renaming and touch change the times, and so does a write, which can hide behind an
 * old mtime. Then the contents must tell: all of a small file, or both ends of a large one.
 */
static bool has_same_contents(int fd, const struct foreign_file *file)
{
	const struct file_identity *then = &file->identity;
	struct file_identity now = { 0 };
	bool has_build_id = false;
	uint64_t tail_hash;

	if (stat_identity(fd, &now) < 0 || now.size != then->size)
		return false;
	if (now.ctime_ns == then->ctime_ns && now.mtime_ns == then->mtime_ns)
		return true;
	if (hash_head(fd, &now, &has_build_id) < 0 || now.head_hash != then->head_hash)
		return false;
	if (!file->tail_hash)
		return now.mtime_ns == then->mtime_ns;
	return hash_tail(fd, now.size, &tail_hash) && tail_hash == file->tail_hash &&
	       (now.size <= TAIL_BYTES || has_build_id || now.mtime_ns == then->mtime_ns);
}

static struct foreign_file *allocate(const struct file_identity *identity)
{
	struct foreign_file *file = xzalloc(sizeof(*file));

	file->references = 1;
	file->identity = *identity;
	pthread_mutex_init(&file->lock, NULL);
	pthread_mutex_init(&file->load_lock, NULL);
	return file;
}

int foreign_file_new(int fd, struct foreign_file **out)
{
	AUTO(close) int owned_fd = fd;
	struct file_identity identity = { 0 };
	struct stat st;

	int rc = stat_identity(fd, &identity);
	if (rc < 0)
		return rc;
	if (identity.size > FOREIGN_FILE_MAX_BYTES)
		return -EFBIG;
	rc = hash_head(fd, &identity, &(bool){ false });
	if (rc < 0)
		return rc;

	struct foreign_file *file = allocate(&identity);
	file->descriptor = shared_fd_new(TAKE_FD(owned_fd), identity.device);
	file->had_links = fstat(fd, &st) == 0 && st.st_nlink > 0;
	*out = file;
	return 0;
}

struct foreign_file *foreign_file_for_job(struct foreign_file *file)
{
	if (file->is_copy_of_memory)
		return foreign_file_from_memory(file->image, file->identity.size);

	struct foreign_file *twin = allocate(&file->identity);
	twin->is_for_job = true;
	twin->tail_hash = file->tail_hash;
	twin->descriptor = use_descriptor(file);
	return twin;
}

struct foreign_file *foreign_file_from_memory(const void *bytes, size_t size)
{
	struct foreign_file *file = allocate(
		&(struct file_identity){ .size = size, .head_hash = hash_bytes(bytes, size) });

	file->image = xmemdup(bytes, size);
	file->is_copy_of_memory = true;
	return file;
}

struct foreign_file *foreign_file_hold(struct foreign_file *file)
{
	atomic_fetch_add(&file->references, 1);
	return file;
}

void foreign_file_release(struct foreign_file *file)
{
	if (!file || atomic_fetch_sub(&file->references, 1) != 1)
		return;
	foreign_file_close(file);
	if (file->is_copy_of_memory)
		free(file->image);
	else if (file->image)
		munmap(file->image, file->identity.size);
	free(file->readers);
	job_release(file->overdue);
	pthread_mutex_destroy(&file->lock);
	pthread_mutex_destroy(&file->load_lock);
	free(file);
}

const struct file_identity *foreign_file_identity(const struct foreign_file *file)
{
	return &file->identity;
}

uint64_t foreign_file_size(const struct foreign_file *file)
{
	return file->identity.size;
}

static size_t piece_count(const struct foreign_file *file)
{
	return file->identity.size / PIECE_BYTES + 1;
}

void *foreign_file_image(struct foreign_file *file)
{
	if (file->image)
		return file->image;

	LOCK_SCOPE(&file->load_lock);
	if (file->image)
		return file->image;

	void *image = mmap(NULL, file->identity.size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (image == MAP_FAILED)
		return NULL;
	madvise(image, file->identity.size, MADV_NOHUGEPAGE);
	file->readers = xzalloc(piece_count(file));
	file->image = image;
	return image;
}

static void run_read(struct job *job)
{
	struct read_job *read = CONTAINER_OF(job, struct read_job, job);
	AUTO(foreign_file_release) struct foreign_file *file = TAKE(read->file);
	AUTO(shared_fd_release) struct shared_fd *descriptor = use_descriptor(file);

	read->succeeded = descriptor &&
			  read_fully(shared_fd_number(descriptor), file->image + read->offset,
				     read->len, read->offset) &&
			  has_same_contents(shared_fd_number(descriptor), file);
	read->ended = true;
}

static void free_read(struct job *job)
{
	struct read_job *read = CONTAINER_OF(job, struct read_job, job);

	foreign_file_release(read->file);
	free(read);
}

void foreign_file_allow_work(uint64_t work)
{
	work_left = work;
}

uint64_t foreign_file_work_left(void)
{
	return work_left;
}

void foreign_file_set_reader(unsigned int number)
{
	own_reader = (uint8_t)(1U << number);
}

static int spend(uint64_t work, size_t bytes)
{
	if (work > work_left)
		return -EIO;
	if (!memory_budget_allows(bytes))
		return -ENOMEM;
	work_left -= work;
	return 0;
}

static int pay_for_pieces(const struct foreign_file *file, uint64_t count)
{
	if (file->is_for_job)
		return (file->loaded_count + count) * PIECE_BYTES <= MAX_BYTES_FOR_JOB ? 0 : -EIO;
	return spend(count * PIECE_BYTES, count * PIECE_BYTES);
}

static bool load(struct foreign_file *file, uint64_t first, uint64_t end)
{
	if (file->overdue && !CONTAINER_OF(file->overdue, struct read_job, job)->ended)
		return false;

	struct read_job *read = xzalloc(sizeof(*read));
	AUTO(job_release) struct job *job = &read->job;

	job_init(job, JOB_DOMAIN_DEVICE(file->identity.device), run_read, free_read);
	read->file = foreign_file_hold(file);
	read->offset = first * PIECE_BYTES;
	read->len = MIN(end * PIECE_BYTES, file->identity.size) - read->offset;
	if (file->is_for_job) {
		run_read(job);
	} else if (job_wait(job) < 0) {
		if (!job_cancel(job)) {
			job_release(file->overdue);
			file->overdue = TAKE(job);
		}
		return false;
	}
	return read->succeeded;
}

/* Gives this reader the piece at first. Those after it, up to end, come in the same read. */
static int obtain(struct foreign_file *file, uint64_t first, uint64_t end)
{
	uint64_t run_end = first + 1;

	LOCK_SCOPE(&file->load_lock);
	if (!file->readers[first]) {
		while (run_end < MIN(end, first + MAX_PIECES_AT_ONCE) && !file->readers[run_end])
			run_end++;

		int rc = pay_for_pieces(file, run_end - first);
		if (rc < 0 || !load(file, first, run_end))
			return rc ?: -EIO;
		file->loaded_count += run_end - first;
	}
	for (uint64_t piece = first; piece < run_end; piece++)
		file->readers[piece] |= own_reader;
	return 0;
}

struct cursor foreign_file_read(struct foreign_file *file, uint64_t offset, uint64_t len)
{
	const struct cursor failed = { .failed = true };

	if (offset > file->identity.size || len > file->identity.size - offset ||
	    !foreign_file_image(file))
		return failed;

	uint64_t end = file->readers && len ? (offset + len - 1) / PIECE_BYTES + 1 : 0;
	for (uint64_t piece = offset / PIECE_BYTES; piece < end; piece++) {
		int rc = file->readers[piece] & own_reader ? 0 : obtain(file, piece, end);

		if (rc < 0) {
			read_scope_fail(rc);
			return failed;
		}
	}
	return cursor_over(file->image + offset, len);
}

bool foreign_file_may_derive(size_t bytes)
{
	int rc = spend(WORK_PER_DERIVED_BYTE * (uint64_t)bytes, bytes);

	if (rc < 0)
		read_scope_fail(rc);
	return rc == 0;
}

/* Returns whether the pieces are now nobody's. */
static bool give_up(struct foreign_file *file, uint64_t first, uint64_t count, uint8_t readers)
{
	for (uint64_t piece = first; piece < first + count; piece++) {
		if (file->readers[piece] & ~readers)
			return false;
	}
	for (uint64_t piece = first; piece < first + count; piece++)
		file->loaded_count -= atomic_exchange(&file->readers[piece], 0) != 0;
	return true;
}

static void discard(struct foreign_file *file, uint64_t offset, uint64_t len, uint8_t readers)
{
	if (!file->image || !file->readers || offset > file->identity.size)
		return;

	/* Pages may be larger than pieces. */
	uint64_t unit = MAX(PIECE_BYTES, (uint64_t)getpagesize());
	uint64_t size = file->identity.size;
	uint64_t end = len >= size - offset ? size : (offset + len) / unit * unit;

	LOCK_SCOPE(&file->load_lock);
	for (uint64_t start = roundup(offset, unit), at = start; start < end; start = at += unit) {
		while (at < end && give_up(file, at / PIECE_BYTES,
					   howmany(MIN(unit, end - at), PIECE_BYTES), readers))
			at += unit;
		if (at > start)
			madvise(file->image + start, MIN(at, end) - start, MADV_DONTNEED);
	}
}

void foreign_file_discard(struct foreign_file *file, uint64_t offset, uint64_t len)
{
	discard(file, offset, len, own_reader);
}

void foreign_file_empty(struct foreign_file *file, uint64_t offset, uint64_t len)
{
	discard(file, offset, len, UINT8_MAX);
}

size_t foreign_file_memory_bytes(const struct foreign_file *file)
{
	if (file->is_copy_of_memory)
		return sizeof(*file) + file->identity.size;
	return sizeof(*file) + (file->image ? piece_count(file) : 0) +
	       file->loaded_count * PIECE_BYTES;
}

void foreign_file_close(struct foreign_file *file)
{
	shared_fd_release(take_descriptor(file));
}

void foreign_file_adopt(struct foreign_file *file, struct foreign_file *twin)
{
	AUTO(shared_fd_release) struct shared_fd *descriptor = take_descriptor(twin);

	LOCK_SCOPE(&file->lock);
	if (!file->descriptor)
		file->descriptor = TAKE(descriptor);
}

bool foreign_file_is_current(struct foreign_file *file)
{
	AUTO(shared_fd_release) struct shared_fd *descriptor = use_descriptor(file);
	struct file_identity now = { 0 };

	if (!descriptor || stat_identity(shared_fd_number(descriptor), &now) < 0)
		return false;
	now.head_hash = file->identity.head_hash;
	return memcmp(&now, &file->identity, sizeof(now)) == 0;
}

void foreign_file_seal(struct foreign_file *file)
{
	AUTO(shared_fd_release) struct shared_fd *descriptor = use_descriptor(file);
	uint64_t hash;

	if (!file->tail_hash && descriptor &&
	    hash_tail(shared_fd_number(descriptor), file->identity.size, &hash) &&
	    foreign_file_is_current(file))
		file->tail_hash = hash;
}

bool foreign_file_had_links(const struct foreign_file *file)
{
	return file->had_links;
}
