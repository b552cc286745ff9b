#include "replay.h"

#include <errno.h>
#include <semaphore.h>

#include "base/own_memory.h"
#include "base/threads/thread.h"
#include "capture/bpf/map_plan.h"
#include "capture/capture.h"
#include "capture/decode.h"
#include "capture/event_order.h"
#include "outcome.h"
#include "pipeline/pipeline.h"
#include "recorder/backlog.h"
#include "recorder/description.h"
#include "recorder/memory_plan.h"
#include "thread_times.h"

#define AGENT_INTERVAL_NS (60 * NS_PER_S)

struct replay {
	const struct replay_options *options;
	struct made_up_host host;
	struct pipeline *pipeline;
	struct summary summary;
	struct backlog backlog;
	sem_t batch_done;

	struct event_list pending;
	size_t new_bytes;
	uint64_t batch_start_ns, interval_end_ns;
	bool wants_cut;
	struct profile *cut;

	struct outcome outcome;
	uint64_t drain_cpu_ns, write_cpu_ns;
};

static uint64_t thread_cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Unwinding, naming, and the jobs of both. */
static uint64_t other_threads_cpu_ns(void)
{
	return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - thread_cpu_ns();
}

static void *unwind(void *context)
{
	struct replay *replay = context;
	struct event_list batch;
	uint64_t horizon_ns;

	while (backlog_take(&replay->backlog, &batch, &horizon_ns)) {
		pipeline_take(replay->pipeline, &batch, horizon_ns);
		if (replay->wants_cut)
			replay->cut = pipeline_cut(replay->pipeline, horizon_ns);
		sem_post(&replay->batch_done);
	}
	return NULL;
}

static struct event *decode_copied_sample(struct cursor record)
{
	struct stack_key key;

	return decode_sample(record, MAX_CHAIN_FRAMES, &key);
}

/* A record that is refused shows at the end, as a sample that is missing or has no names. */
static void drain_ring(struct replay *replay, struct raw_ring *ring,
		       struct event *(*decode)(struct cursor))
{
	for (struct cursor records = cursor_over(ring->items, ring->count); records.left;) {
		struct event *event = decode(raw_ring_next(&records));

		if (!event)
			continue;
		if (event->type != EVENT_SAMPLE)
			pipeline_see(replay->pipeline, event, true);
		vector_push(&replay->pending, event);
		replay->new_bytes += event->size;
	}
	ring->count = 0;
}

static void drain(struct replay *replay)
{
	struct made_up_host *host = &replay->host;
	uint64_t since_ns = thread_cpu_ns();

	for (unsigned int i = 0; i < host->shape.cpus; i++)
		drain_ring(replay, &host->side_band_rings[i], decode_side_band);
	drain_ring(replay, &host->lifecycle_ring, decode_lifecycle);
	for (unsigned int i = 0; i < host->sample_ring_count; i++)
		drain_ring(replay, &host->sample_rings[i], decode_copied_sample);
	replay->drain_cpu_ns += thread_cpu_ns() - since_ns;
}

static void write_cut(struct replay *replay)
{
	AUTO(profile_free) struct profile *profile = TAKE(replay->cut);
	uint64_t since_ns = thread_cpu_ns();

	description_set(profile, &replay->summary, clock_read_ns(CLOCK_REALTIME));
	outcome_write(&replay->outcome, profile, replay->options->as_agent ? "pprof" : "collapsed");
	replay->write_cpu_ns += thread_cpu_ns() - since_ns;
	outcome_count(&replay->outcome, profile);
}

static void hand_over(struct replay *replay, uint64_t horizon_ns, bool wants_cut)
{
	struct event_list batch = { 0 };
	uint64_t since_ns = thread_cpu_ns();

	replay->wants_cut = wants_cut;
	event_order_release(&replay->pending, horizon_ns, &batch);
	backlog_add(&replay->backlog, &batch, horizon_ns);
	replay->new_bytes = 0;
	replay->batch_start_ns = replay->host.now_ns;
	sem_wait(&replay->batch_done);
	replay->drain_cpu_ns += thread_cpu_ns() - since_ns;
	if (wants_cut)
		write_cut(replay);
}

static void take_records(struct replay *replay)
{
	uint64_t now_ns = replay->host.now_ns;
	bool ends_interval = replay->options->as_agent && now_ns >= replay->interval_end_ns;

	drain(replay);
	if (ends_interval)
		replay->interval_end_ns += AGENT_INTERVAL_NS;
	if (ends_interval || replay->new_bytes >= CAPTURE_BATCH_BYTES ||
	    now_ns >= replay->batch_start_ns + CAPTURE_BATCH_NS)
		hand_over(replay, now_ns - CAPTURE_SETTLING_NS, ends_interval);
}

