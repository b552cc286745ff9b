#include "agent/http/query.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "pipeline/container_filter.h"
#include "profile/copy.h"

#define DEFAULT_SECONDS 30 /* as in Go's net/http/pprof */
#define MIN_SECONDS 0.1
#define MAX_SECONDS 600

static int parse_seconds(const char *text, uint64_t *out_ns, struct error *err)
{
	char *end = NULL;
	double seconds = text ? strtod(text, &end) : DEFAULT_SECONDS;

	if ((end && *end) || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
		return error_usage(err, -EINVAL, "seconds must be a number from %g to %d",
				   MIN_SECONDS, MAX_SECONDS);
	*out_ns = (uint64_t)(seconds * (double)NS_PER_S);
	return 0;
}

int server_query_parse(const struct http_exchange *exchange, const char *default_format,
		       struct server_query *out, struct error *err)
{
	/* A misspelt filter must not pass for the whole host. */
	static const char *const known[] = { "seconds", "format", "pod", NULL };
	const char *unknown = http_exchange_other_parameter(exchange, known);
	const char *format = http_exchange_parameter(exchange, "format");

	if (unknown)
		return error_usage(err, -EINVAL,
				   "'%s' is no parameter; there are seconds, format and pod",
				   unknown);
	out->pod = http_exchange_parameter(exchange, "pod");

	int rc = out->pod ? container_filter_check_pod(out->pod, err) : 0;
	if (rc == 0)
		rc = format_by_name(format ? format : default_format, &out->format, err);
	if (rc < 0)
		return rc;
	return parse_seconds(http_exchange_parameter(exchange, "seconds"), &out->duration_ns, err);
}

static bool is_of_pod(const struct profile *profile, uint32_t labels_id, const char *pattern)
{
	const char *pod = profile_label_text(profile, labels_id, LABEL_POD);
	const char *namespace = profile_label_text(profile, labels_id, LABEL_NAMESPACE);

	return pod && container_filter_pod_matches(pattern, namespace ? namespace : "", pod);
}

static struct profile *copy_of_pods(const struct profile *profile, const char *pattern)
{
	struct profile *copy = copy_empty(profile);
	struct copier copier;

	copier_init(&copier, copy, profile);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		if (stack.labels_id != PROFILE_NONE && is_of_pod(profile, stack.labels_id, pattern))
			copier_add(&copier, stack);
	}
	copier_done(&copier);
	return copy;
}

static const char *content_type(const struct format *format)
{
	static const char *const types[][2] = {
		{ "collapsed", "text/plain; charset=utf-8" },
		{ "table", "text/plain; charset=utf-8" },
		{ "html", "text/html; charset=utf-8" },
		{ "svg", "image/svg+xml" },
		{ "otlp", "application/x-protobuf" },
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
	FILE *out = fopencookie(body, "w", (cookie_io_functions_t){ .write = append_to_body });

	if (!out)
		return false;
	format->write(profile, out);
	return fflush(out) == 0 && !ferror(out);
}

void server_query_answer(const struct server_query *query, const struct profile *profile,
			 struct http_exchange *exchange)
{
	AUTO(profile_free)
	struct profile *chosen = query->pod ? copy_of_pods(profile, query->pod) : NULL;
	AUTO(evbuffer_free) struct evbuffer *body = evbuffer_new();

	if (body && encode(query->format, chosen ? chosen : profile, body))
		http_exchange_answer(exchange, HTTP_STATUS_OK, content_type(query->format), body);
	else
		http_exchange_say(exchange, HTTP_STATUS_UNAVAILABLE,
				  "out of memory; ask for fewer seconds, or raise --max-memory");
}
