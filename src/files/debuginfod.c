#include "files/debuginfod.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads/thread.h"
#include "files/debuginfod_cache.h"
#include "files/debuginfod_fetch.h"

#define MAX_WORKERS 4
#define MAX_DOWNLOADS 1024 /* that wait, run, or have ended within RETRY_NS */
#define RETRY_NS (600 * NS_PER_S)
#define EPOCH_NS (60 * NS_PER_S)
#define WARNING_PAUSE_NS (60 * NS_PER_S)
#define PATIENCE_STEP_NS (10 * NS_PER_MS)

struct download {
	char *build_id, *name;
	bool has_started, has_arrived;
	uint64_t end_ns; /* or 0 */
};

/* Workers may be stuck on a disk when it stops, so the last one out frees it. */
struct client {
	struct debuginfod_settings settings;
	struct debuginfod_patience patience;
	atomic_bool stopping;
	atomic_uint_fast64_t arrivals;

	pthread_mutex_t lock;
	pthread_cond_t ended;
	VECTOR(struct download *) downloads;
	size_t workers;
	uint64_t next_warning_ns;
};

static struct client *running;

static void free_download(struct download *download)
{
	free(download->build_id);
	free(download->name);
	free(download);
}

static void free_client(struct client *client)
{
	vector_for_each(download, &client->downloads)
		free_download(*download);
	vector_done(&client->downloads);
	debuginfod_settings_done(&client->settings);
	pthread_cond_destroy(&client->ended);
	pthread_mutex_destroy(&client->lock);
	free(client);
}

static void unlock_and_leave(struct client *client)
{
	bool is_last = client->stopping && !client->workers;

	pthread_mutex_unlock(&client->lock);
	if (is_last)
		free_client(client);
}

static struct download *next_waiting(struct client *client)
{
	vector_for_each(download, &client->downloads) {
		if (!(*download)->has_started)
			return *download;
	}
	return NULL;
}

static void end_download(struct client *client, struct download *download, int rc,
			 const struct error *err)
{
	download->end_ns = clock_now_ns();
	download->has_arrived = rc == 0;
	client->arrivals += rc == 0;
	pthread_cond_broadcast(&client->ended);
	if (client->stopping)
		return;

	if (rc == 0 || rc == -ENODATA) {
		log_verbose("debuginfod: %s the debug file of %s",
			    rc == 0 ? "fetched" : "no server has", download->name);
	} else if (download->end_ns >= client->next_warning_ns || log_is_verbose()) {
		client->next_warning_ns = download->end_ns + WARNING_PAUSE_NS;
		log_warning("debuginfod: no debug file for %s: %s", download->name, err->text);
	}
}

static void *work(void *context)
{
	struct client *client = context;
	struct download *download;

	pthread_mutex_lock(&client->lock);
	while (!client->stopping && (download = next_waiting(client))) {
		struct error err;

		download->has_started = true;
		pthread_mutex_unlock(&client->lock);
		int rc = debuginfod_fetch(&client->settings, download->build_id, &client->stopping,
					  &err);
		pthread_mutex_lock(&client->lock);
		end_download(client, download, rc, &err);
	}
	client->workers--;
	unlock_and_leave(client);
	return NULL;
}

void debuginfod_start(struct debuginfod_patience patience)
{
	struct client *client = xzalloc(sizeof(*client));
	struct error err;

	client->patience = patience;
	pthread_mutex_init(&client->lock, NULL);
	pthread_cond_init(&client->ended, NULL);

	int rc = debuginfod_settings_read(&client->settings, &err);
	if (rc < 0)
		log_warning("debuginfod is not used: %s", err.text);
	if (rc == 0 && client->settings.servers.count)
		running = client;
	else
		free_client(client);
}

void debuginfod_stop(void)
{
	struct client *client = TAKE(running);
	const char *example = NULL;
	size_t unfinished = 0;

	if (!client)
		return;
	pthread_mutex_lock(&client->lock);
	client->stopping = true;
	vector_for_each(download, &client->downloads) {
		if (!(*download)->end_ns && !unfinished++)
			example = (*download)->name;
	}
	if (unfinished)
		log_warning(
			"debuginfod: %zu of the debug files did not arrive in time, such as that of %s; record for longer, or fetch it first with debuginfod-find",
			unfinished, example);
	unlock_and_leave(client);
}

uint64_t debuginfod_epoch(void)
{
	return running ? 1 + running->arrivals + clock_read_ns(CLOCK_MONOTONIC_COARSE) / EPOCH_NS
		       : 0;
}

char *debuginfod_path(const char *build_id)
{
	return debuginfod_cache_path(running->settings.cache, build_id);
}

static void forget_old_downloads(struct client *client)
{
	uint64_t now_ns = clock_now_ns();
	size_t kept = 0;

	vector_for_each(download, &client->downloads) {
		if ((*download)->end_ns && now_ns - (*download)->end_ns >= RETRY_NS)
			free_download(*download);
		else
			client->downloads.items[kept++] = *download;
	}
	client->downloads.count = kept;
}

static struct download *find_download(struct client *client, const char *build_id)
{
	vector_for_each(download, &client->downloads) {
		if (strcmp((*download)->build_id, build_id) == 0)
			return *download;
	}
	return NULL;
}

static struct download *add_download(struct client *client, const char *build_id, const char *name)
{
	struct download *download = xzalloc(sizeof(*download));
	pthread_t thread;

	download->build_id = xstrdup(build_id);
	download->name = xstrndup(name, NAME_MAX);
	vector_push(&client->downloads, download);
	if (client->workers < MAX_WORKERS &&
	    thread_start(&thread, "hostprof-fetch", work, client) == 0) {
		pthread_detach(thread);
		client->workers++;
	}
	return download;
}

bool debuginfod_request(const char *build_id, const char *name)
{
	struct client *client = running;

	LOCK_SCOPE(&client->lock);
	forget_old_downloads(client);

	struct download *download = find_download(client, build_id);
	if (download || client->downloads.count >= MAX_DOWNLOADS)
		return download && download->has_arrived;

	download = add_download(client, build_id, name);
	while (!download->end_ns && client->patience.may_wait(client->patience.context)) {
		struct timespec until = clock_deadline(clock_now_ns() + PATIENCE_STEP_NS);

		pthread_cond_clockwait(&client->ended, &client->lock, CLOCK_MONOTONIC, &until);
	}
	return download->has_arrived;
}