static double us_each(uint64_t ns, uint64_t count)
{
	return (double)ns / NS_PER_US / (double)count;
}

static void play(struct replay *replay, struct replay_cost *cost)
{
	struct made_up_host *host = &replay->host;
	uint64_t others_ns = other_threads_cpu_ns();

	replay->batch_start_ns = host->now_ns;
	replay->interval_end_ns = UINT64_MAX;
	while (made_up_host_start_processes(host))
		take_records(replay);
	drain(replay);
	hand_over(replay, host->now_ns, false);
	others_ns = other_threads_cpu_ns() - others_ns;
	cost->start_us = us_each(replay->drain_cpu_ns + others_ns, host->other_events);

	uint64_t drain_ns = replay->drain_cpu_ns, unwind_ns = other_threads_cpu_ns();
	struct table thread_times = thread_times_read();

	replay->interval_end_ns = host->now_ns + AGENT_INTERVAL_NS;
	while (host->tally.samples < replay->options->samples) {
		made_up_host_run(host);
		take_records(replay);
	}
	hand_over(replay, host->now_ns, true);

	struct busiest_thread busiest = thread_times_busiest(&thread_times);

	table_done(&thread_times);
	cost->busiest_us = us_each(busiest.ns, host->tally.samples);
	memcpy(cost->busiest_name, busiest.name, sizeof(cost->busiest_name));
	cost->drain_us = us_each(replay->drain_cpu_ns - drain_ns, host->tally.samples);
	cost->unwind_us = us_each(other_threads_cpu_ns() - unwind_ns, host->tally.samples);
	cost->write_us = us_each(replay->write_cpu_ns, host->tally.samples);
	cost->peak_mib = (double)own_memory_peak_bytes() / MIB;
}

/* The maps do not exist, but their share of the limit is taken all the same. */
static int limit_memory(struct host_shape shape, struct error *err)
{
	const struct capture_options options = { .frequency_hz = shape.frequency_hz,
						 .stack_bytes = CAPTURE_DEFAULT_STACK_BYTES };
	struct map_plan plan;
	size_t max_bytes;
	int rc = map_plan_make(&options, (int)shape.cpus, &plan, err);

	if (rc < 0)
		return rc;

	struct capture_memory maps = {
		.map_bytes = map_plan_bytes(&plan),
		.batch_bytes = CAPTURE_BATCH_BYTES + (size_t)plan.ring_count * plan.ring_bytes,
	};
	memory_plan_tune_allocator();
	rc = memory_plan_default((int)shape.cpus, UINT64_MAX, maps, &max_bytes, err);
	return rc < 0 ? rc : memory_plan_apply(max_bytes, maps, err);
}

static int play_on_threads(struct replay *replay, struct replay_cost *cost, struct error *err)
{
	pthread_t thread;
	int rc = pipeline_start(replay->pipeline, replay->host.now_ns, 0)
			 ?: thread_start(&thread, "replay-unwind", unwind, replay);

	if (rc != 0)
		return error_sys(err, rc, "start a thread");
	play(replay, cost);
	backlog_close(&replay->backlog);
	pthread_join(thread, NULL);
	pipeline_finish(replay->pipeline);

	replay->summary.samples.lost[LOSS_BACKLOG] = backlog_dropped_samples(&replay->backlog);
	return outcome_check(&replay->outcome, &replay->summary.samples, replay->host.tally, err);
}

int replay_run(const struct replay_options *options, const struct libraries *libraries,
	       struct replay_cost *cost, struct error *err)
{
	struct replay replay = { .options = options };
	int cpus = (int)options->shape.cpus;
	int rc = options->as_agent ? limit_memory(options->shape, err) : 0;

	if (rc < 0)
		return rc;
	made_up_host_init(&replay.host, options->shape, libraries);
	backlog_init(&replay.backlog, memory_plan_backlog_bytes(cpus));
	sem_init(&replay.batch_done, 0, 0);
	replay.pipeline = pipeline_new(
		&(struct pipeline_options){ .grouping = GROUPING_DEFAULT,
					    .labels = options->as_agent,
					    .detail.addresses = options->as_agent,
					    .lane_count = memory_plan_lanes(cpus),
					    .cache_doublings = memory_plan_cache_doublings(cpus),
					    .max_profile_bytes = PROFILE_DEFAULT_MAX_BYTES },
		&replay.summary);

	rc = play_on_threads(&replay, cost, err);

	pipeline_free(replay.pipeline);
	sem_destroy(&replay.batch_done);
	backlog_done(&replay.backlog);
	summary_done(&replay.summary);
	event_list_done(&replay.pending);
	made_up_host_done(&replay.host);
	return rc;
}
