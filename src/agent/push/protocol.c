#include "agent/push/protocol.h"

#include "format/gzip.h"

void push_compress(const struct bytes *plain, struct bytes *out)
{
	FILE *stream = memory_stream_open(out), *compressed = gzip_open_writer(stream);

	fwrite(plain->items, 1, plain->count, compressed);
	fclose(compressed);
	fclose(stream);
}
