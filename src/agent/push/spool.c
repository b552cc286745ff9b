#include "agent/push/spool.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "agent/log_backoff.h"
#include "agent/push/spool_folder.h"
#include "base/log.h"
#include "base/threads/thread.h"

#define BLOCK_BYTES (4 * KIB)
#define OPENING_NS (2 * NS_PER_S)
#define READ_AGAIN_NS NS_PER_S

TAILQ_HEAD(entries, spool_entry);

struct lines {
	struct entries new, tried;
};

struct spool_entry {
	TAILQ_ENTRY(spool_entry) in_line, in_chores;
	struct entries *line; /* NULL while it is lent, and once it is gone */
	struct part_history history;
	struct stored_part file; /* its number holds only with has_file */
	uint8_t *held; /* the file's bytes, or NULL */
	bool has_file, was_not_written, has_chore, is_lent, is_gone;
};

struct spool {
	struct spool_options options;
	pthread_t thread;
	struct spool_folder folder; /* the thread's alone */

	pthread_mutex_t lock; /* of all below */
	pthread_cond_t changed;
	struct lines in_memory, on_disk;
	struct entries chores;
	struct spool_entry *in_hand; /* of the thread */
	struct spool_entry *wanted; /* is read from the disk, to be lent next */
	uint64_t disk_bytes, memory_bytes; /* the second, of those without a file */
	struct spool_stats stats;
	struct log_backoff of_failures;
	struct error opening_error;
	int opening_rc;
	bool has_thread, is_opening, is_closed, is_left_behind;
};

static void wait_until(struct spool *spool, uint64_t deadline_ns)
{
	struct timespec until = clock_deadline(deadline_ns);

	pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &until);
}

/* The arithmetic is modulo 2^64, so a sign of UINT64_MAX subtracts. */
static void count(struct spool *spool, const struct spool_entry *entry, uint64_t sign)
{
	if (entry->is_gone)
		return;
	spool->stats.parts += sign;
	spool->stats.bytes += sign * entry->file.len;
	if (entry->has_file) {
		spool->disk_bytes += sign * roundup(entry->file.len, BLOCK_BYTES);
	} else {
		spool->stats.parts_in_memory += sign;
		spool->memory_bytes += sign * entry->file.len;
	}
}

static bool needs_disk(const struct spool *spool, const struct spool_entry *entry)
{
	if (entry->has_file)
		return entry->is_gone || (entry == spool->wanted && !entry->held);
	return spool->has_thread && !entry->is_gone && !entry->was_not_written;
}

static void set_chore(struct spool *spool, struct spool_entry *entry, bool has_chore)
{
	if (entry->has_chore && !has_chore)
		TAILQ_REMOVE(&spool->chores, entry, in_chores);
	/* Reading and removing go first, since the server and the bound wait for them. */
	if (!entry->has_chore && has_chore && entry->has_file)
		TAILQ_INSERT_HEAD(&spool->chores, entry, in_chores);
	else if (!entry->has_chore && has_chore)
		TAILQ_INSERT_TAIL(&spool->chores, entry, in_chores);
	entry->has_chore = has_chore;
}

static void set_line(struct spool_entry *entry, struct entries *line)
{
	if (entry->line == line)
		return;
	if (entry->line)
		TAILQ_REMOVE(entry->line, entry, in_line);
	if (line)
		TAILQ_INSERT_TAIL(line, entry, in_line);
	entry->line = line;
}

/* After any change to an entry: puts it where its state says that it belongs, or frees it. */
static void place(struct spool *spool, struct spool_entry *entry)
{
	bool is_in_hand = entry == spool->in_hand;
	bool is_needed = entry->is_lent || entry == spool->wanted || !entry->has_file;

	if (!is_in_hand && (entry->is_gone || !is_needed))
		free(TAKE(entry->held));

	struct lines *lines = entry->held ? &spool->in_memory : &spool->on_disk;
	if (entry->is_gone || entry->is_lent)
		set_line(entry, NULL);
	else
		set_line(entry, entry->history.failures ? &lines->tried : &lines->new);
	set_chore(spool, entry, !is_in_hand && needs_disk(spool, entry));
	if (!is_in_hand && entry->is_gone && !entry->has_file)
		free(entry);
	pthread_cond_broadcast(&spool->changed);
}

