/* Pyroscope's push.v1 API: one series of labels, with one gzipped pprof. */
#include <string.h>

#include "agent/push/series.h"
#include "base/clock.h"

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

static void put_field(struct bytes *out, uint8_t number, const void *bytes, size_t len)
{
	size_t left = len;

	vector_push(out, (uint8_t)(number << 3 | WIRE_TYPE_BYTES));
	for (; left >= 0x80; left >>= 7)
		vector_push(out, (uint8_t)(left | 0x80));
	vector_push(out, (uint8_t)left);
	bytes_append(out, bytes, len);
}

static size_t encode(const struct profile *part, const struct push_service *service,
		     struct bytes *body)
{
	AUTO(push_series_done) struct push_series series = push_series_of(part, service);
	AUTO(bytes_done) struct bytes message = { 0 };
	AUTO(bytes_done) struct bytes field = { 0 };

	vector_for_each(label, &series.labels) {
		put_field(&field, LABEL_NAME, label->name, strlen(label->name));
		put_field(&field, LABEL_VALUE, label->value, strlen(label->value));
		put_field(&message, SERIES_LABELS, field.items, field.count);
		field.count = 0;
	}
	put_field(&field, SAMPLE_PROFILE, series.pprof.items, series.pprof.count);
	put_field(&message, SERIES_SAMPLES, field.items, field.count);
	put_field(body, REQUEST_SERIES, message.items, message.count);
	return series.plain_bytes;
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
