#include "capture/capture.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/own_memory.h"
#include "base/threads/thread.h"
#include "capture/bpf/programs.h"
#include "capture/heap/live_blocks.h"
#include "capture/host/capabilities.h"
#include "capture/host/unsafe_kernel.h"
#include "capture/intake.h"
#include "capture/perf/sampling.h"
#include "capture/perf/supervisor.h"
#include "capture/probes/call_counter.h"
#include "capture/waits/wait_timer.h"

static const uint64_t prompt_batch_ns[PROMPTNESS_COUNT] = {
	[PROMPT_SOON] = 120 * NS_PER_MS,
	[PROMPT_AT_ONCE] = 30 * NS_PER_MS,
};

/* From one to the next, a span of the run has a rate of its own. */
struct rate_mark {
	struct throttling throttling;
	unsigned int changes_of_measure;
};

struct capture {
	struct capture_options options;
	struct cpu_choice cpus;
	struct programs *programs;
	struct sampling *sampling;
	struct call_counter *call_counter; /* NULL unless the event is a call */
	struct wait_timer *wait_timer; /* NULL unless the mode has waits */
	struct intake intake;
	_Atomic(uint64_t) prompt_until_ns[PROMPTNESS_COUNT];
	uint64_t caught_up_ns; /* when a batch will hold what was caught up on, or UINT64_MAX */
	size_t loading_peak_bytes;

	pthread_mutex_t lock; /* keeps the supervisor from starting events that are being stopped */
	struct supervisor *supervisor;
	bool is_sampling;
	uint64_t next_check_ns;
	struct rate_mark last_slice;
};

static void avoid_unsafe_reads(struct capture_options *options)
{
	enum probe_kind probe = probe_event_kind(probe_event_in(options));
	struct utsname system;

	/* These come straight from user space, so no lock of the kernel's is held. */
	if (probe == PROBE_SYSCALL || probe == PROBE_UPROBE || options->mode == MODE_HEAP)
		return;
	options->avoids_user_reads = uname(&system) == 0 && kernel_is_unsafe_for_user_reads(
								    system.release, system.version);
	if (!options->avoids_user_reads || options->unwind != UNWIND_FULL || options->kernel_only)
		return;
	log_warning(
		"using --unwind fp, which needs frame pointers: on Linux %s, copying a stack can deadlock the host; 6.1.36, 6.3.10 and 6.4 are safe",
		system.release);
	options->unwind = UNWIND_FRAME_POINTERS;
}

static int prepare_for_waits(struct capture *capture, struct error *err)
{
	struct error lack;
	int rc = wait_timer_new(&capture->options, capture->programs, &capture->wait_timer, err);

	if (rc == 0)
		wait_timer_choose_cpus(capture->wait_timer, &capture->cpus);
	if (rc == 0 && wait_timer_check_sweeps(capture->wait_timer, &lack) < 0)
		log_warning("%s", lack.text);
	return rc;
}

int capture_new(const struct capture_options *options, struct capture **out, struct error *err)
{
	AUTO(capture_free) struct capture *capture = xzalloc(sizeof(*capture));

	pthread_mutex_init(&capture->lock, NULL);
	capture->options = *options;
	capture->caught_up_ns = UINT64_MAX;
	avoid_unsafe_reads(&capture->options);
	intake_init(&capture->intake, &capture->options);
	cpu_choice_init(&capture->cpus, &options->filter);
	cpu_choice_keep_off_isolated(&capture->cpus);

	int rc = sampling_new(&capture->options, &capture->cpus, &capture->sampling, err);
	if (rc == 0)
		rc = programs_load(&capture->options, &capture->programs, err);
	capture->loading_peak_bytes = own_memory_peak_bytes();
	if (rc == 0)
		rc = sampling_choose_event(capture->sampling, capture->programs, err);
	if (rc == 0)
		rc = intake_open(&capture->intake, capture->programs, err);
	if (rc == 0)
		rc = programs_attach_lifecycle(capture->programs, err);
	if (rc == 0 && capture_mode_has_waits(options->mode))
		rc = prepare_for_waits(capture, err);
	if (rc == 0 && probe_event_in(options))
		rc = call_counter_new(capture->programs, &capture->call_counter, err);
	if (rc < 0)
		return rc;
	if (capture->call_counter)
		call_counter_choose_cpus(capture->call_counter, &capture->cpus);
	capabilities_warn_of_common_lacks();
	capture->supervisor = supervisor_new(capture->programs, capture->sampling,
					     capture->intake.side_band, &capture->cpus);
	*out = TAKE(capture);
	return 0;
}