static void admit(struct spool *spool, struct spool_entry model)
{
	struct spool_entry *entry = xmemdup(&model, sizeof(model));

	count(spool, entry, 1);
	place(spool, entry);
}

static void drop(struct spool *spool, struct spool_entry *entry)
{
	count(spool, entry, UINT64_MAX);
	entry->is_gone = true;
	entry->is_lent = false;
	if (spool->wanted == entry)
		spool->wanted = NULL;
	place(spool, entry);
}

static void evict_from(struct spool *spool, struct entries *line, const uint64_t *used,
		       uint64_t limit)
{
	for (struct spool_entry *entry = TAILQ_FIRST(line), *next; entry && *used > limit;
	     entry = next) {
		next = TAILQ_NEXT(entry, in_line);
		if (entry == spool->wanted)
			continue;
		drop(spool, entry);
		spool->stats.evicted++;
	}
}

static void evict(struct spool *spool, struct lines *lines, const uint64_t *used, uint64_t limit)
{
	evict_from(spool, &lines->tried, used, limit);
	evict_from(spool, &lines->new, used, limit);
}

static void keep_disk_limit(struct spool *spool)
{
	evict(spool, &spool->on_disk, &spool->disk_bytes, spool->options.disk_bytes);
}

static void try_writes_again(struct spool *spool, struct entries *line)
{
	struct spool_entry *entry;

	TAILQ_FOREACH(entry, line, in_line) {
		entry->was_not_written = false;
		set_chore(spool, entry, entry != spool->in_hand && needs_disk(spool, entry));
	}
	pthread_cond_broadcast(&spool->changed);
}

static void warn_of_folder(struct spool *spool, const struct error *err)
{
	if (log_backoff_is_due(&spool->of_failures, clock_now_ns()))
		log_warning("%s; meanwhile, unsent profiles wait in memory", err->text);
}

/* From here to work(), the functions are the thread's, and let go of the lock for the disk. */
static int have_folder(struct spool *spool, struct error *err)
{
	struct stored_parts found = { 0 };

	/* What the other agent leaves there may be for another tenant. */
	if (spool->opening_rc == -EBUSY)
		return error_set(err, -EBUSY, "%s", spool->opening_error.text);
	pthread_mutex_unlock(&spool->lock);
	int rc = spool_folder_is_in_place(&spool->folder)
			 ? 0
			 : spool_folder_open(&spool->folder, &found, err);
	pthread_mutex_lock(&spool->lock);

	if (rc == 0 && !spool->stats.has_folder) {
		spool->stats.has_folder = true;
		vector_for_each(file, &found)
			admit(spool, (struct spool_entry){ .file = *file, .has_file = true });
		keep_disk_limit(spool);
	}
	vector_done(&found);
	return rc;
}

static void write_entry(struct spool *spool, struct spool_entry *entry)
{
	struct error err;
	uint64_t number = 0;
	int rc = have_folder(spool, &err);

	if (rc == 0) {
		pthread_mutex_unlock(&spool->lock);
		rc = spool_folder_write(&spool->folder, entry->held, entry->file.len, &number,
					&err);
		pthread_mutex_lock(&spool->lock);
	}
	if (rc < 0) {
		entry->was_not_written = true;
		spool->stats.write_failures++;
		warn_of_folder(spool, &err);
		return;
	}
	count(spool, entry, UINT64_MAX);
	entry->has_file = true;
	entry->file.number = number;
	count(spool, entry, 1);
}

static void read_entry(struct spool *spool, struct spool_entry *entry)
{
	uint8_t *bytes = NULL;

	pthread_mutex_unlock(&spool->lock);
	int rc = spool_folder_read(&spool->folder, entry->file, &bytes);
	pthread_mutex_lock(&spool->lock);

	entry->held = bytes;
	if (rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM) {
		entry->history.due_ns = clock_now_ns() + READ_AGAIN_NS;
		spool->wanted = NULL;
	} else if (rc < 0) {
		drop(spool, entry);
		entry->has_file = rc != -ENOTSUP;
		spool->stats.damaged += rc != -ENOTSUP;
	}
}

