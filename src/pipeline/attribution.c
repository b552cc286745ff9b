#include "pipeline/attribution.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"
#include "container/table.h"
#include "pipeline/sample_writer.h"
#include "pipeline/services.h"
#include "profile/copy.h"

#define NAME_PATIENCE_NS (10 * NS_PER_S)
#define MAX_HELD_BYTES memory_budget_share(16, 16 * MIB)

struct attribution {
	struct attribution_options options;
	struct container_table *containers;
	struct services *services; /* or NULL */
	atomic_uint_fast64_t filtered_samples;

	pthread_mutex_t lock; /* for the rest, and for the use of containers */
	struct sample_writer writer;
	VECTOR(struct traced_sample) held;
	size_t held_bytes;
	bool has_passed_any;
};

bool attribution_needs_services(const struct grouping *grouping, const struct selector *filter,
				bool labels)
{
	return labels || selector_has_services(filter) || grouping_has(grouping, GROUP_APP) ||
	       grouping_has(grouping, GROUP_UNIT) || grouping_has(grouping, GROUP_CGROUP);
}

struct attribution *attribution_new(const struct attribution_options *options,
				    struct account *account)
{
	struct attribution *attribution = xzalloc(sizeof(*attribution));

	attribution->options = *options;
	attribution->writer = (struct sample_writer){ .account = account,
						      .grouping = options->grouping,
						      .labels = options->labels,
						      .times = options->times,
						      .host = options->host,
						      .culprits = options->culprits,
						      .time = options->time,
						      .heap = options->heap };
	pthread_mutex_init(&attribution->lock, NULL);
	attribution->containers = container_table_new();
	if (attribution_needs_services(&options->grouping, &options->filter, options->labels))
		attribution->services = services_new();
	return attribution;
}

void attribution_free(struct attribution *attribution)
{
	vector_for_each(held, &attribution->held)
		traced_sample_done(held);
	vector_done(&attribution->held);
	sample_writer_done(&attribution->writer);
	container_table_free(attribution->containers);
	if (attribution->services)
		services_free(attribution->services);
	pthread_mutex_destroy(&attribution->lock);
	free(attribution);
}

void attribution_see(struct attribution *attribution, const struct event *event)
{
	const struct traced_sample sample = traced_sample_of(event);

	if (sample.origin.container_id[0])
		container_table_see(attribution->containers, sample.origin.container_id);
	if (attribution->services)
		services_see(attribution->services, &sample);
}

void attribution_identify(struct attribution *attribution, struct traced_sample *sample)
{
	if (attribution->services)
		sample->origin.service = services_find(attribution->services, sample);
}

void attribution_leave_out(struct attribution *attribution, uint64_t count)
{
	attribution->filtered_samples += count;
}

static const char *if_known(const char *name)
{
	return name[0] ? name : NULL;
}

/* container is NULL outside one. */
static struct identity identity_of_container(const struct container *container)
{
	if (!container)
		return (struct identity){ 0 };
	return (struct identity){ .container_id = container->id,
				  .container = if_known(container->names.name),
				  .image = if_known(container->names.image),
				  .pod_namespace = if_known(container->names.pod_namespace),
				  .pod = if_known(container->names.pod),
				  .pod_uid = if_known(container->names.pod_uid),
				  .pod_container = if_known(container->names.pod_container) };
}

static struct identity identity_of(const struct sample_origin *origin,
				   const struct container *container)
{
	struct identity identity = identity_of_container(container);

	identity.comm = origin->comm;
	identity.thread = origin->thread_comm;
	identity.pid = origin->pid;
	identity.tid = origin->tid;
	identity.cpu = origin->cpu;
	if (origin->service) {
		identity.app = origin->service->app;
		identity.unit = origin->service->membership.unit;
		identity.cgroup = origin->service->membership.cgroup;
	}
	return identity;
}

