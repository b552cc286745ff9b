#include "cli/recording.h"

#include <errno.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "cli/signals.h"

int recording_watch_targets(struct recording *recording, struct error *err)
{
	const struct task_list *pids = &recording->settings.pids, *tids = &recording->settings.tids;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < pids->count; i++)
		rc = task_watch_add_process(&recording->processes, pids->items[i], err);
	for (size_t i = 0; rc == 0 && i < tids->count; i++)
		rc = task_watch_add_thread(&recording->threads, tids->items[i], err);
	return rc;
}

int recording_prepare(struct recording *recording, struct error *err)
{
	/* Other processes' stack bytes will be in our memory: keep them out of core files. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_sys(err, -errno, "turn off core dumps");
	recording->stop_fd = signals_watch_stop(err);
	if (recording->stop_fd < 0)
		return recording->stop_fd;
	recording->options = sampling_settings_resolve(&recording->settings);
	return 0;
}

void recording_cater_for(struct recording *recording, const struct format *format)
{
	enum capture_mode mode = recording->options.capture.mode;

	recording->options.labels |= format->shows_labels;
	recording->options.detail.addresses |= format->shows_addresses;
	recording->options.capture.wants_times |=
		(format->shows_times && mode != MODE_HEAP) ||
		(format->counts_waits && capture_mode_has_waits(mode));
	if (format->is_buffered)
		profile_expect_buffered_writer();
}

uint64_t recording_end_ns(const struct recording *recording)
{
	return recording->duration_ns ? clock_now_ns() + recording->duration_ns : UINT64_MAX;
}

bool recording_targets_have_ended(struct recording *recording)
{
	return task_watch_all_ended(&recording->processes) ||
	       task_watch_all_ended(&recording->threads);
}

void recording_done(struct recording *recording)
{
	if (recording->recorder)
		recorder_free(recording->recorder);
	auto_close(&recording->stop_fd);
	task_watch_done(&recording->threads);
	task_watch_done(&recording->processes);
	sampling_settings_done(&recording->settings);
}
