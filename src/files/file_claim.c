#include "files/file_claim.h"

#include <errno.h>

#include "base/hash.h"
#include "base/prefetch.h"
#include "base/threads/thread.h"
#include "proc/maps.h"
#include "proc/vdso.h"

#define RETRY_INTERVAL_NS NS_PER_S
#define FRESH_NS NS_PER_S
#define LOCKS 61

/* After a fork, processes in different lanes share claims. A large host has millions. */
static pthread_mutex_t locks[LOCKS] = { [0 ... LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER };

static pthread_mutex_t *lock_of(const struct file_claim *claim)
{
	return &locks[(uintptr_t)claim / sizeof(max_align_t) % LOCKS];
}

bool file_claim_is_needed(const struct mapping_event *mapping)
{
	return maps_path_is_file(mapping->path) || vdso_is_32_bit(mapping);
}

static int copy_vdso(struct file_claim *claim)
{
	struct foreign_file *image = vdso_copy_from(&claim->mapping);

	if (!image)
		return -ESRCH;
	claim->file = file_store_add(claim->store, image, &claim->mapping, FILESYSTEM_OTHER);
	return 0;
}

static int open_file(struct file_claim *claim)
{
	enum filesystem_kind kind = FILESYSTEM_OTHER;
	struct foreign_file *file;

	/* Another claim on the same file may have been ahead in the queue. */
	claim->file = file_store_find(claim->store, &claim->mapping, claim->time_ns);
	if (claim->file)
		return 0;
	if (!file_store_has_room(claim->store))
		return -EMFILE;

	int fd = claim->root ? mapped_file_open_in_root(shared_fd_number(claim->root),
							&claim->mapping, claim->time_ns, &kind)
			     : mapped_file_open(claim->pid, &claim->mapping, claim->time_ns, &kind);
	if (fd < 0)
		return fd == -EINVAL ? -ENOEXEC : fd;

	int rc = foreign_file_new(fd, &file);
	if (rc < 0)
		return rc;
	/* Unless its numbers tell, it is whatever the process has mapped there by now. */
	if ((kind != FILESYSTEM_LOCAL && !claim->root) ||
	    !mapped_file_predates(foreign_file_identity(file)->ctime_ns, claim->time_ns))
		claim->opened_ns = clock_now_ns();
	claim->file = file_store_add(claim->store, file, &claim->mapping, kind);
	foreign_file_seal(stored_file_contents(claim->file));
	return 0;
}

static uint64_t familiar_key(const struct file_claim *claim)
{
	return familiar_files_key(&claim->mapping, claim->path_hash);
}

/* A file that has just been written may soon be again, with the same numbers. */
static enum familiarity familiarity_of(const struct file_claim *claim)
{
	uint64_t ctime_ns = foreign_file_identity(stored_file_contents(claim->file))->ctime_ns;

	if (!mapped_file_predates(ctime_ns + FRESH_NS, claim->time_ns))
		return FILE_IS_STRANGE;
	return file_store_wants_announcement(claim->store, claim->file) ? FILE_IS_WATCHED
									: FILE_IS_FAMILIAR;
}

static void run(struct job *job)
{
	struct file_claim *claim = CONTAINER_OF(job, struct file_claim, job);

	if (!claim->found_at_once)
		claim->rc = vdso_is_32_bit(&claim->mapping) ? copy_vdso(claim) : open_file(claim);
	if (claim->file)
		file_store_announce(
			claim->store, claim->file,
			&(struct mapped_by){ claim->pid, claim->time_ns, &claim->mapping });

	if (claim->file || claim->rc == -ENOEXEC)
		familiar_files_note(file_store_familiar(claim->store), familiar_key(claim),
				    claim->file ? familiarity_of(claim) : FILE_IS_FAMILIAR);
}

static void destroy(struct job *job)
{
	struct file_claim *claim = CONTAINER_OF(job, struct file_claim, job);

	if (claim->file)
		file_store_unuse(claim->store, claim->file);
	shared_fd_release(claim->root);
	file_claim_release(claim->retry);
	file_store_release(claim->store);
	free(claim);
}

struct file_claim *file_claim_new(struct file_store *store, pid_t pid,
				  const struct mapping_event *mapping, uint64_t time_ns, bool eager)
{
	size_t path_size = strlen(mapping->path) + 1;
	struct file_claim *claim = xzalloc(sizeof(*claim) + path_size);

	job_init(&claim->job, JOB_DOMAIN_DEVICE(mapping->device), run, destroy);
	claim->store = file_store_hold(store);
	claim->pid = pid;
	claim->time_ns = time_ns;
	claim->path_hash = (uint32_t)hash_bytes(mapping->path, path_size);
	claim->memory_bytes = (uint32_t)(sizeof(*claim) + path_size);
	claim->mapping = *mapping;
	claim->mapping.path = memcpy(claim->path, mapping->path, path_size);
	if (eager) {
		claim->file = file_store_find(store, mapping, time_ns);
		claim->found_at_once = claim->file != NULL;
	}
	return claim;
}

struct file_claim *file_claim_of_open_file(struct file_store *store, pid_t pid,
					   const struct mapping_event *mapping,
					   struct foreign_file *file, enum filesystem_kind kind)
{
	struct file_claim *claim = file_claim_new(store, pid, mapping, clock_now_ns(), false);

	claim->file = file_store_add(store, foreign_file_hold(file), mapping, kind);
	claim->found_at_once = true;
	foreign_file_seal(stored_file_contents(claim->file));
	return claim;
}

static bool needs_job(const struct file_claim *claim)
{
	return !claim->found_at_once || file_store_wants_announcement(claim->store, claim->file);
}

void file_claim_start(struct file_claim *claim)
{
	if (needs_job(claim))
		job_start(&claim->job);
}

bool file_claim_start_if_urgent(struct file_claim *claim)
{
	if (claim->found_at_once) {
		file_claim_start(claim);
		return false;
	}

	enum familiarity familiarity =
		familiar_files_find(file_store_familiar(claim->store), familiar_key(claim));

	if (familiarity == FILE_IS_FAMILIAR)
		claim->is_put_off = true;
	else
		file_claim_start(claim);
	return familiarity == FILE_IS_STRANGE;
}

void file_claim_resume(struct file_claim *claim)
{
	if (!claim->is_put_off)
		return;
	claim->resumed_ns = clock_now_ns();
	claim->is_put_off = false;
	file_claim_start(claim);
}

static int own_binary(struct file_claim *claim, uint64_t remapped_ns, struct root *root,
		      struct binary **out)
{
	/*
	 * Once past its deadline, the wait is only a look at whether the job has ended after all.
	 */
	if (!claim->found_at_once && !claim->settled && job_wait(&claim->job) < 0)
		return -ETIMEDOUT;
	claim->settled = true;
	/* A new file can have the path, the inode number and the address of the one before. */
	if (remapped_ns && remapped_ns < claim->opened_ns)
		return -ESTALE;
	return claim->rc < 0
		       ? claim->rc
		       : file_store_binary(
				 claim->store, claim->file,
				 (struct file_user){ claim->path, claim->path_hash, root }, out);
}

static bool may_pass(int rc)
{
	return rc == -ETIMEDOUT || rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM ||
	       rc == -EWOULDBLOCK;
}

/* Takes root_fd, which may be NULL. */
static int retry(struct file_claim *claim, struct shared_fd *root_fd, struct root *root,
		 struct binary **out)
{
	file_claim_release(claim->retry);
	claim->retry =
		file_claim_new(claim->store, claim->pid, &claim->mapping, claim->time_ns, false);
	claim->retry->root = root_fd;

	int rc = own_binary(claim->retry, claim->remapped_ns, root, out);
	claim->next_retry_ns = clock_now_ns() + RETRY_INTERVAL_NS;
	return rc;
}

int file_claim_binary(struct file_claim *claim, struct root *root, struct binary **out)
{
	LOCK_SCOPE(lock_of(claim));
	const struct file_claim *latest = claim->retry ? claim->retry : claim;
	int rc = own_binary(claim->retry ? claim->retry : claim, claim->remapped_ns, root, out);

	if (may_pass(rc))
		return clock_now_ns() < claim->next_retry_ns ? rc : retry(claim, NULL, root, out);
	bool is_elsewhere = rc == -ESTALE || (!latest->file && rc != -ENOEXEC && rc != -EFBIG);
	if (is_elsewhere && root && !claim->tried_root) {
		claim->tried_root = true;
		return retry(claim, root_descriptor(root), root, out);
	}
	return rc;
}

static bool lies_within(const struct file_claim *claim, struct root *root)
{
	AUTO(shared_fd_release) struct shared_fd *descriptor = root ? root_descriptor(root) : NULL;

	/* Where the root is not known, anything may. */
	return !descriptor || root_path_within(root, claim->path);
}

bool file_claim_is_from(struct file_claim *claim, struct root *first_root, struct root *root)
{
	LOCK_SCOPE(lock_of(claim));
	if (!claim->knows_origin) {
		claim->is_from_first_root =
			!lies_within(claim, root) &&
			mapped_file_is_in_root(first_root, &claim->mapping, claim->time_ns);
		claim->knows_origin = true;
	}
	return claim->is_from_first_root;
}

void file_claim_wait(struct file_claim *claim, uint64_t limit_ns)
{
	if (needs_job(claim))
		job_wait_until(&claim->job, limit_ns);
}

bool file_claim_is_watched(const struct file_claim *claim)
{
	return job_has_run(&claim->job) && claim->file &&
	       file_store_wants_announcement(claim->store, claim->file);
}

/* NULL until it has been opened. */
static const struct stored_file *opened_file(const struct file_claim *claim)
{
	const struct file_claim *latest = claim->retry ? claim->retry : claim;

	return latest->found_at_once || job_has_run(&latest->job) ? latest->file : NULL;
}

bool file_claim_is_dismissed(const struct file_claim *claim)
{
	LOCK_SCOPE(lock_of(claim));
	const struct stored_file *file = opened_file(claim);

	return file && !file_store_wants_announcement(claim->store, file);
}

const struct file_identity *file_claim_identity(const struct file_claim *claim)
{
	LOCK_SCOPE(lock_of(claim));
	const struct stored_file *file = opened_file(claim);

	return file ? foreign_file_identity(stored_file_contents(file)) : NULL;
}

char *file_claim_path(const struct file_claim *claim)
{
	bool is_linked = claim->settled && claim->file &&
			 foreign_file_had_links(stored_file_contents(claim->file));

	return xstrndup(claim->path, is_linked ? strlen(claim->path) : maps_path_len(claim->path));
}

void file_claim_prefetch(const struct file_claim *claim)
{
	if (claim)
		prefetch_bytes(claim, sizeof(*claim) + CACHE_LINE_BYTES); /* with its path */
}

struct file_claim *file_claim_hold(struct file_claim *claim)
{
	if (claim)
		job_hold(&claim->job);
	return claim;
}

void file_claim_release(struct file_claim *claim)
{
	if (claim)
		job_release(&claim->job);
}
