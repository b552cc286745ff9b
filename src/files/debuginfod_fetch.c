#include "files/debuginfod_fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/folder.h"
#include "base/io/output_file.h"
#include "base/log.h"
#include "binary/elf_image.h"
#include "files/debuginfod_cache.h"
#include "files/debuginfod_prune.h"
#include "net/http_client.h"
#include "net/url.h"

#define DEFAULT_MAX_BYTES GIB
#define MAX_OWN_BYTES (4 * GIB)
#define DEFAULT_TIMEOUT_S 90
#define MAX_TIME_S (24 * UINT64_C(3600))
#define MAX_REDIRECTS 5
#define PROGRESS_BYTES (100 * KIB)
#define DISK_RESERVES 2 /* the agent's files leave one, so they have room for longer */
#define POLICY_PREFIX "ima:"

/* To elfutils, 0 means no limit. Here that gives the widest. */
static int read_limit(const char *name, uint64_t widest, uint64_t *limit, struct error *err)
{
	const char *text = getenv(name);
	char *end;

	if (!text || !text[0])
		return 0;

	long long value = strtoll(text, &end, 10);
	if (*end)
		return error_usage(err, -EINVAL, "%s is '%s', which is no whole number", name,
				   text);
	*limit = value > 0 ? (uint64_t)value : widest;
	return 0;
}

static void add_server(struct debuginfod_settings *settings, const char *word, bool needs_signature)
{
	size_t len = strlen(word);
	AUTO(url_free) struct url *url = NULL;

	while (len && word[len - 1] == '/')
		len--;
	if (!len)
		return;

	char *text = xasprintf("%s%.*s", strstr(word, "://") ? "" : "http://", (int)len, word);
	char *shown = xstrdup(url_parse(text, &url, NULL) == 0 ? url->shown : "a malformed URL");

	vector_push(&settings->servers,
		    (struct debuginfod_server){ text, shown, needs_signature, false });
}

/* A word such as ima:enforcing, as in Fedora's list, holds for the servers after it. */
static void read_servers(struct debuginfod_settings *settings)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	AUTO(free) char *words = xstrdup(urls ? urls : "");
	bool needs_signature = false;

	for (char *rest = words, *word; (word = strsep(&rest, " \t\n"));) {
		if (strncmp(word, POLICY_PREFIX, strlen(POLICY_PREFIX)) != 0)
			add_server(settings, word, needs_signature);
		else
			needs_signature = strcmp(word, POLICY_PREFIX "ignore") != 0 &&
					  strcmp(word, POLICY_PREFIX "permissive") != 0;
	}
}

