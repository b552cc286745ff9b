#include "format/input.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/cursor.h"
#include "format/input_text.h"
#include "format/pprof/read.h"

#define CHUNK_BYTES (256 * KIB)
#define PEEKED_BYTES 512
#define TAG_MESSAGE_1 0x0a
#define TAG_MESSAGE_2 0x12
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* The bytes of a file, gunzipped if need be, a chunk at a time. All but the last are full. */
struct source {
	int fd;
	bool is_gzip, is_in_member, is_drained;
	z_stream zlib; /* next_in and avail_in say what is left of raw, for plain files too */
	uint64_t bytes_in, bytes_out;
	size_t len; /* of chunk */
	uint8_t raw[CHUNK_BYTES], chunk[CHUNK_BYTES];
};

static const struct {
	const char *magic;
	size_t len;
	const char *refusal;
} other_formats[] = {
	{ MAGIC("PERFILE2"), "perf.data; convert it with perf script | stackcollapse-perf.pl" },
	{ MAGIC("FLR\0"), "a JFR recording; convert it to collapsed stacks with jfrconv" },
	{ MAGIC("\177ELF"), "a program, and not a profile" },
	{ MAGIC("\x1f\x8b"), "gzipped twice; pipe it through zcat" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd; pipe it through zstdcat" },
	{ MAGIC("\3757zXZ"), "compressed with xz; pipe it through xzcat" },
	{ MAGIC("BZh91AY"), "compressed with bzip2; pipe it through bzcat" },
	{ MAGIC("PK\3\4"), "a zip archive; unpack it first" },
	{ MAGIC("<?xml"), "XML or SVG; only collapsed stacks and pprof can be read" },
	{ MAGIC("<!DOCTYPE"), "a web page; only collapsed stacks and pprof can be read" },
	{ MAGIC("<!doctype"), "a web page; only collapsed stacks and pprof can be read" },
	{ MAGIC("{\""), "JSON; only collapsed stacks and pprof can be read" },
	{ MAGIC("{\n"), "JSON; only collapsed stacks and pprof can be read" },
};

static void source_free(struct source *source)
{
	if (source->is_gzip)
		inflateEnd(&source->zlib);
	free(source);
}
DEFINE_AUTO(struct source *, source_free)

static int refill(struct source *source, struct error *err)
{
	size_t len = 0;

	while (len < CHUNK_BYTES && !source->is_drained) {
		ssize_t got = read(source->fd, source->raw + len, CHUNK_BYTES - len);

		if (got < 0 && errno != EINTR)
			return error_sys(err, -errno, "cannot read it");
		source->is_drained = got == 0;
		len += (size_t)MAX(got, 0);
	}
	source->zlib.next_in = source->raw;
	source->zlib.avail_in = (uInt)len;
	source->bytes_in += len;
	return 0;
}

static int check_growth(const struct source *source, struct error *err)
{
	uint64_t used = source->bytes_in - source->zlib.avail_in;

	if (source->bytes_out > INPUT_MAX_GUNZIPPED_BYTES)
		return error_set(
			err, -EFBIG,
			"it decompresses to more than the limit of %zu GiB; if you trust it, pipe it through zcat",
			INPUT_MAX_GUNZIPPED_BYTES / GIB);
	if (source->bytes_out > MAX(INPUT_FREE_GUNZIPPED_BYTES, used * INPUT_MAX_GZIP_RATIO))
		return error_set(
			err, -EFBIG,
			"it decompresses to more than the limit of %d times its size; if you trust it, pipe it through zcat",
			INPUT_MAX_GZIP_RATIO);
	return 0;
}

/* gzread() would pass over damage after the first member in silence. */
static int gunzip_chunk(struct source *source, struct error *err)
{
	z_stream *zlib = &source->zlib;

	zlib->next_out = source->chunk;
	zlib->avail_out = CHUNK_BYTES;
	while (zlib->avail_out) {
		int rc = zlib->avail_in ? 0 : refill(source, err);

		if (rc < 0)
			return rc;
		if (!zlib->avail_in && !source->is_in_member)
			break;
		rc = inflate(zlib, Z_NO_FLUSH);
		if (rc == Z_BUF_ERROR)
			return error_set(err, -EINVAL, "the gzip data is cut short");
		if (rc != Z_OK && rc != Z_STREAM_END)
			return error_set(err, -EINVAL, "the gzip data is damaged: %s",
					 zlib->msg ? zlib->msg : zError(rc));
		source->is_in_member = rc == Z_OK;
		if (rc == Z_STREAM_END)
			inflateReset(zlib);
	}
	source->len = CHUNK_BYTES - zlib->avail_out;
	source->bytes_out += source->len;
	return check_growth(source, err);
}

/* At the end, len is 0. */
static int next_chunk(struct source *source, struct error *err)
{
	if (source->is_gzip)
		return gunzip_chunk(source, err);

	int rc = source->zlib.avail_in ? 0 : refill(source, err);

	source->len = source->zlib.avail_in;
	source->zlib.avail_in = 0;
	memcpy(source->chunk, source->raw, source->len);
	return rc;
}

static int first_chunk(struct source *source, struct error *err)
{
	int rc = refill(source, err);

	if (rc < 0)
		return rc;
	if (source->zlib.avail_in >= 2 && memcmp(source->raw, "\x1f\x8b", 2) == 0) {
		if (inflateInit2(&source->zlib, 16 + MAX_WBITS) != Z_OK)
			return error_sys(err, -ENOMEM, "cannot decompress it");
		source->is_gzip = true;
	}
	return next_chunk(source, err);
}

static int read_pprof(struct source *source, struct profile *profile, struct error *err)
{
	AUTO(free) uint8_t *bytes = NULL;
	size_t len = 0, capacity = 0;

	while (source->len) {
		if (len + source->len > INPUT_MAX_PPROF_BYTES)
			return error_set(err, -EFBIG,
					 "it is larger than the limit of %zu MiB for pprof",
					 INPUT_MAX_PPROF_BYTES / MIB);
		bytes = vector_grow(bytes, &capacity, len + source->len, 1);
		memcpy(bytes + len, source->chunk, source->len);
		len += source->len;

		int rc = next_chunk(source, err);
		if (rc < 0)
			return rc;
	}
	return pprof_read(bytes, len, source->bytes_in, profile, err);
}

static int read_collapsed(struct source *source, struct profile *profile,
			  struct collapsed_notes *notes, struct error *err)
{
	AUTO(collapsed_reader_free)
	struct collapsed_reader *reader = collapsed_reader_new(profile, notes);
	AUTO(free) char *decoded = xmalloc(INPUT_TEXT_ROOM(CHUNK_BYTES));
	struct input_text text;

	if (!input_text_detect(&text, source->chunk, source->len))
		return error_set(
			err, -EINVAL,
			"binary data that is no pprof; collapsed stacks must be UTF-8, or UTF-16 with a byte order mark");
	while (source->len) {
		size_t len = input_text_decode(&text, source->chunk, source->len, decoded);
		int rc = collapsed_reader_feed(reader, decoded, len, err);

		if (rc == 0)
			rc = next_chunk(source, err);
		if (rc < 0)
			return rc;
	}
	return collapsed_reader_finish(reader, err);
}

/* Its first message holds messages, a resource and a scope, where that of pprof holds numbers. */
static bool is_otlp(const struct source *source)
{
	struct cursor cur = cursor_over(source->chunk, source->len);

	if (cursor_uleb(&cur) != TAG_MESSAGE_1 || !cursor_uleb(&cur) ||
	    cursor_uleb(&cur) != TAG_MESSAGE_1)
		return false;
	cursor_skip(&cur, cursor_uleb(&cur));
	return cursor_uleb(&cur) == TAG_MESSAGE_2;
}

int input_read(int fd, struct profile *profile, struct collapsed_notes *notes, struct error *err)
{
	AUTO(source_free) struct source *source = xzalloc(sizeof(*source));

	*notes = (struct collapsed_notes){ 0 };
	source->fd = fd;

	int rc = first_chunk(source, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < ARRAY_SIZE(other_formats); i++) {
		if (source->len >= other_formats[i].len &&
		    memcmp(source->chunk, other_formats[i].magic, other_formats[i].len) == 0)
			return error_set(err, -EINVAL, "this is %s", other_formats[i].refusal);
	}
	if (is_otlp(source))
		return error_set(err, -EINVAL,
				 "this is OTLP; only collapsed stacks and pprof can be read");
	if (pprof_is_likely(source->chunk, source->len))
		return read_pprof(source, profile, err);
	return read_collapsed(source, profile, notes, err);
}

struct time_range input_peek_range(const char *path)
{
	uint8_t bytes[PEEKED_BYTES];
	gzFile file = gzopen(path, "re");
	int len = file ? gzread(file, bytes, sizeof(bytes)) : 0;

	if (file)
		gzclose(file);
	return len > 0 && pprof_is_likely(bytes, (size_t)len) ? pprof_peek_range(bytes, (size_t)len)
							      : (struct time_range){ 0 };
}
