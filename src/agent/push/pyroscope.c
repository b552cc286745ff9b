/* Pyroscope's push.v1 API: one series of labels, with one gzipped pprof. */
#include "agent/push/protocol.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/utf8.h"
#include "format/pprof/pprof.h"

#define MAX_LABEL_VALUE_BYTES 2048
#define WIRE_TYPE_BYTES 2

enum {
	REQUEST_SERIES = 1
};
enum {
	SERIES_LABELS = 1,
	SERIES_SAMPLES = 2
};
enum {
	LABEL_NAME = 1,
	LABEL_VALUE = 2
};
enum {
	SAMPLE_PROFILE = 1
};

struct series {
	struct bytes message;
	struct intern names;
};

static void put_field(struct bytes *out, uint8_t number, const void *bytes, size_t len)
{
	size_t left = len;

	vector_push(out, (uint8_t)(number << 3 | WIRE_TYPE_BYTES));
	for (; left >= 0x80; left >>= 7)
		vector_push(out, (uint8_t)(left | 0x80));
	vector_push(out, (uint8_t)left);
	bytes_append(out, bytes, len);
}

/* The server refuses a name that comes twice, so the first wins. */
static void add_label(struct series *series, const char *key, const char *text)
{
	if (!text || !*text)
		return;

	AUTO(free) char *name = xstrdup(key);
	AUTO(free) char *value = xstrndup(text, MAX_LABEL_VALUE_BYTES);
	AUTO(bytes_done) struct bytes pair = { 0 };
	size_t known = intern_count(&series->names);

	for (char *dot = name; (dot = strchr(dot, '.'));)
		*dot = '_';
	if (intern_add(&series->names, name, strlen(name)) < known)
		return;
	utf8_make_printable(value, strlen(value));
	put_field(&pair, LABEL_NAME, name, strlen(name));
	put_field(&pair, LABEL_VALUE, value, strlen(value));
	put_field(&series->message, SERIES_LABELS, pair.items, pair.count);
}

static const char *profile_name(const struct profile_info *info)
{
	if (quantity_has_waits(info->counted.quantity))
		return info->counted.type;
	return !info->weighed.type || strcmp(info->weighed.type, "cpu") == 0 ? "process_cpu"
									     : info->weighed.type;
}

static void add_labels(struct series *series, const struct profile *part,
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

static size_t encode(const struct profile *part, const struct push_service *service,
		     struct bytes *body)
{
	AUTO(bytes_done) struct bytes plain = { 0 };
	AUTO(bytes_done) struct bytes compressed = { 0 };
	AUTO(bytes_done) struct bytes sample = { 0 };
	FILE *out = memory_stream_open(&plain);
	struct series series = { 0 };

	pprof_write_plain(part, out);
	fclose(out);
	push_compress(&plain, &compressed);
	put_field(&sample, SAMPLE_PROFILE, compressed.items, compressed.count);

	add_labels(&series, part, service);
	put_field(&series.message, SERIES_SAMPLES, sample.items, sample.count);
	put_field(body, REQUEST_SERIES, series.message.items, series.message.count);
	vector_done(&series.message);
	intern_done(&series.names);
	return plain.count;
}

const struct push_dialect pyroscope_dialect = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.headers = (const char *const[]){ "Connect-Protocol-Version: 1", NULL },
	.max_age_ns = 3600 * NS_PER_S,
	.retries_every_5xx = true,
	.encode = encode,
};