static void remove_file(struct spool *spool, struct spool_entry *entry)
{
	pthread_mutex_unlock(&spool->lock);
	spool_folder_remove(&spool->folder, entry->file.number);
	pthread_mutex_lock(&spool->lock);
	entry->has_file = false;
}

static void do_chore(struct spool *spool, struct spool_entry *entry)
{
	spool->in_hand = entry;
	set_chore(spool, entry, false);
	if (entry->is_gone)
		remove_file(spool, entry);
	else if (entry->has_file)
		read_entry(spool, entry);
	else
		write_entry(spool, entry);
	spool->in_hand = NULL;
	place(spool, entry);
	keep_disk_limit(spool);
}

static void destroy(struct spool *spool)
{
	struct entries *lists[] = { &spool->in_memory.new, &spool->in_memory.tried,
				    &spool->on_disk.new, &spool->on_disk.tried };

	for (struct spool_entry *entry = TAILQ_FIRST(&spool->chores), *next; entry; entry = next) {
		next = TAILQ_NEXT(entry, in_chores);
		if (entry->is_gone)
			free(entry);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (struct spool_entry *entry = TAILQ_FIRST(lists[i]), *next; entry;
		     entry = next) {
			next = TAILQ_NEXT(entry, in_line);
			free(entry->held);
			free(entry);
		}
	}
	spool_folder_done(&spool->folder);
	pthread_cond_destroy(&spool->changed);
	pthread_mutex_destroy(&spool->lock);
	free(spool);
}

static void *work(void *context)
{
	struct spool *spool = context;
	struct error err;

	pthread_mutex_lock(&spool->lock);
	spool->opening_rc = have_folder(spool, &err);
	if (spool->opening_rc < 0)
		spool->opening_error = err;
	spool->is_opening = false;
	pthread_cond_broadcast(&spool->changed);

	while (!spool->is_closed) {
		eventfd_write(spool->options.wake_fd, 1);
		while (TAILQ_EMPTY(&spool->chores) && !spool->is_closed)
			pthread_cond_wait(&spool->changed, &spool->lock);
		if (!spool->is_closed)
			do_chore(spool, TAILQ_FIRST(&spool->chores));
	}

	bool is_left_behind = spool->is_left_behind;
	pthread_mutex_unlock(&spool->lock);
	if (is_left_behind)
		destroy(spool);
	return NULL;
}

static int start_thread(struct spool *spool, struct error *err)
{
	uint64_t deadline_ns = clock_now_ns() + OPENING_NS;

	LOCK_SCOPE(&spool->lock);
	int rc = thread_start(&spool->thread, "hostprof-spool", work, spool);

	if (rc < 0)
		return error_sys(err, rc, "cannot start a thread");
	spool->has_thread = spool->is_opening = true;
	while (spool->is_opening && clock_now_ns() < deadline_ns)
		wait_until(spool, deadline_ns);

	if (spool->is_opening)
		error_set(&spool->opening_error, 0, "%s does not answer", spool->options.path);
	if (spool->opening_rc < 0 && spool->options.is_chosen)
		return error_set(err, spool->opening_rc, "%s", spool->opening_error.text);
	if (!spool->stats.has_folder)
		warn_of_folder(spool, &spool->opening_error);
	return 0;
}

