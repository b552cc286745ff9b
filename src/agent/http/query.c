#include "agent/http/query.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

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

/* A misspelt filter must not pass for the whole host. */
static int take_parameter(void *context, const char *name, const char *value, struct error *err)
{
	struct server_query *query = context;

	if (strcmp(name, "seconds") == 0 || strcmp(name, "format") == 0)
		return 0;
	vector_push(&query->values, xstrdup(value));

	int rc = query_set(&query->stored, name, query->values.items[query->values.count - 1], err);
#define X(code, term, value_name, help) ", " term
	if (rc == -ENOENT)
		return error_usage(
			err, -EINVAL,
			"'%s' is no parameter; there are seconds, format" FOR_EACH_QUERY_TERM(X),
			name);
#undef X
	return rc < 0 ? error_wrap(err, rc, "%s", name) : 0;
}

int server_query_parse(const struct http_exchange *exchange, const char *default_format,
		       struct server_query **out, struct error *err)
{
	AUTO(server_query_free) struct server_query *query = xzalloc(sizeof(*query));
	const char *format = http_exchange_parameter(exchange, "format");
	const char *seconds = http_exchange_parameter(exchange, "seconds");
	int rc = http_exchange_for_each_parameter(exchange, take_parameter, query, err);

	if (rc == 0)
		rc = format_by_name(format ? format : default_format, &query->format, err);
	if (rc == 0 && !query_has_window(&query->stored))
		rc = parse_seconds(seconds, &query->duration_ns, err);
	else if (rc == 0 && seconds)
		rc = error_usage(
			err, -EINVAL,
			"seconds looks ahead, and since and until look back; give one or the others");
	if (rc < 0)
		return rc;
	query_cater_for(&query->stored, query->format);
	*out = TAKE(query);
	return 0;
}

void server_query_free(struct server_query *query)
{
	query_done(&query->stored);
	vector_for_each(value, &query->values)
		free(*value);
	vector_done(&query->values);
	free(query);
}
