/* A pprof file. What can be read can be written, and read again with the same totals. */
#include "format/pprof/fields.h"
#include "format/pprof/read.h"

#include "../fuzz.h"
#include "format/firefox/firefox.h"
#include "format/otlp/otlp.h"
#include "format/pprof/pprof.h"
#include "profile/excerpt.h"

static struct stack totals(const struct profile *profile)
{
	struct stack sum = { 0 };

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		sum.count += profile_stack(profile, id).count;
		sum.count_before += profile_stack(profile, id).count_before;
	}
	return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = profile_new(16 * MIB);
	AUTO(profile_free) struct profile *copy = profile_new(GIB);
	AUTO(free) char *bytes = NULL;
	size_t len;

	pprof_is_likely(data, size);
	if (pprof_read(data, size, size, NULL, profile, NULL) < 0)
		return 0;

	AUTO(fclose) FILE *out = open_memstream(&bytes, &len);

	pprof_write_plain(profile, out);
	fflush(out);
	FUZZ_CHECK(pprof_is_likely((uint8_t *)bytes, len));
	FUZZ_CHECK(pprof_read((uint8_t *)bytes, len, len, NULL, copy, NULL) == 0);
	FUZZ_CHECK(totals(copy).count == totals(profile).count);
	FUZZ_CHECK(totals(copy).count_before == totals(profile).count_before);
	otlp_write(profile, out);
	firefox_write(profile, out);

	static const struct selector everyone;
	uint64_t middle_us =
		profile_range(profile).from_us / 2 + profile_range(profile).until_us / 2;
	AUTO(profile_free)
	struct profile *early =
		excerpt_of(&(struct excerpt){ { 0, middle_us }, .selector = &everyone }, profile);
	AUTO(profile_free)
	struct profile *late = excerpt_of(
		&(struct excerpt){ { middle_us, UINT64_MAX }, .selector = &everyone }, profile);

	FUZZ_CHECK(!profile_has_times(profile) ||
		   totals(early).count + totals(late).count == totals(profile).count);
	return 0;
}
