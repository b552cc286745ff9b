#include "files/file_store.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"

#define MAX_IDLE_TABLE_BYTES (16 * MIB)
/* Sooner or later a sample falls in each library of the host, if only as it is loaded. */
#define MAX_UNUSED_EXPIRIES 2

struct inode_key {
	uint64_t device, inode;
};

struct stored_file {
	struct foreign_file *file;
	atomic_bool is_unwatched;
	_Atomic(uint64_t) current_ns; /* it was still unchanged after this time */

	/* Under the store's lock. */
	size_t users;
	bool is_open;
	enum filesystem_kind kind;
	struct inode_key key;
	uint64_t opened_ns;

	pthread_mutex_t tables_lock; /* a sweep needs none */
	struct file_tables tables;
	bool was_over_limits;
	uint64_t last_used_sweep, last_used_expiry, listing;
};

struct file_store {
	atomic_uint references;
	size_t max_table_bytes;
	struct debug_policy debug_policy;
	struct file_watcher watcher;
	uint64_t sweeps, expiries, listings, files_over_limits;

	pthread_mutex_t lock;
	struct table by_identity;
	struct table by_inode; /* the open files on local filesystems */
	size_t open_count;

	struct familiar_files familiar;
};

struct file_store *file_store_new(size_t max_table_bytes, struct debug_folders folders,
				  bool wants_source)
{
	struct file_store *store = xzalloc(sizeof(*store));

	store->references = 1;
	store->max_table_bytes = max_table_bytes;
	store->debug_policy = (struct debug_policy){ folders, wants_source };
	pthread_mutex_init(&store->lock, NULL);
	store->by_identity = TABLE_OF(struct file_identity, struct stored_file *);
	store->by_inode = TABLE_OF(struct inode_key, struct stored_file *);
	return store;
}

void file_store_watch(struct file_store *store, struct file_watcher watcher)
{
	store->watcher = watcher;
}

bool file_store_wants_announcement(const struct file_store *store, const struct stored_file *stored)
{
	return store->watcher.mapped && !stored->is_unwatched;
}

void file_store_announce(struct file_store *store, struct stored_file *stored,
			 const struct mapped_by *by)
{
	if (file_store_wants_announcement(store, stored) &&
	    !store->watcher.mapped(store->watcher.context, stored->file, by))
		stored->is_unwatched = true;
}

struct file_store *file_store_hold(struct file_store *store)
{
	atomic_fetch_add(&store->references, 1);
	return store;
}

static void drop_tables(struct stored_file *stored)
{
	file_tables_done(&stored->tables);
	foreign_file_empty(stored->file, 0, UINT64_MAX);
}

static void free_stored(struct stored_file *stored)
{
	file_tables_done(&stored->tables);
	foreign_file_release(stored->file);
	pthread_mutex_destroy(&stored->tables_lock);
	free(stored);
}

void file_store_release(struct file_store *store)
{
	if (atomic_fetch_sub(&store->references, 1) != 1)
		return;
	table_for_each(struct stored_file *, stored, &store->by_identity)
		free_stored(*stored);
	if (store->watcher.release)
		store->watcher.release(store->watcher.context);
	table_done(&store->by_identity);
	table_done(&store->by_inode);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

static struct stored_file *use_by_inode(struct file_store *store, struct inode_key key,
					uint64_t time_ns)
{
	LOCK_SCOPE(&store->lock);
	struct stored_file **stored = table_find(&store->by_inode, &key);

	/*
	 * An inode's number is reused at once, and a write within the same tick changes no time. So
	 * the file must have been at rest both when it was mapped and when we last read its start.
	 */
	if (!stored || !mapped_file_predates(foreign_file_identity((*stored)->file)->ctime_ns,
					     MIN(time_ns, (*stored)->opened_ns)))
		return NULL;
	(*stored)->users++;
	return *stored;
}

/* One look serves for all that was mapped before it. */
static bool was_current(struct stored_file *stored, uint64_t time_ns)
{
	if (time_ns < stored->current_ns)
		return true;

	uint64_t now_ns = clock_now_ns();
	if (!foreign_file_is_current(stored->file))
		return false;
	stored->current_ns = now_ns;
	return true;
}

struct stored_file *file_store_find(struct file_store *store, const struct mapping_event *mapping,
				    uint64_t time_ns)
{
	struct stored_file *stored =
		use_by_inode(store, (struct inode_key){ mapping->device, mapping->inode }, time_ns);

	if (!stored || was_current(stored, time_ns))
		return stored;
	file_store_unuse(store, stored);
	return NULL;
}

struct stored_file *file_store_add(struct file_store *store, struct foreign_file *file,
				   const struct mapping_event *mapping, enum filesystem_kind kind)
{
	AUTO(foreign_file_release) struct foreign_file *opened = file;
	const struct file_identity *identity = foreign_file_identity(file);
	bool added;

	LOCK_SCOPE(&store->lock);
	struct stored_file **slot = table_insert(&store->by_identity, identity, &added);
	if (added) {
		*slot = xzalloc(sizeof(**slot));
		(*slot)->file = TAKE(opened);
		pthread_mutex_init(&(*slot)->tables_lock, NULL);
	} else {
		foreign_file_adopt((*slot)->file, opened);
	}

	struct stored_file *stored = *slot;
	stored->users++;
	stored->opened_ns = clock_now_ns();
	if (stored->is_open)
		return stored;

	store->open_count++;
	stored->is_open = true;
	stored->kind = kind;
	stored->key = (struct inode_key){ mapping->device, mapping->inode };
	if (kind == FILESYSTEM_LOCAL && mapping->inode)
		*(struct stored_file **)table_insert(&store->by_inode, &stored->key, NULL) = stored;
	return stored;
}

struct familiar_files *file_store_familiar(struct file_store *store)
{
	return &store->familiar;
}

struct foreign_file *stored_file_contents(const struct stored_file *stored)
{
	return stored->file;
}

void file_store_unuse(struct file_store *store, struct stored_file *stored)
{
	LOCK_SCOPE(&store->lock);
	stored->users--;
}

bool file_store_has_room(struct file_store *store)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	LOCK_SCOPE(&store->lock);
	return store->open_count < limit.rlim_cur / 4 * 3;
}

