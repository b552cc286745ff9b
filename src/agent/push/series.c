#include "agent/push/series.h"

#include <string.h>

#include "base/utf8.h"
#include "format/pprof/pprof.h"
#include "profile/heap.h"

#define MAX_LABEL_VALUE_BYTES 2048

/* The servers refuse a name that comes twice, so the first wins. */
static void add_label(struct push_series *series, const char *key, const char *text)
{
	AUTO(free) char *name = xstrdup(key);

	if (!text || !*text)
		return;
	for (char *dot = name; (dot = strchr(dot, '.'));)
		*dot = '_';
	vector_for_each(label, &series->labels) {
		if (strcmp(label->name, name) == 0)
			return;
	}

	char *value = xstrndup(text, MAX_LABEL_VALUE_BYTES);
	utf8_make_printable(value, strlen(value));
	vector_push(&series->labels, (struct series_label){ TAKE(name), value });
}

static const char *profile_name(const struct profile_info *info)
{
	if (quantity_has_waits(info->counted.quantity))
		return info->counted.type;
	if (heap_is_counted(info))
		return "memory"; /* as the stores call Go's */
	return !info->weighed.type || strcmp(info->weighed.type, "cpu") == 0 ? "process_cpu"
									     : info->weighed.type;
}

static void add_labels(struct push_series *series, const struct profile *part,
		       const struct push_service *service)
{
	const struct profile *profile = service->profile;

	add_label(series, "__name__", profile_name(profile_info(part)));
	add_label(series, "service_name", service->name);
	for (size_t i = 0; i < service->user_label_count; i++)
		add_label(series, service->user_labels[i].key, service->user_labels[i].text);
	add_label(series, "hostname", profile_info(profile)->host);
	add_label(series, "namespace",
		  profile_label_text(profile, service->labels_id, LABEL_NAMESPACE));
	add_label(series, "pod", profile_label_text(profile, service->labels_id, LABEL_POD));
	add_label(series, "container", push_container_name(profile, service->labels_id));
}

struct push_series push_series_of(const struct profile *part, const struct push_service *service)
{
	AUTO(bytes_done) struct bytes plain = { 0 };
	FILE *out = memory_stream_open(&plain);
	struct push_series series = { 0 };

	pprof_write_plain(part, out);
	fclose(out);
	push_compress(&plain, &series.pprof);
	series.plain_bytes = plain.count;
	add_labels(&series, part, service);
	return series;
}

void auto_push_series_done(struct push_series *series)
{
	vector_for_each(label, &series->labels) {
		free(label->name);
		free(label->value);
	}
	vector_done(&series->labels);
	vector_done(&series->pprof);
}
