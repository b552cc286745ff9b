/* Collapsed stacks in any encoding: what is accepted is written and read back with its total. */
#include "format/collapsed/collapsed.h"

#include "../fuzz.h"
#include "format/collapsed/count.h"
#include "format/collapsed/read.h"
#include "format/input_text.h"
#include "profile/counts.h"

static struct profile *read_in_two(const char *text, size_t len, size_t cut)
{
	struct collapsed_notes notes;
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	AUTO(collapsed_reader_free)
	struct collapsed_reader *reader = collapsed_reader_new(profile, &notes);

	if (collapsed_reader_feed(reader, text, cut, NULL) < 0 ||
	    collapsed_reader_feed(reader, text + cut, len - cut, NULL) < 0 ||
	    collapsed_reader_finish(reader, NULL) < 0)
		return NULL;
	return TAKE(profile);
}

/* In units of the last decimal that a count can have. */
static unsigned __int128 total_of(const struct profile *profile)
{
	return (unsigned __int128)counts_total(profile) *
	       counts_power_of_ten(COLLAPSED_MAX_DECIMALS - profile_info(profile)->decimals);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input_text encoding;
	AUTO(free) char *text = xmalloc(INPUT_TEXT_ROOM(size));

	input_text_detect(&encoding, data, size);

	size_t len = input_text_decode(&encoding, data, size, text);
	AUTO(profile_free) struct profile *profile = read_in_two(text, len, len / 2);
	if (!profile || !profile_stack_count(profile))
		return 0;
	FUZZ_CHECK(counts_total(profile) <= COUNTS_MAX_TOTAL);

	AUTO(free) char *written = NULL;
	FILE *out = open_memstream(&written, &len);

	collapsed_write(profile, out);
	fclose(out);

	AUTO(profile_free) struct profile *again = read_in_two(written, len, 0);
	FUZZ_CHECK(again && total_of(again) == total_of(profile));
	return 0;
}