int debuginfod_settings_read(struct debuginfod_settings *out, struct error *err)
{
	uint64_t timeout_s = DEFAULT_TIMEOUT_S, max_time_s = MAX_TIME_S;

	read_servers(out);
	if (!out->servers.count)
		return 0;

	out->max_bytes = DEFAULT_MAX_BYTES;
	out->cache = debuginfod_cache_folder();
	if (!out->cache)
		return error_set(err, -ENOENT, "HOME is not set; set DEBUGINFOD_CACHE_PATH");

	int rc = read_limit("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES, &out->max_bytes, err);
	if (rc == 0)
		rc = read_limit("DEBUGINFOD_TIMEOUT", MAX_TIME_S, &timeout_s, err);
	if (rc == 0)
		rc = read_limit("DEBUGINFOD_MAXTIME", MAX_TIME_S, &max_time_s, err);
	out->timeout_ns = MIN(timeout_s, MAX_TIME_S) * NS_PER_S;
	out->max_time_ns = MIN(max_time_s, MAX_TIME_S) * NS_PER_S;
	return rc;
}

void debuginfod_settings_done(struct debuginfod_settings *settings)
{
	vector_for_each(server, &settings->servers) {
		free(server->url);
		free(server->shown);
	}
	vector_done(&settings->servers);
	free(TAKE(settings->cache));
}

struct transfer {
	FILE *stream;
	uint64_t bytes, timeout_ns, deadline_ns;
};

static int append(void *context, const void *bytes, size_t len)
{
	struct transfer *transfer = context;

	if ((transfer->bytes + len) / PROGRESS_BYTES > transfer->bytes / PROGRESS_BYTES)
		transfer->deadline_ns = clock_now_ns() + transfer->timeout_ns;
	transfer->bytes += len;
	return fwrite(bytes, 1, len, transfer->stream) == len ? 0 : -errno;
}

static bool has_build_id(const char *path, const char *build_id)
{
	AUTO(foreign_file_release) struct foreign_file *file = NULL;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char found[ELF_BUILD_ID_TEXT_BYTES] = "";
	struct elf_image elf = { 0 };

	if (fd < 0 || foreign_file_new(fd, &file) < 0)
		return false;
	if (elf_image_init(&elf, file) == 0)
		elf_build_id_text(elf_image_build_id(&elf), found);
	elf_image_done(&elf);
	return strcmp(found, build_id) == 0;
}

static int begin_entry(const char *cache, const char *build_id, struct output_file **file,
		       FILE **stream, struct error *err)
{
	AUTO(free) char *path = debuginfod_cache_path(cache, build_id);
	int rc = output_file_open(path, file, err);

	return rc < 0 ? rc : output_file_begin(*file, stream, err);
}

static int fetch_from(const struct debuginfod_settings *settings, const char *server,
		      const char *build_id, const atomic_bool *cancel, struct error *err)
{
	AUTO(free) char *url = xasprintf("%s/buildid/%s/debuginfo", server, build_id);
	AUTO(output_file_free) struct output_file *file = NULL;
	uint64_t room_bytes = folder_room_bytes(settings->cache, DISK_RESERVES);
	struct http_response response;
	FILE *stream = NULL;

	int rc = begin_entry(settings->cache, build_id, &file, &stream, err);
	if (rc < 0)
		return rc;

	struct transfer transfer = { stream, 0, settings->timeout_ns,
				     clock_now_ns() + settings->timeout_ns };
	struct http_request request = { .url = url,
					.max_redirects = MAX_REDIRECTS,
					.deadline_ns = clock_now_ns() + settings->max_time_ns,
					.progress_deadline_ns = &transfer.deadline_ns,
					.cancel = cancel,
					.sink = append,
					.sink_context = &transfer,
					.max_body_bytes = MIN(settings->max_bytes, room_bytes) };
	rc = http_client_send(&request, &response, err);
	if (rc == -EFBIG)
		return error_advise(err, rc, "%s",
				    room_bytes < settings->max_bytes
					    ? "the cache's disk is too full"
					    : "raise DEBUGINFOD_MAXSIZE");
	if (rc < 0)
		return rc;
	if (response.status == 404)
		return -ENODATA;
	if (response.status != 200)
		return error_set(err, -EPROTO, "the server answered %d", response.status);
	if (fflush(stream) != 0)
		return error_sys(err, -errno, "write %s", output_file_name(file));

	AUTO(free) char *written = xasprintf("/proc/self/fd/%d", fileno(stream));
	if (!has_build_id(written, build_id))
		return error_set(err, -EPROTO, "the server sent a file without that build id");
	return output_file_commit(file, err);
}

static void remember_miss(const char *cache, const char *build_id)
{
	AUTO(output_file_free) struct output_file *file = NULL;
	FILE *stream;

	if (begin_entry(cache, build_id, &file, &stream, NULL) == 0)
		output_file_commit(file, NULL);
}

static void announce(struct debuginfod_server *server)
{
	if (atomic_exchange(&server->was_announced, true))
		return;
	if (server->needs_signature)
		log_warning(
			"debuginfod: %s is not asked, since ima:enforcing wants signatures checked, and hostprof cannot; fetch its files with debuginfod-find",
			server->shown);
	else
		log_info("debuginfod: asking %s for debug files, by build id", server->shown);
}

int debuginfod_fetch(const struct debuginfod_settings *settings, const char *build_id,
		     const atomic_bool *cancel, struct error *err)
{
	AUTO(free) char *path = debuginfod_cache_path(settings->cache, build_id);
	bool has_asked_all = true;

	debuginfod_prune_unused(settings->cache);
	if (debuginfod_cache_is_known_miss(settings->cache, build_id))
		return -ENODATA;
	/* The binary has found no use for it, and would find none for a second copy. */
	if (has_build_id(path, build_id))
		return 0;

	int result = debuginfod_cache_prepare(settings->cache, build_id, err);
	if (result < 0)
		return result;

	result = -ENODATA;
	vector_for_each(server, &settings->servers) {
		announce(server);
		has_asked_all &= !server->needs_signature;
		if (server->needs_signature)
			continue;

		int rc = fetch_from(settings, server->url, build_id, cancel, err);
		if (rc == 0)
			debuginfod_prune_own(settings->cache, build_id, MAX_OWN_BYTES);
		if (rc == 0 || rc == -ECANCELED)
			return rc;
		if (rc != -ENODATA)
			result = rc;
	}
	/* gdb would believe it too. */
	if (result == -ENODATA && has_asked_all)
		remember_miss(settings->cache, build_id);
	return result;
}
