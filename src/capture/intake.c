#include "capture/intake.h"

#include <errno.h>

#include "capture/decode.h"
#include "capture/heap/change_decode.h"
#include "capture/probes/probe_event.h"

void intake_init(struct intake *intake, const struct capture_options *options)
{
	*intake = (struct intake){ .options = options,
				   .alertness = alertness_make(options),
				   .last_drain_ns = clock_now_ns(),
				   .counts_calls = probe_event_in(options) != NULL };
	watermark_init(&intake->observed);
	inbox_init(&intake->inbox);
}

void intake_done(struct intake *intake)
{
	if (intake->side_band)
		side_band_free(intake->side_band);
	if (intake->rings)
		rings_free(intake->rings);
	wait_ledger_done(&intake->wait_ledger);
	fp_counts_done(&intake->fp_counts);
	stack_pages_done(&intake->stack_pages);
	event_list_done(&intake->arrivals);
	event_list_done(&intake->lifecycle_arrivals);
	event_list_done(&intake->pending.events);
	watermark_done(&intake->observed);
	inbox_done(&intake->inbox);
}

static int take_lifecycle_record(void *context, struct cursor record)
{
	struct intake *intake = context;
	struct event *event = decode_lifecycle(record);

	if (!event)
		return -EBADMSG;
	vector_push(&intake->lifecycle_arrivals, event);
	return 0;
}

static void take_sample(struct intake *intake, struct event *event, struct stack_key key)
{
	if (event->sample.wait.is_swept)
		intake->swept_count++;
	if (!pending_add(&intake->pending, event))
		return;
	if (intake->options->wants_services || event->sample.cgroup_name ||
	    event->sample.wait.is_swept)
		intake->observer.see(intake->observer.context, event, true);
	if (event->sample.wait.id)
		return;
	if (!intake->counts_calls)
		event->sample.weight = event->time_ns >= intake->weight_since_ns
					       ? intake->weight
					       : intake->earlier_weight;
	if (key.low)
		fp_counts_await(&intake->fp_counts, key, event);
}

static void take_event(struct intake *intake, struct event *event, struct stack_key key)
{
	if (event->type == EVENT_SAMPLE)
		take_sample(intake, event, key);
	else
		pending_add(&intake->pending, event);
}

static int take_record(void *context, struct cursor record)
{
	struct intake *intake = context;
	size_t max_frames = programs_max_chain_frames(intake->programs);
	struct stack_key key = { 0 };
	struct event *event;

	if (stack_pages_is_page(record))
		return stack_pages_add(&intake->stack_pages, record) ? 0 : -EBADMSG;
	if (wait_ledger_is_report(record))
		event = wait_ledger_decode(record);
	else if (change_decode_is_notice(record))
		event = change_decode_notice(record);
	else
		event = decode_sample(
			stack_pages_join(&intake->stack_pages, record, !intake->is_crowded),
			max_frames, &key);
	if (!event)
		return -EBADMSG;
	take_event(intake, event, key);
	return 0;
}

int intake_open(struct intake *intake, struct programs *programs, struct error *err)
{
	struct ring_reader reader = { take_lifecycle_record, take_record, intake };

	intake->programs = programs;
	intake->wait_ledger =
		wait_ledger_make(programs_max_wait_threads(programs), intake->options->min_wait_ns);

	int rc = rings_open(programs, reader, &intake->rings, err);
	return rc < 0 ? rc : side_band_open(rings_epoll_fd(intake->rings), &intake->side_band, err);
}

static void show(struct intake *intake, struct event *event)
{
	const struct capture_filter *filter = &intake->options->filter;
	bool all_selected = !filter->comm_glob_count && !filter->cgroup_path_count;

	if (event->type == EVENT_MAPPING)
		programs_note_new_mapping(intake->programs, event->pid);
	if (event->type == EVENT_GAP) {
		programs_unfollow_all(intake->programs);
		intake->gaps++;
	}

	bool selected = all_selected || programs_is_followed(intake->programs, event->pid);
	if (!intake->observer.see(intake->observer.context, event, selected))
		return;
	intake->saw_strange = true;
	if (event->type == EVENT_MAPPING)
		programs_note_strange_file(intake->programs, event->pid);
}

