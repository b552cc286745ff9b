#include "agent/push/pusher.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "agent/push/headers.h"
#include "agent/push/part.h"
#include "agent/push/sender.h"
#include "base/clock.h"
#include "base/log.h"

/* Well below Pyroscope's 16,000, which keeps the encoders' memory small. */
#define MAX_PART_STACKS 4096
/* For an interval whose parts are more than may wait in memory. */
#define DISK_PATIENCE_NS (5 * NS_PER_S)

struct pusher {
	struct push_options options;
	struct label labels[PUSH_MAX_LABELS];
	struct push_sender *senders[PUSH_MAX_TARGETS];
	size_t sender_count;
};

const char *push_drop_name(enum push_drop reason)
{
	static const char *const names[] = {
#define X(id, name, why) name,
		FOR_EACH_PUSH_DROP(X)
#undef X
	};

	return names[reason];
}

const char *push_spool_dir(const struct push_options *options)
{
	if (!options->spool_dir)
		return PUSH_DEFAULT_SPOOL_DIR;
	return strcmp(options->spool_dir, PUSH_NO_SPOOL_DIR) == 0 ? NULL : options->spool_dir;
}

static int check_header_file(const char *path, struct error *err)
{
	AUTO(push_headers_done) struct push_headers headers = { 0 };
	int rc = push_headers_read(path, &headers, err);
	struct stat file;

	if (rc == 0 && stat(path, &file) == 0 && !S_ISREG(file.st_mode))
		rc = error_set(err, -EINVAL, "%s must be a file, as it is read for each push",
			       path);
	return rc < 0 ? error_wrap(err, rc, "--header-file") : 0;
}

static int check_files(const struct push_options *options, struct error *err)
{
	for (size_t i = 0; i < options->target_count; i++) {
		const char *path = options->targets[i].header_file;
		int rc = path ? check_header_file(path, err) : 0;

		if (rc < 0)
			return rc;
	}
	if (options->ca_file && access(options->ca_file, R_OK) < 0)
		return error_sys(err, -errno, "--ca-file: cannot read %s", options->ca_file);
	return 0;
}

static bool is_abandoned(const struct pusher *pusher, const char *folder)
{
	size_t len = strcspn(folder, "-");

	for (size_t i = 0; i < pusher->sender_count; i++) {
		if (strcmp(folder, push_sender_folder(pusher->senders[i])) == 0)
			return false;
	}
	return push_dialect_named(folder, len) && fnmatch("-????????", folder + len, 0) == 0;
}

static void mention_abandoned_folders(const struct pusher *pusher)
{
	const char *path = push_spool_dir(&pusher->options);
	AUTO(closedir) DIR *dir = opendir(path);

	for (const struct dirent *found; dir && (found = readdir(dir));) {
		if (is_abandoned(pusher, found->d_name))
			log_info("%s/%s is the spool of a server that no --push names; it is left",
				 path, found->d_name);
	}
}

int pusher_new(const struct push_options *options, struct pusher **out, struct error *err)
{
	AUTO(pusher_free) struct pusher *pusher = xzalloc(sizeof(*pusher));
	int rc = check_files(options, err);

	pusher->options = *options;
	for (size_t i = 0; i < options->label_count; i++)
		pusher->labels[i] = (struct label){ .key = pusher->options.label_keys[i],
						    .text = options->label_values[i] };
	for (size_t i = 0; i < options->target_count && rc == 0; i++) {
		rc = push_sender_new(options, &options->targets[i], &pusher->senders[i], err);
		pusher->sender_count += rc == 0;
	}
	if (rc < 0)
		return rc;
	if (push_sender_has_folder(pusher->senders[0]))
		mention_abandoned_folders(pusher);
	*out = TAKE(pusher);
	return 0;
}

static bool sends_times(const struct pusher *pusher)
{
	for (size_t i = 0; i < pusher->sender_count; i++) {
		if (pusher->options.targets[i].dialect->sends_times)
			return true;
	}
	return false;
}

/* False if they are too many for one request. A single stack goes whatever its size. */
static bool submit_part(struct pusher *pusher, const struct push_service *service,
			const uint32_t *stack_ids, size_t stack_count, uint64_t deadline_ns)
{
	AUTO(profile_free)
	struct profile *part = push_part_new(service->profile, &pusher->options.grouping, stack_ids,
					     stack_count, sends_times(pusher));
	struct bytes bodies[PUSH_MAX_TARGETS] = { 0 };
	bool fits = true;

	for (size_t i = 0; i < pusher->sender_count && fits; i++) {
		const struct push_dialect *dialect = pusher->options.targets[i].dialect;

		fits = dialect->encode(part, service, &bodies[i]) <= PUSH_MAX_PART_BYTES ||
		       stack_count == 1;
	}
	for (size_t i = 0; i < pusher->sender_count; i++) {
		struct spooled_part spooled = { profile_info(part)->start_unix_ns,
						cursor_over(bodies[i].items, bodies[i].count) };

		if (fits)
			push_sender_add(pusher->senders[i], spooled, deadline_ns);
		vector_done(&bodies[i]);
	}
	return fits;
}

static void submit_service(struct pusher *pusher, const struct push_service *service,
			   uint64_t deadline_ns)
{
	size_t step = MAX_PART_STACKS;

	for (size_t done = 0; done < service->stack_ids.count;) {
		size_t count = MIN(step, service->stack_ids.count - done);

		if (submit_part(pusher, service, service->stack_ids.items + done, count,
				deadline_ns))
			done += count;
		else
			step = (count + 1) / 2;
	}
}

void pusher_submit(struct pusher *pusher, const struct profile *profile)
{
	uint64_t deadline_ns = clock_now_ns() + DISK_PATIENCE_NS;
	struct push_services services =
		push_services_of(profile, pusher->labels, pusher->options.label_count);

	vector_for_each(service, &services)
		submit_service(pusher, service, deadline_ns);
	for (size_t i = 0; i < pusher->sender_count; i++)
		push_sender_log_drops(pusher->senders[i]);
	push_services_done(&services);
}

size_t pusher_target_count(const struct pusher *pusher)
{
	return pusher->sender_count;
}

struct push_stats pusher_stats(struct pusher *pusher, size_t target)
{
	return push_sender_stats(pusher->senders[target]);
}

void pusher_finish(struct pusher *pusher, uint64_t deadline_ns)
{
	for (size_t i = 0; i < pusher->sender_count; i++)
		push_sender_hurry(pusher->senders[i], deadline_ns);
	for (size_t i = 0; i < pusher->sender_count; i++)
		push_sender_stop(pusher->senders[i]);
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	for (size_t i = 0; i < pusher->sender_count; i++)
		push_sender_free(pusher->senders[i]);
	free(pusher);
}