int file_store_binary(struct file_store *store, struct stored_file *stored, struct file_user user,
		      struct binary **out)
{
	LOCK_SCOPE(&stored->tables_lock);
	stored->last_used_sweep = store->sweeps;
	stored->last_used_expiry = store->expiries;
	return file_tables_binary(&stored->tables, stored->file, &store->debug_policy, user, out);
}

uint64_t file_store_files_over_limits(const struct file_store *store)
{
	return store->files_over_limits;
}

static void note_limits(struct file_store *store, struct stored_file *stored)
{
	if (stored->was_over_limits || !stored->tables.shared ||
	    !binary_is_over_limits(stored->tables.shared))
		return;
	stored->was_over_limits = true;
	store->files_over_limits++;
}

static void close_stored(struct file_store *store, struct stored_file *stored)
{
	struct stored_file **by_inode = table_find(&store->by_inode, &stored->key);

	if (by_inode && *by_inode == stored)
		table_remove(&store->by_inode, &stored->key);
	foreign_file_close(stored->file);
	stored->is_open = false;
	store->open_count--;
}

static int compare_most_recent_first(const void *a, const void *b)
{
	return COMPARE((*(struct stored_file *const *)b)->last_used_sweep,
		       (*(struct stored_file *const *)a)->last_used_sweep);
}

struct listing {
	struct file_store *store;
	VECTOR(struct stored_file *) files;
};

static bool list_file(void *context, void *value)
{
	struct listing *listing = context;
	struct stored_file *stored = *(struct stored_file **)value;

	if (stored->listing != listing->store->listings)
		vector_push(&listing->files, stored);
	stored->listing = listing->store->listings;
	return true;
}

/* Only this thread removes files, so the list stays good without the lock. */
static struct listing list_files(struct file_store *store)
{
	struct listing listing = { .store = store };

	store->listings++;
	table_sweep(&store->by_identity, &store->lock, list_file, &listing);
	return listing;
}

/* Returns whether it is open. */
static bool close_if_unused(struct file_store *store, struct stored_file *stored)
{
	LOCK_SCOPE(&store->lock);
	if (!stored->users && stored->is_open)
		close_stored(store, stored);
	return stored->is_open;
}

/* A server can give any identity to any file, so theirs count only while held. */
static bool remove_if_closed(struct file_store *store, struct stored_file *stored,
			     bool is_worth_keeping)
{
	LOCK_SCOPE(&store->lock);
	if (stored->is_open || (is_worth_keeping && stored->kind != FILESYSTEM_OTHER))
		return false;
	return table_remove(&store->by_identity, foreign_file_identity(stored->file));
}

/* An upgrade deletes the debug file of a program that still runs, so that is held on to. */
static bool has_expired(const struct file_store *store, const struct stored_file *stored,
			bool is_open)
{
	return store->expiries - stored->last_used_expiry > MAX_UNUSED_EXPIRIES &&
	       !(is_open && file_tables_have_debug_file(&stored->tables));
}

static void sweep(struct file_store *store, size_t max_table_bytes, enum trim trim)
{
	struct listing listing = list_files(store);
	size_t table_bytes = 0, idle_bytes = 0;
	size_t max_idle_bytes = memory_budget_share(16, MAX_IDLE_TABLE_BYTES);

	vector_sort(&listing.files, compare_most_recent_first);
	vector_for_each(entry, &listing.files) {
		struct stored_file *stored = *entry;
		bool is_open = close_if_unused(store, stored);

		note_limits(store, stored);
		file_tables_drop_views(&stored->tables, !is_open);
		file_tables_trim(&stored->tables, trim);

		size_t bytes = file_tables_memory_bytes(&stored->tables);
		bool keeps_tables = !(bytes && has_expired(store, stored, is_open)) &&
				    table_bytes + bytes <= max_table_bytes;

		if (!is_open && remove_if_closed(store, stored,
						 keeps_tables && bytes &&
							 idle_bytes + bytes <= max_idle_bytes)) {
			free_stored(stored);
		} else if (!keeps_tables) {
			drop_tables(stored);
		} else {
			table_bytes += bytes;
			idle_bytes += is_open ? 0 : bytes;
		}
	}
	vector_done(&listing.files);
	store->sweeps++;
}

void file_store_sweep(struct file_store *store)
{
	sweep(store, store->max_table_bytes, TRIM_LARGE_PARTS);
}

void file_store_expire(struct file_store *store)
{
	store->expiries++;
	sweep(store, store->max_table_bytes, TRIM_ALL_PARTS);
}

bool file_store_evict(struct file_store *store, size_t bytes)
{
	struct listing listing = list_files(store);
	size_t held = 0;

	vector_for_each(stored, &listing.files)
		held += file_tables_memory_bytes(&(*stored)->tables);
	vector_done(&listing.files);
	sweep(store, held - MIN(held, bytes), TRIM_LARGE_PARTS);
	return held > 0;
}
