#include "agent/push/protocol.h"

#include <string.h>

#include "format/gzip.h"

const struct push_dialect *push_dialect_named(const char *name, size_t len)
{
	static const struct push_dialect *const dialects[] = { &pyroscope_dialect, &parca_dialect,
							       &otlp_dialect };

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		if (strncmp(dialects[i]->name, name, len) == 0 && !dialects[i]->name[len])
			return dialects[i];
	}
	return NULL;
}

void push_compress(const struct bytes *plain, struct bytes *out)
{
	FILE *stream = memory_stream_open(out), *compressed = gzip_open_writer(stream);

	fwrite(plain->items, 1, plain->count, compressed);
	fclose(compressed);
	fclose(stream);
}
