#include "files/file_tables.h"

#include <errno.h>

#include "files/debuginfod.h"
#include "files/split_search.h"

#define MAX_VIEWS 256
#define FIRST_PAUSE_NS NS_PER_S
#define MAX_HOST_PAUSE_NS (60 * NS_PER_S)
/* There is a search for each root that has the file, and each opens the file again. */
#define MAX_ROOT_PAUSE_NS (600 * NS_PER_S)

/* Each frame in a stripped file asks, so it takes the cheaper clock. */
static uint64_t rough_time_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC_COARSE);
}

static bool is_due(struct search_again again)
{
	return again.due_ns && rough_time_ns() >= again.due_ns;
}

/* What was in the way may pass, and a missing file may be installed. */
static void plan_again(struct search_again *again, struct debug_findings findings,
		       uint64_t max_pause_ns)
{
	again->pause_ns = MIN(MAX(2 * again->pause_ns, FIRST_PAUSE_NS), max_pause_ns);
	again->due_ns = findings.is_lacking ? rough_time_ns() + again->pause_ns : 0;
}

static int open_binary(struct foreign_file *file, const struct debug_policy *policy,
		       const char *path, struct root *root, struct binary **out)
{
	int rc = binary_open(file, out);

	if (rc == 0 && policy->wants_source)
		binary_set_split_finder(*out, split_search_new(policy, path, root));
	return rc;
}

static void note_needs(struct file_tables *tables, const struct debug_policy *policy)
{
	struct debug_wish wish;

	tables->lacks_debug_file =
		binary_wants_debug_file(tables->shared, policy->wants_source, &wish);
	tables->may_be_split = policy->wants_source && binary_may_be_split(tables->shared);
}

static void search_host(struct file_tables *tables, const struct debug_policy *policy,
			const char *path)
{
	plan_again(&tables->again, debug_search(policy, tables->shared, path, NULL),
		   MAX_HOST_PAUSE_NS);
	note_needs(tables, policy);
}

static int open_shared(struct file_tables *tables, struct foreign_file *file,
		       const struct debug_policy *policy, const char *path)
{
	int rc = open_binary(file, policy, path, NULL, &tables->shared);

	tables->is_not_elf = rc == -ENOEXEC;
	if (rc < 0)
		return rc;
	tables->asked_epoch = 0;
	search_host(tables, policy, path);
	return 0;
}

/* Samples that wait for their names may refer to the view's binary, so one that it has stays. */
static void search_root(struct root_view *view, struct foreign_file *file,
			const struct debug_policy *policy, const char *path)
{
	bool had_binary = view->binary;
	struct debug_findings findings = { .is_lacking = true };

	if (had_binary || open_binary(file, policy, path, view->root, &view->binary) == 0)
		findings = debug_search(policy, view->binary, path, view->root);
	if (!had_binary && view->binary && !findings.is_from_root &&
	    !(policy->wants_source && binary_may_be_split(view->binary)))
		binary_free(TAKE(view->binary));
	plan_again(&view->again, findings, MAX_ROOT_PAUSE_NS);
}

static struct binary *view_from(struct file_tables *tables, struct foreign_file *file,
				const struct debug_policy *policy, struct file_user user)
{
	vector_for_each(view, &tables->views) {
		if (view->root != user.root || view->path_hash != user.path_hash)
			continue;
		if (is_due(view->again))
			search_root(view, file, policy, user.path);
		return view->binary;
	}
	if (tables->views.count >= MAX_VIEWS)
		return NULL;

	struct root_view view = { .root = root_hold(user.root), .path_hash = user.path_hash };

	search_root(&view, file, policy, user.path);
	vector_push(&tables->views, view);
	return view.binary;
}

static void ask_servers(struct file_tables *tables, const struct debug_policy *policy,
			const char *path)
{
	uint64_t epoch = debuginfod_epoch();

	if (!epoch || epoch == tables->asked_epoch)
		return;
	tables->asked_epoch = epoch;
	debug_search_servers(policy, tables->shared, path);
	note_needs(tables, policy);
}

int file_tables_binary(struct file_tables *tables, struct foreign_file *file,
		       const struct debug_policy *policy, struct file_user user,
		       struct binary **out)
{
	if (tables->is_not_elf)
		return -ENOEXEC;

	int rc = tables->shared ? 0 : open_shared(tables, file, policy, user.path);
	if (rc < 0)
		return rc;
	if (is_due(tables->again))
		search_host(tables, policy, user.path);

	struct binary *own = (tables->lacks_debug_file || tables->may_be_split) && user.root
				     ? view_from(tables, file, policy, user)
				     : NULL;
	if (tables->lacks_debug_file && !own)
		ask_servers(tables, policy, user.path);
	*out = own ? own : tables->shared;
	return 0;
}

void file_tables_drop_views(struct file_tables *tables, bool all)
{
	size_t kept = 0;

	vector_for_each(view, &tables->views) {
		if (!all && !root_is_closed(view->root)) {
			tables->views.items[kept++] = *view;
			continue;
		}
		root_release(view->root);
		binary_free(view->binary);
	}
	tables->views.count = kept;
}

void file_tables_trim(struct file_tables *tables, enum trim trim)
{
	if (tables->shared)
		binary_trim(tables->shared, trim);
	vector_for_each(view, &tables->views) {
		if (view->binary)
			binary_trim(view->binary, trim);
	}
}

bool file_tables_have_debug_file(const struct file_tables *tables)
{
	vector_for_each(view, &tables->views) {
		if (view->binary && binary_has_debug_file(view->binary))
			return true;
	}
	return tables->shared && binary_has_debug_file(tables->shared);
}

size_t file_tables_memory_bytes(const struct file_tables *tables)
{
	size_t bytes = tables->shared ? binary_memory_bytes(tables->shared) : 0;

	vector_for_each(view, &tables->views)
		bytes += view->binary ? binary_memory_bytes(view->binary) : 0;
	return bytes;
}

void file_tables_done(struct file_tables *tables)
{
	file_tables_drop_views(tables, true);
	vector_done(&tables->views);
	binary_free(TAKE(tables->shared));
}
