/* A .cpuprofile. What is accepted has samples, and times for all of them or for none. */
#include "format/cpuprofile/read.h"

#include "../fuzz.h"
#include "format/input_foreign.h"
#include "profile/counts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = profile_new(GIB);
	uint64_t timed = 0;

	input_refuse_text((const char *)data, size, NULL);
	if (cpuprofile_read((const char *)data, size, profile, NULL) < 0)
		return 0;
	FUZZ_CHECK(counts_total(profile) && counts_total(profile) <= COUNTS_MAX_TOTAL);
	vector_for_each(moment, profile_timeline(profile)) {
		FUZZ_CHECK(moment->stack_id < profile_stack_count(profile));
		timed += moment_within(*moment, profile_range(profile)).value;
	}
	FUZZ_CHECK(!profile_has_times(profile) || timed == counts_total(profile));
	return 0;
}
