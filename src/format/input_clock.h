/* perf and Node give times by a clock that starts at boot, and do not say when that was. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* Sets the profile's range, which holds all its moments. No date is made up: boot is in 1970. */
static inline void input_clock_place(struct profile *profile, struct time_range range)
{
	struct profile_info info = *profile_info(profile);

	info.start_unix_ns = MAX(range.from_us, 1) * NS_PER_US; /* 0 would be unknown */
	info.duration_ns = (range.until_us - range.from_us) * NS_PER_US;
	profile_set_info(profile, &info);
	profile_date_times(profile, range.from_us * NS_PER_US);
}
