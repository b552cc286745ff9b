/* Parca's WriteRaw, as JSON through its HTTP gateway: one series of labels, with one gzipped pprof.
 */
#include <jansson.h>

#include "agent/push/series.h"
#include "base/base64.h"

static size_t encode(const struct profile *part, const struct push_service *service,
		     struct bytes *body)
{
	AUTO(push_series_done) struct push_series series = push_series_of(part, service);
	AUTO(free) char *profile = base64_encode(series.pprof.items, series.pprof.count);
	json_t *labels = json_array();

	vector_for_each(label, &series.labels)
		json_array_append_new(
			labels, json_pack("{ssss}", "name", label->name, "value", label->value));

	/* "normalized" says that addresses are the file's own. */
	json_t *request = json_pack("{sbs[{s{so}s[{ss}]}]}", "normalized", true, "series", "labels",
				    "labels", labels, "samples", "raw_profile", profile);
	AUTO(fclose) FILE *out = memory_stream_open(body);

	json_dumpf(request, out, JSON_COMPACT);
	json_decref(request);
	return series.plain_bytes;
}

const struct push_dialect parca_dialect = {
	.name = "parca",
	.path = "/api/profiles/writeraw",
	.content_type = "application/json",
	.headers = (const char *const[]){ NULL },
	.retries_every_5xx = true,
	.encode = encode,
};
