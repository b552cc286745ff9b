/*
 * The BPF programs and their maps: sized and configured, loaded, and attached. The counters and
 * the sets of pids are mapped into our memory, so any thread can read them without a system call.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "bpf/records.h"
#include "capture/options.h"
#include "capture/probes/hook.h"
#include "event/source.h"

struct programs;

int programs_load(const struct capture_options *options, struct programs **out, struct error *err);
void programs_free(struct programs *programs);
DEFINE_AUTO(struct programs *, programs_free)

/* Before recording: those of the script files so far. Later ones are loaded as they come. */
int programs_load_samplers(struct programs *programs, struct error *err);

/* Has that runtime's sampler loaded, unless the options leave its frames out. */
void programs_want_sampler(struct programs *programs, unsigned int number, sampler_object *object);

/* Starts all programs on tracepoints. The sampler is attached by opening its events. */
int programs_attach_lifecycle(struct programs *programs, struct error *err);
int programs_sampler_fd(const struct programs *programs);

/* What the programs that time waits share with us. Borrowed. */
struct wait_maps {
	struct wait_cpu *cpus;
	uint32_t cpu_count;
	volatile struct wait_controls *controls;
	const volatile __u64 *sweep_leftovers;
	int threads_fd;
	int sweep_link_fd; /* -1 if this kernel cannot sweep */
};

int programs_map_waits(struct programs *programs, struct wait_maps *maps, struct error *err);

/* What the programs that count calls share with us. Borrowed. */
struct probe_maps {
	const struct hook *hook;
	int program_fds[HEAP_SITE_COUNT]; /* not attached yet; all alike but for HOOK_HEAP */
	int live_blocks_fd; /* in heap mode */
	volatile struct probe_cpu *cpus;
	uint32_t cpu_count;
	volatile struct probe_budget *budget;
};

int programs_map_probe(struct programs *programs, struct probe_maps *maps, struct error *err);

/* Until it is set, the sampler only counts its runs. */
void programs_set_recording(struct programs *programs, bool recording);

/* Returns once the runs of the sampler that were under way have ended. */
void programs_await_runs(const struct programs *programs);

uint64_t programs_runs_on_cpu(const struct programs *programs, int cpu);
struct cpu_counters programs_total_counters(const struct programs *programs);
uint64_t programs_lifecycle_losses(const struct programs *programs);

/* Returns false if it had been chosen before. */
bool programs_choose_process(struct programs *programs, pid_t pid);
int programs_choose_thread(struct programs *programs, pid_t tid, pid_t owner);

void programs_exclude_cgroup(struct programs *programs, const char *name);

/* Whether the process passes the filters on pids and tids, which never change their answer. */
bool programs_is_candidate(const struct programs *programs, pid_t pid);

/* Whether it passed all filters at its last fork, exec or discovery. */
bool programs_is_followed(const struct programs *programs, pid_t pid);

/* Has each process discovered again at its next sample. */
void programs_unfollow_all(struct programs *programs);

/* Keeps the process's later samples from being counted as repeats of earlier ones. */
void programs_note_new_mapping(struct programs *programs, pid_t pid);

/* For a while, each sample of the process wakes the reader: its next file may be as large. */
void programs_note_strange_file(struct programs *programs, pid_t pid);

/* As in struct event_source. */
void programs_teach_stack(struct programs *programs, pid_t pid, pid_t tid,
			  const struct stack_lesson *lesson);

/* As their namesakes in event/source.h. */
int programs_add_script_file(struct programs *programs, const struct script_file_key *key,
			     const struct script_file *file, sampler_object *object);
void programs_forget_script_code(struct programs *programs, uint64_t key);

int programs_lifecycle_ring_fd(const struct programs *programs);
size_t programs_lifecycle_ring_bytes(const struct programs *programs);
size_t programs_sample_ring_count(const struct programs *programs);
size_t programs_sample_ring_bytes(const struct programs *programs);
int programs_sample_ring_fd(const struct programs *programs, size_t index);

/* Turns the sampler to the other map of repeats. Returns the one it has left, borrowed. */
int programs_switch_repeat_map(struct programs *programs);

size_t programs_max_chain_frames(const struct programs *programs);
size_t programs_max_wait_threads(const struct programs *programs);

/* What the maps take of the kernel's memory, and how much of our resident set only mirrors it. */
size_t programs_map_bytes(const struct programs *programs);
size_t programs_mirrored_bytes(const struct programs *programs);
