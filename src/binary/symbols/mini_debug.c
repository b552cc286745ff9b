#include "binary/symbols/mini_debug.h"

#include <errno.h>
#include <lzma.h>

#define MAX_UNPACKED_BYTES (64 * MIB)
/* xz -9 asks for 65 MiB, of which it touches no more than it unpacks. */
#define MAX_DECODER_BYTES (80 * MIB)

static int run_decoder(struct foreign_file *file, lzma_stream *stream, uint8_t **unpacked)
{
	lzma_ret status = lzma_stream_decoder(stream, MAX_DECODER_BYTES, 0);
	size_t capacity = 0;

	while (status == LZMA_OK) {
		if (!stream->avail_out) {
			if (capacity == MAX_UNPACKED_BYTES)
				return -EFBIG;
			capacity = MIN(capacity * 2 + 64 * KIB, MAX_UNPACKED_BYTES);
			/* The decoder's dictionary fills too, and then the result is copied. */
			if (!foreign_file_may_derive(2 * capacity))
				return -EIO;
			*unpacked = xreallocarray(*unpacked, capacity, 1);
			stream->next_out = *unpacked + stream->total_out;
			stream->avail_out = capacity - stream->total_out;
		}
		status = lzma_code(stream, LZMA_FINISH);
	}
	if (status == LZMA_MEMLIMIT_ERROR)
		return -EFBIG;
	return status == LZMA_STREAM_END && stream->total_out ? 0 : -EINVAL;
}

int mini_debug_unpack(const struct elf_image *elf, struct elf_image *mini)
{
	const GElf_Shdr *section = elf_image_section(elf, ".gnu_debugdata");

	if (!section)
		return -ENOENT;
	if (section->sh_size > MAX_UNPACKED_BYTES)
		return -EFBIG;

	struct cursor packed = foreign_file_read(elf->file, section->sh_offset, section->sh_size);
	lzma_stream stream = { .next_in = packed.pos, .avail_in = packed.left };
	AUTO(free) uint8_t *unpacked = NULL;
	int rc = run_decoder(elf->file, &stream, &unpacked);
	size_t size = stream.total_out;

	lzma_end(&stream);
	foreign_file_discard(elf->file, section->sh_offset, section->sh_size);
	if (rc < 0)
		return rc;

	AUTO(foreign_file_release)
	struct foreign_file *file = foreign_file_from_memory(unpacked, size);
	rc = elf_image_init(mini, file);
	if (rc < 0)
		elf_image_done(mini);
	return rc;
}
