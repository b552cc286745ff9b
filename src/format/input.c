#include "format/input.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/memory_stream.h"
#include "base/utf8.h"
#include "format/cpuprofile/read.h"
#include "format/input_foreign.h"
#include "format/input_text.h"
#include "format/pprof/fields.h"
#include "format/pprof/read.h"

#define CHUNK_BYTES (256 * KIB)
#define PEEKED_BYTES 512

/* The bytes of a file, gunzipped if need be, a chunk at a time. All but the last are full. */
struct source {
	int fd;
	bool is_gzip, is_in_member, is_drained;
	z_stream zlib; /* next_in and avail_in say what is left of raw, for plain files too */
	uint64_t bytes_in, bytes_out;
	size_t len; /* of chunk */
	uint8_t raw[CHUNK_BYTES], chunk[CHUNK_BYTES];
};

/* The same chunks, as UTF-8. */
struct text_source {
	struct source *source;
	struct input_text encoding;
	const char *text; /* in decoded */
	size_t len;
	char decoded[INPUT_TEXT_ROOM(CHUNK_BYTES)];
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

static int read_pprof(struct source *source, const char *sample_index, struct profile *profile,
		      struct error *err)
{
	AUTO(bytes_done) struct bytes bytes = { 0 };

	while (source->len) {
		if (bytes.count + source->len > INPUT_MAX_PPROF_BYTES)
			return error_set(err, -EFBIG,
					 "it is larger than the limit of %zu MiB for pprof",
					 INPUT_MAX_PPROF_BYTES / MIB);
		bytes_append(&bytes, source->chunk, source->len);

		int rc = next_chunk(source, err);
		if (rc < 0)
			return rc;
	}
	return pprof_read(bytes.items, bytes.count, source->bytes_in, sample_index, profile, err);
}

static void decode_chunk(struct text_source *from)
{
	from->text = from->decoded;
	from->len = input_text_decode(&from->encoding, from->source->chunk, from->source->len,
				      from->decoded);
}

static int next_text(struct text_source *from, struct error *err)
{
	int rc = next_chunk(from->source, err);

	if (rc == 0)
		decode_chunk(from);
	return rc;
}

static int read_collapsed(struct text_source *from, struct profile *profile,
			  struct collapsed_notes *notes, struct error *err)
{
	AUTO(collapsed_reader_free)
	struct collapsed_reader *reader = collapsed_reader_new(profile, notes);
	int rc = 0;

	while (rc == 0 && from->source->len)
		rc = collapsed_reader_feed(reader, from->text, from->len, err)
			     ?: next_text(from, err);
	return rc ?: collapsed_reader_finish(reader, err);
}

static int read_perf_script(struct text_source *from, const char *sample_index,
			    struct profile *profile, struct perf_script_notes *notes,
			    struct error *err)
{
	AUTO(perf_script_reader_free)
	struct perf_script_reader *reader = perf_script_reader_new(profile, sample_index, notes);
	int rc = 0;

	while (rc == 0 && from->source->len)
		rc = perf_script_reader_feed(reader, from->text, from->len, err)
			     ?: next_text(from, err);
	return rc ?: perf_script_reader_finish(reader, err);
}

static int read_cpuprofile(struct text_source *from, struct profile *profile, struct error *err)
{
	AUTO(bytes_done) struct bytes text = { 0 };

	while (from->source->len) {
		if (text.count + from->len > CPUPROFILE_MAX_BYTES)
			return error_set(err, -EFBIG,
					 "it is larger than the limit of %zu MiB for JSON",
					 CPUPROFILE_MAX_BYTES / MIB);
		bytes_append(&text, from->text, from->len);

		int rc = next_text(from, err);
		if (rc < 0)
			return rc;
	}
	return cpuprofile_read((const char *)text.items, text.count, profile, err);
}

/* For the formats that have one value. */
static int check_sample_index(const char *sample_index, const struct profile *profile,
			      struct error *err)
{
	const char *type = profile_info(profile)->counted.type ?: column_of(QUANTITY_SAMPLES).type;

	if (!sample_index || strcmp(sample_index, type) == 0)
		return 0;
	return error_usage(err, -EINVAL, "it has no sample type '%s'; --sample-index takes only %s",
			   sample_index, type);
}

static int read_text(struct source *source, const char *sample_index, struct profile *profile,
		     struct input_notes *notes, struct error *err)
{
	AUTO(free) struct text_source *from = xmalloc(sizeof(*from));

	from->source = source;
	if (!input_text_detect(&from->encoding, source->chunk, source->len))
		return error_set(
			err, -EINVAL,
			"binary data that is no pprof; text must be UTF-8, or UTF-16 with a byte order mark");
	decode_chunk(from);
	if (from->len >= strlen(UTF8_BOM) && memcmp(from->text, UTF8_BOM, strlen(UTF8_BOM)) == 0) {
		from->text += strlen(UTF8_BOM);
		from->len -= strlen(UTF8_BOM);
	}

	int rc = input_refuse_text(from->text, from->len, err);
	if (rc < 0)
		return rc;
	if (input_is_json(from->text, from->len))
		rc = read_cpuprofile(from, profile, err);
	else if (perf_script_is_likely(from->text, from->len))
		return read_perf_script(from, sample_index, profile, &notes->perf_script, err);
	else
		rc = read_collapsed(from, profile, &notes->collapsed, err);
	return rc ?: check_sample_index(sample_index, profile, err);
}

int input_read(int fd, const char *sample_index, struct profile *profile, struct input_notes *notes,
	       struct error *err)
{
	AUTO(source_free) struct source *source = xzalloc(sizeof(*source));

	*notes = (struct input_notes){ 0 };
	source->fd = fd;

	int rc = first_chunk(source, err) ?: input_refuse_bytes(source->chunk, source->len, err);
	if (rc < 0)
		return rc;
	if (pprof_is_likely(source->chunk, source->len))
		return read_pprof(source, sample_index, profile, err);
	return read_text(source, sample_index, profile, notes, err);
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
