#include "agent/http/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/memory_budget.h"
#include "base/threads/errand.h"
#include "base/threads/thread.h"
#include "store/repeats.h"

struct answer {
	atomic_uint references;
	atomic_bool is_ready;
	int wake_fd; /* its own, since the server may be gone */
	struct server_query *query;
	struct profile *profile;
	const char *folder;

	enum http_status status;
	struct evbuffer *body;
	struct error why; /* unless the status is OK */
};

static atomic_size_t running_count;

static const char *content_type(const struct format *format)
{
	static const char *const types[][2] = {
		{ "collapsed", "text/plain; charset=utf-8" },
		{ "table", "text/plain; charset=utf-8" },
		{ "overview", "text/plain; charset=utf-8" },
		{ "csv", "text/csv; charset=utf-8" },
		{ "html", "text/html; charset=utf-8" },
		{ "svg", "image/svg+xml" },
		{ "otlp", "application/x-protobuf" },
		{ "firefox", "application/json" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (strcmp(types[i][0], format->name) == 0)
			return types[i][1];
	}
	return "application/octet-stream";
}

static ssize_t append_to_body(void *body, const char *bytes, size_t len)
{
	return memory_budget_allows(len) && evbuffer_add(body, bytes, len) == 0 ? (ssize_t)len : 0;
}

static bool encode(const struct format *format, const struct profile *profile,
		   struct evbuffer *body)
{
	AUTO(fclose)
	FILE *out =
		body ? fopencookie(body, "w", (cookie_io_functions_t){ .write = append_to_body })
		     : NULL;

	if (!out)
		return false;
	format->write(profile, out);
	return fflush(out) == 0 && !ferror(out);
}

static int ask(struct answer *answer, struct tally *result)
{
	const struct stored_query *query = &answer->query->stored;
	struct sources sources = { 0 };
	struct query_notes notes = { 0 };
	struct time_range window;
	int rc = answer->folder ? sources_add(&sources, answer->folder, &answer->why) : 0;

	/* The folder is empty until the first interval has ended. */
	rc = rc == -ENODATA ? 0 : rc;
	repeats_drop(&sources);
	sources_add_latest(&sources, TAKE(answer->profile));
	if (rc == 0)
		rc = query_window(query, &sources, &window, &answer->why);
	if (rc == 0)
		rc = query_run(query, &sources, window, result, &notes, &answer->why);
	query_notes_log(&notes);
	sources_done(&sources);
	return rc;
}

static enum http_status make_body(struct answer *answer)
{
	struct tally result = { 0 };
	int rc = ask(answer, &result);
	AUTO(profile_free) struct profile *profile = result.profile;

	if (rc == -ERANGE)
		return HTTP_STATUS_NOT_FOUND;
	if (rc < 0)
		return answer->why.class == ERROR_USAGE ? HTTP_STATUS_BAD_REQUEST
							: HTTP_STATUS_UNAVAILABLE;
	answer->body = evbuffer_new();
	if (encode(answer->query->format, profile, answer->body))
		return HTTP_STATUS_OK;
	error_set(&answer->why, -ENOMEM,
		  "out of memory; ask for a shorter time, or raise --max-memory");
	return HTTP_STATUS_UNAVAILABLE;
}

static void make(void *context)
{
	struct answer *answer = context;

	answer->status = make_body(answer);
}

/* As an errand, or looking at an incident would lower the rate at which it is recorded. */
static void *run(void *context)
{
	struct answer *answer = context;

	errand_run(make, answer);
	running_count--;
	answer->is_ready = true;
	eventfd_write(answer->wake_fd, 1);
	answer_release(answer);
	return NULL;
}

struct answer *answer_start(struct server_query *query, struct profile *profile, const char *folder,
			    int wake_fd)
{
	struct answer *answer = xmalloc(sizeof(*answer));
	pthread_t thread;

	*answer = (struct answer){ 2, .wake_fd = fcntl(wake_fd, F_DUPFD_CLOEXEC, 0), .query = query,
				   .profile = profile, .folder = folder };
	running_count++;
	if (answer->wake_fd >= 0 && thread_start(&thread, "hostprof-answer", run, answer) == 0) {
		pthread_detach(thread);
		return answer;
	}
	running_count--;
	answer->references = 1;
	answer_release(answer);
	return NULL;
}

bool answer_is_ready(const struct answer *answer)
{
	return answer->is_ready;
}

void answer_send(struct answer *answer, struct http_exchange *exchange)
{
	if (answer->status == HTTP_STATUS_OK)
		http_exchange_answer(exchange, HTTP_STATUS_OK, content_type(answer->query->format),
				     answer->body);
	else
		http_exchange_say(exchange, answer->status, "%s", answer->why.text);
}

void answer_release(struct answer *answer)
{
	answer->query->stored.is_abandoned = true;
	if (--answer->references)
		return;
	server_query_free(answer->query);
	profile_free(answer->profile);
	if (answer->body)
		evbuffer_free(answer->body);
	auto_close(&answer->wake_fd);
	free(answer);
}

size_t answer_count_running(void)
{
	return running_count;
}