void capture_free(struct capture *capture)
{
	if (capture->supervisor)
		supervisor_free(capture->supervisor);
	if (capture->wait_timer)
		wait_timer_free(capture->wait_timer);
	if (capture->call_counter)
		call_counter_free(capture->call_counter);
	if (capture->sampling)
		sampling_free(capture->sampling);
	intake_done(&capture->intake);
	if (capture->programs)
		programs_free(capture->programs);
	cpu_choice_done(&capture->cpus);
	pthread_mutex_destroy(&capture->lock);
	free(capture);
}

bool capture_choose_process(struct capture *capture, pid_t pid)
{
	return programs_choose_process(capture->programs, pid);
}

int capture_choose_thread(struct capture *capture, pid_t tid, pid_t owner, struct error *err)
{
	int rc = programs_choose_thread(capture->programs, tid, owner);

	return rc < 0 ? error_sys(err, rc, "choose thread %d", tid) : 0;
}

bool capture_is_candidate(const struct capture *capture, pid_t pid)
{
	return programs_is_candidate(capture->programs, pid);
}

const struct cpu_choice *capture_cpus(const struct capture *capture)
{
	return &capture->cpus;
}

int capture_add_cpu(struct capture *capture, int cpu, struct error *err)
{
	LOCK_SCOPE(&capture->lock);
	capture->cpus.is_chosen[cpu] = true;
	if (capture->wait_timer)
		wait_timer_choose_cpus(capture->wait_timer, &capture->cpus);
	if (capture->call_counter)
		call_counter_choose_cpus(capture->call_counter, &capture->cpus);
	return sampling_reopen(capture->sampling, cpu, capture->is_sampling, err);
}

struct probe_programs capture_probe_programs(const struct capture *capture)
{
	const struct probe_maps *maps = call_counter_maps(capture->call_counter);

	return (struct probe_programs){ maps->program_fds, maps->hook->kind == HOOK_HEAP_LINKS };
}

void capture_add_events(struct capture *capture, struct event_list *events)
{
	inbox_put(&capture->intake.inbox, events);
}

void capture_set_observer(struct capture *capture, struct capture_observer observer)
{
	capture->intake.observer = observer;
}

void capture_want_sampler(struct capture *capture, unsigned int number, sampler_object *object)
{
	programs_want_sampler(capture->programs, number, object);
}

int capture_load_samplers(struct capture *capture, struct error *err)
{
	int rc = programs_load_samplers(capture->programs, err);

	/* Loading has read the BPF objects and the kernel's types, which are not needed again. */
	own_memory_shed();
	return rc;
}

int capture_start(struct capture *capture, uint64_t start_ns, struct error *err)
{
	LOCK_SCOPE(&capture->lock);
	capture->is_sampling = true;
	if (capture->wait_timer) {
		wait_timer_start(capture->wait_timer, start_ns);
		/* The drain may be asleep, and a wait that ends before the sweep has no stack. */
		capture_interrupt(capture);
	}
	return sampling_enable(capture->sampling, capture->intake.side_band, err);
}

void capture_stop(struct capture *capture)
{
	LOCK_SCOPE(&capture->lock);
	capture->is_sampling = false;
	sampling_disable(capture->sampling);
	if (capture->wait_timer)
		wait_timer_stop(capture->wait_timer);
	programs_await_runs(capture->programs);
}

static int drive_wait_timer(struct capture *capture,
			    int (*step)(struct wait_timer *, struct sweep_reader),
			    struct error *err)
{
	int rc = capture->wait_timer
			 ? step(capture->wait_timer, intake_sweep_reader(&capture->intake))
			 : 0;

	return rc < 0 ? error_sys(err, rc, "look for sleeping threads") : 0;
}

static uint64_t sweep_due_ns(const struct capture *capture)
{
	return capture->wait_timer ? wait_timer_due_ns(capture->wait_timer) : UINT64_MAX;
}

static int supervise(struct capture *capture, struct error *err)
{
	capture->next_check_ns = clock_now_ns() + SUPERVISOR_INTERVAL_NS;
	stack_pages_tidy(&capture->intake.stack_pages);
	if (capture->call_counter && capture->options.mode == MODE_CPU)
		call_counter_check(capture->call_counter);
	LOCK_SCOPE(&capture->lock);
	int rc = capture->is_sampling
			 ? supervisor_check(capture->supervisor, &capture->intake.arrivals, err)
			 : 0;
	intake_observe_supervisor(&capture->intake);
	return rc;
}

static uint64_t batch_due_ns(const struct capture *capture, uint64_t start_ns)
{
	uint64_t batch_ns = CAPTURE_BATCH_NS;

	for (size_t i = 0; i < PROMPTNESS_COUNT; i++) {
		if (start_ns < capture->prompt_until_ns[i])
			batch_ns = MIN(batch_ns, prompt_batch_ns[i]);
	}
	return start_ns + batch_ns;
}

