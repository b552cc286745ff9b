/*
 * made_up_store FOLDER HOURS: fills the folder as the default agent would on a made-up host, from
 * 2026-01-01T00:00Z. For the hour from 12:00, its 64 CPUs are busy. All other minutes have one
 * sample, which saves the disk.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "format/format.h"
#include "profile/identity.h"
#include "store/file_name.h"

#define FIRST_UNIX_S UINT64_C(1767225600)
#define BUSY_HOUR 12
#define RATE_HZ 19
#define CPUS 64
#define APPS 20
#define PROCESSES_PER_APP 4
#define THREADS_PER_PROCESS 8
#define STACKS_PER_APP 5000
#define FUNCTIONS_PER_APP 2000
#define DEPTH 25
#define CALLEES 3 /* of each function, past the frames that all stacks share */

static uint64_t mixed(uint64_t number)
{
	number = (number ^ number >> 31) * 0x9e3779b97f4a7c15ULL;
	return (number ^ number >> 29) * 0xd6e8feb86659fd93ULL >> 16;
}

/* By Zipf's law: the second comes half as often as the first. */
static uint32_t draw(uint32_t count)
{
	return (uint32_t)pow(count + 1, drand48()) - 1;
}

static uint32_t frame_of(struct profile *profile, uint32_t app, uint32_t mapping_id, uint64_t path)
{
	uint64_t function = mixed(path) % FUNCTIONS_PER_APP;
	char name[48];

	snprintf(name, sizeof(name), "service%u::Handler%u::step", app, (unsigned int)function);
	return profile_intern_frame(
		profile, (struct frame){ name, FRAME_NATIVE, .mapping_id = mapping_id,
					 .address = 0x400000 + 256 * function + path % CALLEES });
}

static void add_sample(struct profile *profile, uint64_t time_us)
{
	uint32_t app = draw(APPS),
		 pid = 100 * (1 + app * PROCESSES_PER_APP + draw(PROCESSES_PER_APP));
	uint32_t frames[1 + DEPTH], turns = draw(STACKS_PER_APP);
	char name[16], unit[32], cgroup[48];
	uint64_t path = 1 + app;

	snprintf(name, sizeof(name), "service%u", app);
	snprintf(unit, sizeof(unit), "%s.service", name);
	snprintf(cgroup, sizeof(cgroup), "/system.slice/%s", unit);

	uint32_t mapping_id = profile_intern_mapping(
		profile, (struct profile_mapping){ name, "", 0x400000, 0x800000, 0 });
	frames[0] = profile_intern_frame(profile, (struct frame){ name, .kind = FRAME_ROOT });
	for (size_t i = 1; i <= DEPTH; i++) {
		bool branches = i > DEPTH / 3 && i % 2;

		path = mixed(path) + (branches ? turns % CALLEES : 0);
		turns /= branches ? CALLEES : 1;
		frames[i] = frame_of(profile, app, mapping_id, path);
	}

	const struct identity identity = { name, name, name, unit, cgroup, .pid = pid };
	const struct stack stack = { frame_path_over(frames), 1 + DEPTH,
				     identity_intern(profile, &identity), .count = 1 };
	profile_add_moment(profile, (struct moment){ time_us, .value = 1,
						     .stack_id = profile_add_stack(profile, stack),
						     .tid = pid + draw(THREADS_PER_PROCESS) });
}

static bool write_minute(const char *folder, uint64_t minute, const struct format *pprof)
{
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	uint64_t start_ns = (FIRST_UNIX_S + 60 * minute) * NS_PER_S;
	uint64_t count = minute / 60 == BUSY_HOUR ? 60 * RATE_HZ * CPUS : 1;

	profile_set_info(profile, &(struct profile_info){
					  .host = "made-up",
					  .start_unix_ns = start_ns,
					  .duration_ns = 60 * NS_PER_S,
					  .frequency_hz = RATE_HZ,
					  .weighed = { .type = "cpu", .unit = "nanoseconds" },
					  .period = NS_PER_S / RATE_HZ });
	for (uint64_t i = 0; i < count; i++)
		add_sample(profile, start_ns / NS_PER_US + (uint64_t)(((double)i + drand48()) *
								      60e6 / (double)count));

	AUTO(free) char *name = file_name_make(start_ns, pprof);
	AUTO(free) char *path = xasprintf("%s/%s", folder, name);
	FILE *out = fopen(path, "we");

	if (out)
		pprof->write(profile, out);
	if (out && fclose(out) == 0)
		return true;
	perror(path);
	return false;
}

int main(int argc, char **argv)
{
	const struct format *pprof;
	struct error err;

	if (argc != 3 || format_by_name("pprof", &pprof, &err) < 0)
		return 2;
	for (uint64_t minute = 0; minute < 60 * strtoull(argv[2], NULL, 10); minute++) {
		if (!write_minute(argv[1], minute, pprof))
			return 1;
	}
	return 0;
}
