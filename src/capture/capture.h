/*
 * The kernel's side of a recording: yields one stream of events, in batches, ordered by time.
 *
 * Events come through many rings, so the order is made here: note the time, drain every ring,
 * sort, and release only what is safely older. One thread at a time sets it up and drains it;
 * capture_stop(), capture_interrupt() and capture_count() may be called from any.
 */
#pragma once

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "capture/host/cpu_choice.h"
#include "capture/options.h"
#include "capture/pending.h"
#include "event/event.h"
#include "event/source.h"
#include "profile/summary.h"

/* The longest that a record may take from its timestamp to its ring, and still be in order. */
#define CAPTURE_SETTLING_NS (10 * NS_PER_MS)

/* Unwinding in large batches keeps the CPU's caches warm; the size bounds their memory. */
#define CAPTURE_BATCH_NS NS_PER_S
#define CAPTURE_BATCH_BYTES PENDING_BATCH_BYTES

struct capture;

/*
 * Sees each event as soon as it is read, out of order; unless services are wanted, of the
 * samples only those with a cgroup_name and the swept ones. It must not block. It returns whether
 * the event brought a file or a program that is strange to it.
 */
struct capture_observer {
	bool (*see)(void *context, struct event *event, bool selected);
	void *context;
};

/* Loads the programs, settles on an event, and starts to follow processes. */
int capture_new(const struct capture_options *options, struct capture **out, struct error *err);
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

/* For the filter's pids and their present descendants. False if it had been chosen before. */
bool capture_choose_process(struct capture *capture, pid_t pid);
int capture_choose_thread(struct capture *capture, pid_t tid, pid_t owner, struct error *err);

/* Whether the process passes the filters on pids and tids. */
bool capture_is_candidate(const struct capture *capture, pid_t pid);

const struct cpu_choice *capture_cpus(const struct capture *capture);
int capture_add_cpu(struct capture *capture, int cpu, struct error *err);

/* What uprobes are to run. Borrowed. */
struct probe_programs {
	const int *fds; /* by enum heap_site; for any other uprobe, the first */
	bool are_for_links; /* see hook_open_uprobe_link() */
};

struct probe_programs capture_probe_programs(const struct capture *capture);

/* Takes events that do not come from the kernel, and leaves the list empty. From any thread. */
void capture_add_events(struct capture *capture, struct event_list *events);

/* Before the first batch. */
void capture_set_observer(struct capture *capture, struct capture_observer observer);

/* It must not be called once the capture is being freed. */
struct event_source capture_as_source(struct capture *capture);

/* Adds a runtime's, by its number, although no file of it has been told. */
void capture_want_sampler(struct capture *capture, unsigned int number, sampler_object *object);

/* Loads the samplers for the script files that have been told so far, or else the native one. */
int capture_load_samplers(struct capture *capture, struct error *err);

/* Waits that are under way count from start_ns. */
int capture_start(struct capture *capture, uint64_t start_ns, struct error *err);

/* No sample is taken after it returns. */
void capture_stop(struct capture *capture);

/*
 * Drains the rings until a batch is due, latest_ns has come or capture_interrupt() is called, and
 * appends the batch. All earlier events have then been given out, up to *horizon_ns.
 */
int capture_next_batch(struct capture *capture, uint64_t latest_ns, struct event_list *batch,
		       uint64_t *horizon_ns, struct error *err);

/*
 * Looks for waits that have ended unseen. A batch will be due at *complete_ns, with all that was
 * found; that is 0 if the run has no waits. For the thread that takes batches.
 */
int capture_catch_up(struct capture *capture, uint64_t *complete_ns, struct error *err);

/* While later stages are short of room, deep stacks are cut. For the thread that takes batches. */
void capture_set_crowded(struct capture *capture, bool is_crowded);
void capture_interrupt(struct capture *capture);

/* Whether short batches have been asked for at that time. From any thread. */
bool capture_is_prompt(const struct capture *capture, uint64_t time_ns);

/* Between batches: from now on takes one sample in place of `weight`, and marks it so. */
void capture_set_weight(struct capture *capture, uint32_t weight);

/* After capture_stop(): appends all that is left. */
int capture_last_batch(struct capture *capture, struct event_list *batch, struct error *err);

/* Sets the samples taken, and those lost to a full ring. */
void capture_count(const struct capture *capture, struct account *account);

struct untimed_waits {
	uint64_t ns; /* of threads that ended in their first turn, or found no room */
	uint64_t without_room;
};

struct untimed_waits capture_untimed_waits(const struct capture *capture);

const char *capture_event_name(const struct capture *capture);
uint64_t capture_frequency_hz(const struct capture *capture);

/* Fills in the event, its true rate, the events tried, the unwind mode and the gaps. */
void capture_describe(struct capture *capture, struct summary *summary);

/* Only the event, and its true rate since the last call. From any thread. */
void capture_describe_slice(struct capture *capture, struct summary *summary);

/* The highest resident set of the process so far, plus the maps, with each ring counted once. */
size_t capture_peak_memory(const struct capture *capture);

struct capture_memory {
	size_t map_bytes;
	size_t mirrored_bytes; /* of the maps, which the kernel counts as resident too */
	size_t batch_bytes; /* the most that the events of one batch take */
	size_t loading_peak_bytes;
};

struct capture_memory capture_memory(const struct capture *capture);
