/*
 * A server's answer to a push or a download. The first byte gives the size of the pieces that it
 * comes in. This file takes the place of net/connection.c.
 */
#include "../fuzz.h"
#include "agent/push/protocol.h"
#include "net/http_answer.h"

#define ROOM_BYTES 256

struct connection {
	struct cursor rest;
	size_t piece_bytes;
};

ssize_t connection_read(struct connection *connection, size_t max, const char **bytes,
			struct error *err)
{
	size_t len = MIN(MIN(max, connection->piece_bytes), connection->rest.left);

	*bytes = (const char *)cursor_take(&connection->rest, len).pos;
	return (ssize_t)len;
}

static int keep(void *body, const void *bytes, size_t len)
{
	bytes_append(body, bytes, len);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct connection connection = { .rest = cursor_over(data, size) };
	AUTO(bytes_done) struct bytes body = { 0 };
	struct http_head head = { 0 };
	struct error err;

	connection.piece_bytes = 1 + (size_t)cursor_u8(&connection.rest);
	if (http_answer_read_head(&connection, &head, &err) < 0)
		return 0;
	FUZZ_CHECK(head.status >= 200 && head.status <= 599);
	FUZZ_CHECK(head.retry_after_ns <= 3600 * NS_PER_S);
	fuzz_touch_string(head.location);

	int rc = http_answer_read_body(&connection, &head,
				       (struct http_sink){ keep, &body, ROOM_BYTES }, &err);

	FUZZ_CHECK(body.count <= ROOM_BYTES);
	if (rc == 0 && head.status == 200 && !head.is_chunked && head.length != HTTP_UNKNOWN_LENGTH)
		FUZZ_CHECK(body.count == head.length);
	otlp_dialect.is_refusal(cursor_over(body.items, body.count));
	return 0;
}