static bool container_passes(const struct attribution *attribution,
			     const struct container *container)
{
	if (!selector_has_containers(&attribution->options.filter))
		return true;

	struct identity identity = identity_of_container(container);
	return selector_passes_container(&attribution->options.filter, &identity);
}

static bool service_passes(struct attribution *attribution, struct traced_sample sample)
{
	if (!selector_has_services(&attribution->options.filter))
		return true;
	attribution_identify(attribution, &sample);

	struct identity identity = identity_of(&sample.origin, NULL);
	return selector_passes_service(&attribution->options.filter, &identity);
}

static struct container *container_of(struct attribution *attribution,
				      const struct traced_sample *sample)
{
	const char *id = sample->origin.container_id;

	return id[0] ? container_table_get(attribution->containers, id) : NULL;
}

static bool awaits_name(const struct attribution *attribution, const struct container *container)
{
	const struct attribution_options *options = &attribution->options;

	return container && !container->is_named &&
	       (options->labels || selector_has_containers(&options->filter) ||
		grouping_has(&options->grouping, GROUP_CONTAINER) ||
		grouping_has(&options->grouping, GROUP_POD)) &&
	       clock_now_ns() < container->first_seen_ns + NAME_PATIENCE_NS;
}

/* The filter leaves it out, but might not if it had a name. */
static bool is_unjudged(const struct attribution *attribution, const struct container *container)
{
	return container && !container->is_named &&
	       selector_uses_container_names(&attribution->options.filter) &&
	       !container_passes(attribution, container);
}

/* A container that never gets a name, as a rootless one, should not pass for a loss for ever. */
static void count_unjudged_as_lost(struct attribution *attribution, struct container *container)
{
	attribution->filtered_samples -= container->unjudged_samples;
	attribution->writer.account->lost[LOSS_LATE_NAME] += container->unjudged_samples;
	container->unjudged_samples = 0;
}

bool attribution_admits(struct attribution *attribution, const struct traced_sample *sample,
			const char *cgroup_name)
{
	const struct attribution_options *options = &attribution->options;

	if (!service_passes(attribution, *sample)) {
		attribution->filtered_samples += sample->count;
		return false;
	}
	if (!selector_has_containers(&options->filter))
		return true;

	LOCK_SCOPE(&attribution->lock);
	struct container *container = container_of(attribution, sample);
	if (container_passes(attribution, container)) {
		count_unjudged_as_lost(attribution, container);
		return true;
	}
	if (awaits_name(attribution, container))
		return true;
	if (is_unjudged(attribution, container))
		container->unjudged_samples += sample->count;

	/* One without a name stays in, since its samples are what has us look again. */
	if (cgroup_name && (!container || container->is_named))
		options->source.exclude_cgroup(options->source.context, cgroup_name);
	attribution->filtered_samples += sample->count;
	return false;
}

bool attribution_passes_now(struct attribution *attribution, const struct traced_sample *sample)
{
	return service_passes(attribution, *sample) &&
	       attribution_wants(attribution, sample->origin.container_id);
}

void attribution_count_waker(struct attribution *attribution, const struct profile *profile,
			     const struct traced_sample *waker)
{
	LOCK_SCOPE(&attribution->lock);
	sample_writer_count(&attribution->writer, profile, waker);
}

static void write_if_wanted(struct attribution *attribution, struct profile *profile,
			    const struct traced_sample *sample, const struct container *container)
{
	const struct attribution_options *options = &attribution->options;

	if (is_unjudged(attribution, container)) {
		attribution->writer.account->lost[LOSS_LATE_NAME] += sample->count;
		if (options->time)
			options->time->lost_us += sample->value;
		return;
	}
	if (!container_passes(attribution, container)) {
		attribution->filtered_samples += sample->count;
		return;
	}

	const struct identity identity = identity_of(&sample->origin, container);
	sample_writer_write(&attribution->writer, profile, sample, &identity);
	attribution->has_passed_any = true;
}