/* Drops the arrivals that concern other processes. The rest become pending, and are shown. */
static void observe(struct intake *intake)
{
	struct event_list *events = &intake->pending.events;
	struct event *gap = NULL; /* in place of those that found no room */

	vector_for_each(entry, &intake->arrivals) {
		struct event *event = *entry;
		bool from_side_band =
			event->type == EVENT_MAPPING || event->type == EVENT_EXEC_BEGIN;

		if (from_side_band && !programs_is_candidate(intake->programs, event->pid)) {
			event_release(event);
			continue;
		}
		if (event->type == EVENT_CODE_IN_USE && !event->lifecycle.root.inode) {
			show(intake, event);
			event_release(event);
		} else if (pending_add(&intake->pending, event)) {
			show(intake, event);
		} else {
			gap = events->items[events->count - 1];
		}
	}
	intake->arrivals.count = 0;
	if (gap)
		show(intake, gap);
}

int intake_drain(struct intake *intake, struct error *err)
{
	uint64_t start_ns = clock_now_ns();
	/* Read first and shown last, so that the mappings before each of them have been shown. */
	int rc = rings_read_lifecycle(intake->rings);
	size_t side_band_records = side_band_drain(intake->side_band, &intake->arrivals);

	vector_for_each(event, &intake->lifecycle_arrivals)
		vector_push(&intake->arrivals, *event);
	intake->lifecycle_arrivals.count = 0;

	uint64_t losses = programs_lifecycle_losses(intake->programs);
	if (losses != intake->lifecycle_losses)
		vector_push(&intake->arrivals,
			    event_new_gap(intake->last_drain_ns, clock_now_ns()));
	intake->lifecycle_losses = losses;
	intake->last_drain_ns = start_ns;
	observe(intake);
	watermark_raise(&intake->observed, start_ns);
	alertness_note(&intake->alertness, side_band_records, intake->saw_strange, start_ns);
	side_band_set_muted(intake->side_band, !intake->alertness.is_alert);
	intake->saw_strange = false;

	struct event_list others = inbox_take(&intake->inbox);
	vector_for_each(event, &others)
		take_event(intake, *event, (struct stack_key){ 0 });
	vector_done(&others);
	if (rc == 0)
		rc = rings_read_samples(intake->rings);
	return rc < 0 ? error_sys(err, rc, "read the BPF rings") : 0;
}

void intake_observe_supervisor(struct intake *intake)
{
	uint64_t gaps = intake->gaps;

	observe(intake);
	/* A new CPU's gap is no overflow. */
	intake->gaps = gaps;
}

/* A sweep discovers processes, perhaps more than the ring holds. */
static int drain_during_sweep(void *intake)
{
	struct error err;

	return intake_drain(intake, &err);
}

struct sweep_reader intake_sweep_reader(struct intake *intake)
{
	return (struct sweep_reader){ take_record, drain_during_sweep, intake };
}

void intake_set_weight(struct intake *intake, uint32_t weight)
{
	intake->earlier_weight = intake->weight;
	intake->weight = weight;
	intake->weight_since_ns = clock_now_ns();
}

int intake_cut(struct intake *intake, uint64_t horizon_ns, struct event_list *batch,
	       struct error *err)
{
	bool counted = intake->options->unwind == UNWIND_FRAME_POINTERS;
	uint64_t switch_ns = clock_now_ns();
	int repeat_map_fd = counted ? programs_switch_repeat_map(intake->programs) : -1;
	int rc = intake_drain(intake, err);

	if (counted) {
		int collect_rc = fp_counts_collect(&intake->fp_counts, repeat_map_fd, switch_ns);
		if (collect_rc < 0)
			rc = error_sys(err, collect_rc, "read the counts of stacks");
	}

	pending_cut(&intake->pending, horizon_ns, batch);
	vector_for_each(event, batch)
		wait_ledger_enter(&intake->wait_ledger, *event);
	return rc;
}