static uint64_t chore_due_ns(const struct capture *capture)
{
	uint64_t due_ns = MIN(capture->next_check_ns, sweep_due_ns(capture));

	return MIN(due_ns, capture->intake.alertness.due_ns);
}

int capture_next_batch(struct capture *capture, uint64_t latest_ns, struct event_list *batch,
		       uint64_t *horizon_ns, struct error *err)
{
	uint64_t start_ns = clock_now_ns(), now_ns = start_ns;

	latest_ns = MIN(latest_ns, capture->caught_up_ns);
	while (capture->intake.pending.new_bytes < CAPTURE_BATCH_BYTES) {
		uint64_t due_ns = MIN(batch_due_ns(capture, start_ns), latest_ns);
		if (now_ns >= due_ns)
			break;

		uint64_t until_ns = MIN(due_ns, MAX(now_ns, chore_due_ns(capture)));
		int rc = rings_wait(capture->intake.rings, until_ns - now_ns, err);
		if (rc > 0)
			break;
		if (rc == 0)
			rc = intake_drain(&capture->intake, err);
		if (rc == 0 && clock_now_ns() >= capture->next_check_ns)
			rc = supervise(capture, err);
		if (rc == 0 && clock_now_ns() >= sweep_due_ns(capture))
			rc = drive_wait_timer(capture, wait_timer_tick, err);
		if (rc < 0)
			return rc;
		now_ns = clock_now_ns();
	}
	now_ns = clock_now_ns();
	if (now_ns >= capture->caught_up_ns)
		capture->caught_up_ns = UINT64_MAX;
	*horizon_ns = now_ns - CAPTURE_SETTLING_NS;
	return intake_cut(&capture->intake, *horizon_ns, batch, err);
}

int capture_catch_up(struct capture *capture, uint64_t *complete_ns, struct error *err)
{
	int rc = drive_wait_timer(capture, wait_timer_sweep, err);

	*complete_ns = 0;
	if (capture->wait_timer)
		*complete_ns = capture->caught_up_ns = clock_now_ns() + CAPTURE_SETTLING_NS;
	return rc;
}

void capture_set_crowded(struct capture *capture, bool is_crowded)
{
	capture->intake.is_crowded = is_crowded;
}

void capture_interrupt(struct capture *capture)
{
	rings_interrupt(capture->intake.rings);
}

static bool await_observer(void *context, uint64_t time_ns)
{
	struct capture *capture = context;

	if (watermark_await(&capture->intake.observed, time_ns, 0))
		return true;
	capture_interrupt(capture);
	return watermark_await(&capture->intake.observed, time_ns, NS_PER_S);
}

static void be_prompt(void *context, enum promptness promptness, uint64_t until_ns)
{
	struct capture *capture = context;
	uint64_t earlier_ns = capture->prompt_until_ns[promptness];

	if (until_ns <= earlier_ns)
		return;
	capture->prompt_until_ns[promptness] = until_ns;
	if (earlier_ns < clock_now_ns())
		capture_interrupt(capture);
}

bool capture_is_prompt(const struct capture *capture, uint64_t time_ns)
{
	return batch_due_ns(capture, time_ns) < time_ns + CAPTURE_BATCH_NS;
}

static void exclude_cgroup(void *context, const char *name)
{
	programs_exclude_cgroup(((struct capture *)context)->programs, name);
}

static void add_script_file(void *context, const struct script_file_key *key,
			    const struct script_file *file, sampler_object *object)
{
	int rc = programs_add_script_file(((struct capture *)context)->programs, key, file, object);

	if (rc < 0)
		log_verbose("cannot tell the sampler of an interpreter: %s", strerror(-rc));
}

static void forget_script_code(void *context, uint64_t key)
{
	programs_forget_script_code(((struct capture *)context)->programs, key);
}

static void teach_stack(void *context, pid_t pid, pid_t tid, const struct stack_lesson *lesson)
{
	programs_teach_stack(((struct capture *)context)->programs, pid, tid, lesson);
}

static int sweep_heap(void *context, live_block_visitor *keep, void *keep_context)
{
	const struct capture *capture = context;

	return live_blocks_sweep(call_counter_maps(capture->call_counter)->live_blocks_fd, keep,
				 keep_context);
}

struct event_source capture_as_source(struct capture *capture)
{
	return (struct event_source){ .context = capture,
				      .await = await_observer,
				      .be_prompt = be_prompt,
				      .exclude_cgroup = exclude_cgroup,
				      .add_script_file = add_script_file,
				      .forget_script_code = forget_script_code,
				      .teach_stack = teach_stack,
				      .sweep_heap = sweep_heap };
}

