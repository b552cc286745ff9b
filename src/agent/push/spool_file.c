#include "agent/push/spool_file.h"

#include <errno.h>
#include <zlib.h>

#define MAGIC "HPSPOOL\n"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)
#define VERSION 1

static void put_u32(struct bytes *out, uint32_t value)
{
	bytes_append(out, &value, sizeof(value));
}

void spool_file_encode(struct spooled_part part, struct bytes *out)
{
	bytes_append(out, MAGIC, MAGIC_BYTES);
	put_u32(out, VERSION);
	put_u32(out, (uint32_t)part.body.left);
	bytes_append(out, &part.made_unix_ns, sizeof(part.made_unix_ns));
	bytes_append(out, part.body.pos, part.body.left);
	put_u32(out, (uint32_t)crc32_z(0, out->items, out->count));
}

int spool_file_decode(struct cursor file, struct spooled_part *out)
{
	struct cursor rest = file, magic = cursor_take(&rest, MAGIC_BYTES);
	uint32_t version = cursor_u32(&rest);

	if (rest.failed || !magic.pos || memcmp(magic.pos, MAGIC, MAGIC_BYTES) != 0)
		return -EBADMSG;
	if (version > VERSION)
		return -ENOTSUP;

	uint32_t body_len = cursor_u32(&rest);

	out->made_unix_ns = cursor_u64(&rest);
	out->body = cursor_take(&rest, body_len);

	uint32_t sum = cursor_u32(&rest);

	if (rest.failed || rest.left || sum != crc32_z(0, file.pos, file.left - sizeof(sum)))
		return -EBADMSG;
	return 0;
}