int spool_open(const struct spool_options *options, struct spool **out, struct error *err)
{
	AUTO(spool_free) struct spool *spool = xmalloc(sizeof(*spool));

	*spool = (struct spool){ .options = *options,
				 .folder = { .path = options->path ? xstrdup(options->path) : NULL,
					     .leaves_room = !options->is_chosen,
					     .fd = -1 },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	spool->options.path = spool->folder.path;
	TAILQ_INIT(&spool->in_memory.new);
	TAILQ_INIT(&spool->in_memory.tried);
	TAILQ_INIT(&spool->on_disk.new);
	TAILQ_INIT(&spool->on_disk.tried);
	TAILQ_INIT(&spool->chores);

	int rc = options->path ? start_thread(spool, err) : 0;
	if (rc == 0)
		*out = TAKE(spool);
	return rc;
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;

	pthread_mutex_lock(&spool->lock);
	pthread_t thread = spool->thread;
	bool is_busy = spool->is_opening || spool->in_hand;

	spool->is_closed = true;
	spool->is_left_behind = is_busy;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);

	if (is_busy) {
		pthread_detach(thread);
		return;
	}
	if (spool->has_thread)
		pthread_join(thread, NULL);
	destroy(spool);
}

static bool has_chores(const struct spool *spool)
{
	return spool->in_hand || !TAILQ_EMPTY(&spool->chores);
}

void spool_add(struct spool *spool, struct spooled_part part, uint64_t deadline_ns)
{
	AUTO(bytes_done) struct bytes file = { 0 };

	spool_file_encode(part, &file);

	LOCK_SCOPE(&spool->lock);
	admit(spool, (struct spool_entry){ .file.len = file.count,
					   .held = xmemdup(file.items, file.count) });
	eventfd_write(spool->options.wake_fd, 1);
	while (spool->memory_bytes > spool->options.memory_bytes && has_chores(spool) &&
	       clock_now_ns() < deadline_ns)
		wait_until(spool, deadline_ns);
	evict(spool, &spool->in_memory, &spool->memory_bytes, spool->options.memory_bytes);
}

static struct spool_entry *first_due_in(struct entries *line, uint64_t *due_ns)
{
	uint64_t now_ns = clock_now_ns();
	struct spool_entry *entry;

	TAILQ_FOREACH(entry, line, in_line) {
		if (entry->history.due_ns <= now_ns)
			break;
		*due_ns = MIN(*due_ns, entry->history.due_ns);
	}
	return entry;
}

static struct spool_entry *first_due(struct lines *lines, bool only_new, uint64_t *due_ns)
{
	struct spool_entry *entry = first_due_in(&lines->new, due_ns);

	return entry || only_new ? entry : first_due_in(&lines->tried, due_ns);
}

int spool_borrow(struct spool *spool, bool only_new, struct spool_loan *loan, uint64_t *due_ns)
{
	LOCK_SCOPE(&spool->lock);
	*due_ns = UINT64_MAX;
	if (spool->wanted && only_new && spool->wanted->history.failures)
		place(spool, TAKE(spool->wanted));
	if (!spool->wanted && (spool->wanted = first_due(&spool->on_disk, only_new, due_ns)))
		place(spool, spool->wanted);

	bool is_read = spool->wanted && spool->wanted->held;
	struct spool_entry *entry =
		is_read ? spool->wanted : first_due(&spool->in_memory, only_new, due_ns);

	if (!entry)
		return spool->wanted ? -EINPROGRESS : -ENOENT;
	if (is_read)
		spool->wanted = NULL;
	entry->is_lent = true;
	place(spool, entry);
	*loan = (struct spool_loan){ .entry = entry, .history = entry->history };
	return spool_file_decode(cursor_over(entry->held, entry->file.len), &loan->part);
}

void spool_put_back(struct spool *spool, const struct spool_loan *loan)
{
	LOCK_SCOPE(&spool->lock);
	loan->entry->history = loan->history;
	loan->entry->is_lent = false;
	place(spool, loan->entry);
}

void spool_remove(struct spool *spool, const struct spool_loan *loan)
{
	LOCK_SCOPE(&spool->lock);
	drop(spool, loan->entry);
}

void spool_flush(struct spool *spool, uint64_t deadline_ns)
{
	LOCK_SCOPE(&spool->lock);
	try_writes_again(spool, &spool->in_memory.tried);
	try_writes_again(spool, &spool->in_memory.new);
	while (has_chores(spool) && clock_now_ns() < deadline_ns)
		wait_until(spool, deadline_ns);
}

struct spool_stats spool_stats(struct spool *spool)
{
	LOCK_SCOPE(&spool->lock);
	return spool->stats;
}