void capture_set_weight(struct capture *capture, uint32_t weight)
{
	LOCK_SCOPE(&capture->lock);
	sampling_set_weight(capture->sampling, weight);
	if (capture->wait_timer)
		wait_timer_set_weight(capture->wait_timer, weight);
	if (capture->call_counter)
		call_counter_set_weight(capture->call_counter, weight);
	intake_set_weight(&capture->intake, weight);
}

int capture_last_batch(struct capture *capture, struct event_list *batch, struct error *err)
{
	int rc = drive_wait_timer(capture, wait_timer_finish, err);
	int cut_rc = intake_cut(&capture->intake, UINT64_MAX, batch, err);

	watermark_raise(&capture->intake.observed, UINT64_MAX);
	return cut_rc < 0 ? cut_rc : rc;
}

void capture_count(const struct capture *capture, struct account *account)
{
	struct cpu_counters total = programs_total_counters(capture->programs);

	account->lost[LOSS_HEAP_FULL] =
		capture->call_counter ? call_counter_blocks_without_room(capture->call_counter) : 0;
	account->taken =
		total.taken + capture->intake.inbox.samples + account->lost[LOSS_HEAP_FULL];
	account->lost[LOSS_RING_FULL] = total.ring_full;
	account->lost[LOSS_BACKLOG] =
		capture->intake.pending.dropped_samples + capture->intake.fp_counts.orphans;
	if (!capture->wait_timer)
		return;

	struct wait_cpu waits = wait_timer_totals(capture->wait_timer);
	account->taken += waits.taken + capture->intake.swept_count;
	account->lost[LOSS_RING_FULL] += waits.ring_full;
}

struct untimed_waits capture_untimed_waits(const struct capture *capture)
{
	if (!capture->wait_timer)
		return (struct untimed_waits){ 0 };

	struct wait_cpu totals = wait_timer_totals(capture->wait_timer);
	return (struct untimed_waits){ totals.untimed_ns, totals.untracked };
}

const char *capture_event_name(const struct capture *capture)
{
	return sampling_event_name(capture->sampling);
}

uint64_t capture_frequency_hz(const struct capture *capture)
{
	return sampling_frequency_hz(capture->sampling);
}

static void describe_rate(struct capture *capture, struct rate_mark *since, struct summary *summary)
{
	LOCK_SCOPE(&capture->lock);
	struct rate_mark now = { supervisor_throttling(capture->supervisor),
				 sampling_changes_of_measure(capture->sampling) };
	double delivered = 1 - supervisor_share_throttled(capture->supervisor, since->throttling,
							  now.throttling);
	uint64_t frequency_hz = sampling_frequency_hz(capture->sampling);

	summary->event = xstrdup(sampling_event_name(capture->sampling));
	summary->throttled_ns = now.throttling.ns - since->throttling.ns;
	if (frequency_hz)
		summary->frequency_hz = MAX(1, (uint64_t)((double)frequency_hz * delivered + 0.5));
	if (now.changes_of_measure == since->changes_of_measure)
		summary->period =
			(uint64_t)((double)sampling_period(capture->sampling) / delivered);
	*since = now;
}

void capture_describe_slice(struct capture *capture, struct summary *summary)
{
	describe_rate(capture, &capture->last_slice, summary);
}

void capture_describe(struct capture *capture, struct summary *summary)
{
	describe_rate(capture, &(struct rate_mark){ 0 }, summary);
	sampling_list_attempts(capture->sampling, summary);
	if (capture->call_counter)
		call_counter_describe(capture->call_counter, &summary->calls);
	summary->calls.are_counted = capture->call_counter && capture->options.mode == MODE_CPU;
	summary->tracking_gaps = capture->intake.gaps;
	summary->unwind = xstrdup(capture->options.unwind == UNWIND_FULL ? "full" : "fp");
}

struct capture_memory capture_memory(const struct capture *capture)
{
	const struct programs *programs = capture->programs;

	return (struct capture_memory){
		.map_bytes = programs_map_bytes(programs),
		.mirrored_bytes = programs_mirrored_bytes(programs),
		.batch_bytes = CAPTURE_BATCH_BYTES + programs_sample_ring_count(programs) *
							     programs_sample_ring_bytes(programs),
		.loading_peak_bytes = capture->loading_peak_bytes,
	};
}

size_t capture_peak_memory(const struct capture *capture)
{
	size_t peak_resident_bytes = own_memory_peak_bytes();
	size_t mirrored = MIN(peak_resident_bytes, programs_mirrored_bytes(capture->programs));

	/* While the programs were loading, the rings were not yet mapped. */
	return MAX(capture->loading_peak_bytes, peak_resident_bytes - mirrored) +
	       programs_map_bytes(capture->programs);
}
