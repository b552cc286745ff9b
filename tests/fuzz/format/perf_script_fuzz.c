/* The output of perf script: it reads the same however it is cut, and its times add up. */
#include "format/perf_script/read.h"

#include "../fuzz.h"
#include "format/input_foreign.h"
#include "profile/counts.h"

static struct profile *read_in_two(const char *text, size_t len, size_t cut, const char *index)
{
	struct perf_script_notes notes;
	AUTO(profile_free) struct profile *profile = profile_new(GIB);
	AUTO(perf_script_reader_free)
	struct perf_script_reader *reader = perf_script_reader_new(profile, index, &notes);

	if (perf_script_reader_feed(reader, text, cut, NULL) < 0 ||
	    perf_script_reader_feed(reader, text + cut, len - cut, NULL) < 0 ||
	    perf_script_reader_finish(reader, NULL) < 0)
		return NULL;
	return TAKE(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const indexes[] = { NULL, "samples", "cycles" };
	const char *text = (const char *)data, *index = indexes[size % ARRAY_SIZE(indexes)];

	input_refuse_bytes(data, size, NULL);
	input_refuse_text(text, size, NULL);
	perf_script_is_likely(text, size);

	AUTO(profile_free) struct profile *whole = read_in_two(text, size, 0, index);
	AUTO(profile_free) struct profile *halves = read_in_two(text, size, size / 2, index);
	uint64_t timed = 0;

	FUZZ_CHECK(!whole == !halves);
	if (!whole)
		return 0;
	FUZZ_CHECK(counts_total(whole) <= COUNTS_MAX_TOTAL);
	FUZZ_CHECK(counts_total(whole) == counts_total(halves));
	FUZZ_CHECK(profile_stack_count(whole) == profile_stack_count(halves));
	vector_for_each(moment, profile_timeline(whole))
		timed += moment_within(*moment, profile_range(whole)).value;
	FUZZ_CHECK(!profile_has_times(whole) || timed == counts_total(whole));
	return 0;
}
