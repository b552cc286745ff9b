#include "pipeline/attribution.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "pipeline/labels.h"
#include "profile/copy.h"
#include "profile/waits.h"

#define NAME_PATIENCE_NS (10 * NS_PER_S)
#define MAX_HELD_BYTES memory_budget_share(16, 16 * MIB)

struct held_stack {
	struct event event; /* without what it pointed to */
	char container_id[CONTAINER_ID_SIZE];
	struct frame_ids frames;
	struct stack_quality quality;
	uint64_t amount;
};

struct attribution {
	struct attribution_options options;
	struct account *account;
	struct container_table *containers;
	VECTOR(struct held_stack *) held;
	size_t held_bytes;
	struct frame_ids stack; /* of the sample in hand */
	atomic_uint_fast64_t filtered_samples;
	bool has_passed_any;
};

struct attribution *attribution_new(const struct attribution_options *options,
				    struct account *account)
{
	struct attribution *attribution = xzalloc(sizeof(*attribution));

	attribution->options = *options;
	attribution->account = account;
	attribution->containers = container_table_new();
	return attribution;
}

static void held_stack_free(struct held_stack *held)
{
	vector_done(&held->frames);
	free(held);
}

void attribution_free(struct attribution *attribution)
{
	vector_for_each(held, &attribution->held)
		held_stack_free(*held);
	vector_done(&attribution->held);
	vector_done(&attribution->stack);
	container_table_free(attribution->containers);
	free(attribution);
}

void attribution_see(struct attribution *attribution, const struct sample *sample)
{
	char id[CONTAINER_ID_SIZE];

	if (sample->cgroup_name && container_id_of_cgroup(sample->cgroup_name, id))
		container_table_see(attribution->containers, id);
}

static struct container *container_of(struct attribution *attribution, const struct sample *sample)
{
	char id[CONTAINER_ID_SIZE];

	if (!sample->cgroup_name || !container_id_of_cgroup(sample->cgroup_name, id))
		return NULL;
	return container_table_get(attribution->containers, id);
}

static bool awaits_name(const struct attribution *attribution, const struct container *container)
{
	const struct attribution_options *options = &attribution->options;

	return container && !container->is_named &&
	       (options->labels || container_filter_is_set(&options->filter) ||
		grouping_has(&options->grouping, GROUP_CONTAINER) ||
		grouping_has(&options->grouping, GROUP_POD)) &&
	       clock_now_ns() < container->first_seen_ns + NAME_PATIENCE_NS;
}

/* The filter leaves it out, but might not if it had a name. */
static bool is_unjudged(const struct attribution *attribution, const struct container *container)
{
	const struct container_filter *filter = &attribution->options.filter;

	return container && !container->is_named && container_filter_uses_names(filter) &&
	       !container_filter_passes(filter, container);
}

/* A container that never gets a name, as a rootless one, should not pass for a loss for ever. */
static void count_unjudged_as_lost(struct attribution *attribution, struct container *container)
{
	attribution->filtered_samples -= container->unjudged_samples;
	attribution->account->lost[LOSS_LATE_NAME] += container->unjudged_samples;
	container->unjudged_samples = 0;
}

bool attribution_admits(struct attribution *attribution, const struct sample *sample)
{
	const struct attribution_options *options = &attribution->options;

	if (!container_filter_is_set(&options->filter))
		return true;

	struct container *container = container_of(attribution, sample);
	if (container_filter_passes(&options->filter, container)) {
		count_unjudged_as_lost(attribution, container);
		return true;
	}
	if (awaits_name(attribution, container))
		return true;
	if (is_unjudged(attribution, container))
		container->unjudged_samples += sample->count;

	/* One without a name stays in, since its samples are what has us look again. */
	if (options->excluder.exclude && sample->cgroup_name && (!container || container->is_named))
		options->excluder.exclude(options->excluder.context, sample->cgroup_name);
	attribution->filtered_samples += sample->count;
	return false;
}

static void count_written(struct account *account, uint64_t count, struct stack_quality quality)
{
	account->written += count;
	account->guessed += quality.guessed ? count : 0;
	account->named += quality.named ? count : 0;
	if (quality.truncation == TRUNCATION_NONE)
		account->complete += count;
	else
		account->truncated[quality.truncation] += count;
}

static uint64_t *total_for(struct summary_time *time, struct frame leaf)
{
	if (!waits_is_marker(leaf.kind, leaf.name))
		return &time->on_cpu_us;
	if (strcmp(leaf.name, profile_marker_name(MARKER_SLEEP)) == 0)
		return &time->sleep_us;
	return strcmp(leaf.name, profile_marker_name(MARKER_IO_WAIT)) == 0 ? &time->io_wait_us
									   : &time->runnable_us;
}

static void count_time(struct summary_time *time, const struct profile *profile,
		       const struct frame_ids *frames, uint64_t us)
{
	if (frames->count)
		*total_for(time, profile_frame(profile, frames->items[frames->count - 1])) += us;
	else
		time->on_cpu_us += us;
}

