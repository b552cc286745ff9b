/* A pipeline, and made-up events for it about this program's own code. */
#pragma once

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "pipeline/pipeline.h"
#include "proc/maps.h"
#include "unit.h"

/* Above the kernel's limit, so no real process has them. */
#define PARENT 5000001
#define CHILD 5000002

struct rig {
	struct summary summary;
	struct pipeline *pipeline;
	struct event_list batch;
	struct mapping_event text;
	char text_path[4096];
	uint64_t now_ns;
	uint64_t address;
};

__attribute__((noinline)) static int landmark(int value)
{
	return value * 7;
}

static inline bool find_text(void *context, const struct mapping_event *mapping)
{
	struct rig *rig = context;

	if (rig->address < mapping->start || rig->address >= mapping->end)
		return true;
	rig->text = *mapping;
	snprintf(rig->text_path, sizeof(rig->text_path), "%s", mapping->path);
	rig->text.path = rig->text_path;
	return false;
}

static inline int set_up_with(void **state, struct pipeline_options options)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	options.grouping = GROUPING_DEFAULT;
	options.max_profile_bytes = PROFILE_DEFAULT_MAX_BYTES;
	rig->pipeline = pipeline_new(&options, &rig->summary);
	rig->address = (uintptr_t)landmark;
	rig->now_ns = clock_now_ns() - NS_PER_MS;
	return pipeline_start(rig->pipeline, rig->now_ns, 0) ?: maps_read(getpid(), find_text, rig);
}

static inline int tear_down(void **state)
{
	struct rig *rig = *state;

	pipeline_free(rig->pipeline);
	summary_done(&rig->summary);
	free(rig);
	return 0;
}

static inline void add(struct rig *rig, struct event *event)
{
	if (event->type != EVENT_SAMPLE)
		pipeline_see(rig->pipeline, event, true);
	vector_push(&rig->batch, event);
}

static inline void add_lifecycle(struct rig *rig, enum event_type type, pid_t pid,
				 struct lifecycle_event lifecycle)
{
	struct event *event = event_alloc(type, pid, rig->now_ns++, 0);

	event->lifecycle = lifecycle;
	add(rig, event);
}

static inline void add_exec(struct rig *rig, pid_t pid, bool maps_text)
{
	add(rig, event_alloc(EVENT_EXEC_BEGIN, pid, rig->now_ns++, 0));
	if (maps_text)
		add(rig, event_new_mapping(pid, rig->now_ns++, &rig->text));
}

/* The comm labels the sample, so that its stack can be found. */
static inline struct sample *add_sample(struct rig *rig, const char *comm, pid_t pid,
					uint64_t start_time_ns, uint32_t exec_count)
{
	struct event *event = event_alloc(EVENT_SAMPLE, pid, rig->now_ns++, 0);

	event->sample = (struct sample){ .count = 1,
					 .start_time_ns = start_time_ns,
					 .exec_count = exec_count,
					 .user_stack = USER_STACK_WALKED,
					 .user_frames = { &rig->address, 1, .cut = false } };
	snprintf(event->sample.comm, COMM_SIZE, "%s", comm);
	add(rig, event);
	return &event->sample;
}

static inline void run(struct rig *rig)
{
	pipeline_take(rig->pipeline, &rig->batch, rig->now_ns);
	pipeline_finish(rig->pipeline);
}

static inline const char *leaf_of(const struct rig *rig, const char *comm)
{
	const struct profile *profile = pipeline_profile(rig->pipeline);

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		if (strcmp(profile_frame(profile, frame_path_at(stack.frames, 0)).name, comm) == 0)
			return profile_frame(profile, frame_path_at(stack.frames, stack.depth - 1))
				.name;
	}
	return "no such stack";
}
