/* OTLP/HTTP: one resource a request, gzipped. */
#include "format/otlp/otlp.h"
#include "agent/push/protocol.h"

#define TAG_PARTIAL_SUCCESS 0x0a
#define TAG_REJECTED_PROFILES 0x08

static const char *const resource_keys[] = {
	LABEL_CONTAINER_ID, LABEL_CONTAINER, LABEL_IMAGE,	  LABEL_NAMESPACE,
	LABEL_POD,	    LABEL_POD_UID,   LABEL_POD_CONTAINER,
};

static size_t encode(const struct profile *part, const struct push_service *service,
		     struct bytes *body)
{
	AUTO(bytes_done) struct bytes plain = { 0 };
	VECTOR(struct label) labels = { 0 };
	FILE *out = memory_stream_open(&plain);

	vector_push(&labels, (struct label){ .key = "service.name", .text = service->name });
	for (size_t i = 0; i < service->user_label_count; i++)
		vector_push(&labels, service->user_labels[i]);
	for (size_t i = 0; i < ARRAY_SIZE(resource_keys); i++) {
		const char *text =
			profile_label_text(service->profile, service->labels_id, resource_keys[i]);

		if (text)
			vector_push(&labels,
				    (struct label){ .key = resource_keys[i], .text = text });
	}
	otlp_write_resource(part, labels.items, labels.count, out);
	fclose(out);
	vector_done(&labels);
	push_compress(&plain, body);
	return plain.count;
}

/* Both fields come first in their messages. A request has one profile, so any count is all of it.
 */
static bool is_refusal(struct cursor answer)
{
	return cursor_uleb(&answer) == TAG_PARTIAL_SUCCESS && cursor_uleb(&answer) > 0 &&
	       cursor_uleb(&answer) == TAG_REJECTED_PROFILES && cursor_uleb(&answer) > 0;
}

const struct push_dialect otlp_dialect = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.headers = (const char *const[]){ "Content-Encoding: gzip", NULL },
	.sends_times = true,
	.encode = encode,
	.is_refusal = is_refusal,
};