static void write_if_wanted(struct attribution *attribution, struct profile *profile,
			    const struct event *event, const struct container *container,
			    const struct frame_ids *frames, struct stack_quality quality,
			    uint64_t amount)
{
	const struct attribution_options *options = &attribution->options;
	struct frame_ids *stack = &attribution->stack;

	if (is_unjudged(attribution, container)) {
		attribution->account->lost[LOSS_LATE_NAME] += event->sample.count;
		if (options->time)
			options->time->lost_us += amount;
		return;
	}
	if (!container_filter_passes(&options->filter, container)) {
		attribution->filtered_samples += event->sample.count;
		return;
	}

	count_written(attribution->account, event->sample.count, quality);
	attribution->has_passed_any = true;
	if (!amount)
		return;
	if (options->time)
		count_time(options->time, profile, frames, amount);

	stack->count = 0;
	grouping_append_roots(&options->grouping, event, container, profile, stack);
	vector_for_each(frame_id, frames)
		vector_push(stack, *frame_id);

	bool has_labels = options->labels && !profile_is_full(profile);
	uint32_t labels_id = has_labels ? labels_intern(profile, event, container) : PROFILE_NONE;
	profile_add_stack(profile, (struct stack){ .frame_ids = stack->items,
						   .depth = stack->count,
						   .labels_id = labels_id,
						   .count = amount });
}

static size_t bytes_of(const struct held_stack *held)
{
	return sizeof(*held) + held->frames.capacity * sizeof(*held->frames.items);
}

static void hold(struct attribution *attribution, const struct event *event,
		 const struct container *container, const struct frame_ids *frames,
		 struct stack_quality quality, uint64_t amount)
{
	struct held_stack *held = xzalloc(sizeof(*held));
	struct sample *sample = &held->event.sample;

	held->event.pid = event->pid;
	sample->count = event->sample.count;
	sample->tid = event->sample.tid;
	sample->cpu = event->sample.cpu;
	memcpy(sample->comm, event->sample.comm, COMM_SIZE);
	memcpy(sample->thread_comm, event->sample.thread_comm, COMM_SIZE);
	memcpy(held->container_id, container->id, CONTAINER_ID_SIZE);
	vector_for_each(frame_id, frames)
		vector_push(&held->frames, *frame_id);
	held->quality = quality;
	held->amount = amount;
	attribution->held_bytes += bytes_of(held);
	vector_push(&attribution->held, held);
}

void attribution_add(struct attribution *attribution, struct profile *profile,
		     const struct event *event, const struct frame_ids *frames,
		     struct stack_quality quality, uint64_t amount)
{
	const struct container *container = container_of(attribution, &event->sample);

	if (awaits_name(attribution, container) && attribution->held_bytes < MAX_HELD_BYTES)
		hold(attribution, event, container, frames, quality, amount);
	else
		write_if_wanted(attribution, profile, event, container, frames, quality, amount);
}

enum staying {
	STAY_UNNAMED,
	STAY_UNJUDGED,
	STAY_NONE
};

static void release(struct attribution *attribution, struct profile *profile, enum staying staying)
{
	size_t kept = 0;

	vector_for_each(entry, &attribution->held) {
		struct held_stack *held = *entry;
		const struct container *container =
			container_table_get(attribution->containers, held->container_id);

		if (staying != STAY_NONE && awaits_name(attribution, container) &&
		    (staying == STAY_UNNAMED || is_unjudged(attribution, container))) {
			attribution->held.items[kept++] = held;
			continue;
		}
		write_if_wanted(attribution, profile, &held->event, container, &held->frames,
				held->quality, held->amount);
		attribution->held_bytes -= bytes_of(held);
		held_stack_free(held);
	}
	attribution->held.count = kept;
}

void attribution_end_batch(struct attribution *attribution, struct profile *profile)
{
	release(attribution, profile, STAY_UNNAMED);
	container_table_trim(attribution->containers);
}

static void keep_container_of(void *containers, const struct process *process)
{
	if (process->container_id[0])
		container_table_keep(containers, process->container_id);
}

void attribution_expire(struct attribution *attribution, const struct process_table *processes)
{
	process_table_for_each(processes, keep_container_of, attribution->containers);
	container_table_expire(attribution->containers);
}

void attribution_flush(struct attribution *attribution, struct profile *profile,
		       struct profile *next)
{
	struct copier copier;

	if (attribution->held.count)
		container_table_hurry(attribution->containers);
	release(attribution, profile, next ? STAY_UNJUDGED : STAY_NONE);
	if (!attribution->held.count)
		return;
	copier_init(&copier, next, profile);
	vector_for_each(held, &attribution->held) {
		vector_for_each(frame_id, &(*held)->frames)
			*frame_id = copier_frame(&copier, *frame_id);
	}
	copier_done(&copier);
}

uint64_t attribution_filtered_samples(const struct attribution *attribution)
{
	return attribution->filtered_samples;
}

bool attribution_wants(struct attribution *attribution, const char id[CONTAINER_ID_SIZE])
{
	const struct container_filter *filter = &attribution->options.filter;

	return !container_filter_is_set(filter) ||
	       (id[0] &&
		container_filter_passes(filter, container_table_get(attribution->containers, id)));
}

static char *copy_if_known(const char *name)
{
	return name[0] ? xstrdup(name) : NULL;
}

void attribution_describe(struct attribution *attribution, struct summary_process *process)
{
	if (!process->container)
		return;

	const struct container_names *names =
		&container_table_get(attribution->containers, process->container)->names;
	process->container_name = copy_if_known(names->name);
	process->image = copy_if_known(names->image);
	process->pod_namespace = copy_if_known(names->pod_namespace);
	process->pod = copy_if_known(names->pod);
}

void attribution_advise(const struct attribution *attribution)
{
	if (container_filter_is_set(&attribution->options.filter) && !attribution->has_passed_any)
		log_warning(
			"no container that matches was seen running; without --container and --pod, --group-by pod,container shows those that are");
}