void attribution_add(struct attribution *attribution, struct profile *profile,
		     const struct traced_sample *sample)
{
	LOCK_SCOPE(&attribution->lock);
	const struct container *container = container_of(attribution, sample);

	if (!awaits_name(attribution, container) || attribution->held_bytes >= MAX_HELD_BYTES) {
		write_if_wanted(attribution, profile, sample, container);
		return;
	}

	struct traced_sample held = traced_sample_copy(sample);
	attribution->held_bytes += traced_sample_bytes(&held);
	vector_push(&attribution->held, held);
}

enum staying {
	STAY_UNNAMED,
	STAY_UNJUDGED,
	STAY_NONE
};

static void release(struct attribution *attribution, struct profile *profile, enum staying staying)
{
	size_t kept = 0;

	vector_for_each(held, &attribution->held) {
		const struct container *container = container_of(attribution, held);

		if (staying != STAY_NONE && awaits_name(attribution, container) &&
		    (staying == STAY_UNNAMED || is_unjudged(attribution, container))) {
			attribution->held.items[kept++] = *held;
			continue;
		}
		write_if_wanted(attribution, profile, held, container);
		attribution->held_bytes -= traced_sample_bytes(held);
		traced_sample_done(held);
	}
	attribution->held.count = kept;
	if (!kept)
		vector_done(&attribution->held);
}

void attribution_tidy(struct attribution *attribution, struct profile *profile, uint64_t horizon_ns)
{
	if (attribution->services)
		services_tidy(attribution->services, horizon_ns);

	LOCK_SCOPE(&attribution->lock);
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
	LOCK_SCOPE(&attribution->lock);
	process_table_for_each(processes, keep_container_of, attribution->containers);
	container_table_expire(attribution->containers);
}

void attribution_flush(struct attribution *attribution, struct profile *profile,
		       struct profile *next)
{
	struct copier copier;

	LOCK_SCOPE(&attribution->lock);
	if (attribution->held.count)
		container_table_hurry(attribution->containers);
	release(attribution, profile, next ? STAY_UNJUDGED : STAY_NONE);
	if (!attribution->held.count)
		return;
	copier_init(&copier, next, profile);
	vector_for_each(held, &attribution->held) {
		vector_for_each(frame_id, &held->frames)
			*frame_id = copier_frame(&copier, *frame_id);
	}
	copier_done(&copier);
}

struct account attribution_account(struct attribution *attribution)
{
	LOCK_SCOPE(&attribution->lock);
	return *attribution->writer.account;
}

uint64_t attribution_filtered_samples(const struct attribution *attribution)
{
	return attribution->filtered_samples;
}

bool attribution_wants(struct attribution *attribution, const char id[CONTAINER_ID_SIZE])
{
	if (!selector_has_containers(&attribution->options.filter))
		return true;

	LOCK_SCOPE(&attribution->lock);
	return id[0] &&
	       container_passes(attribution, container_table_get(attribution->containers, id));
}

static char *copy_if_known(const char *name)
{
	return name[0] ? xstrdup(name) : NULL;
}

void attribution_describe(struct attribution *attribution, struct summary_process *process)
{
	if (!process->container)
		return;

	LOCK_SCOPE(&attribution->lock);
	const struct container_names *names =
		&container_table_get(attribution->containers, process->container)->names;
	process->container_name = copy_if_known(names->name);
	process->image = copy_if_known(names->image);
	process->pod_namespace = copy_if_known(names->pod_namespace);
	process->pod = copy_if_known(names->pod);
}

void attribution_advise(const struct attribution *attribution)
{
	const struct selector *filter = &attribution->options.filter;

	if (attribution->has_passed_any)
		return;
	if (selector_has_short_id(filter))
		log_warning(SELECTOR_SHORT_ID_ADVICE);
	else if (selector_has_services(filter))
		log_warning(
			"no process that matches was seen running; without --app and --unit, --group-by unit,app shows those that are");
	else if (selector_has_containers(filter))
		log_warning(
			"no container that matches was seen running; without --container and --pod, --group-by pod,container shows those that are");
}
