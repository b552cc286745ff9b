#include "capture/bpf/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "base/threads/thread.h"
#include "capture/bpf/programs_state.h"
#include "capture/bpf/stack_gaps.h"

#define PID_SET_BYTES (PID_LIMIT / 8)
#define DEEP_NS (600 * NS_PER_S)
#define RESTLESS_NS (500 * NS_PER_MS)
#define MAX_RUN_NS (100 * NS_PER_MS)

int programs_sampler_fd(const struct programs *programs)
{
	return bpf_program__fd(programs->skeleton->progs.on_sample);
}

void programs_set_recording(struct programs *programs, bool recording)
{
	__atomic_store_n(&programs->skeleton->bss->recording, recording, __ATOMIC_SEQ_CST);
}

static uint64_t read_counter(const __u64 *counter)
{
	return __atomic_load_n(counter, __ATOMIC_SEQ_CST);
}

void programs_await_runs(const struct programs *programs)
{
	uint64_t deadline_ns = clock_now_ns() + MAX_RUN_NS;

	for (uint32_t cpu = 0; cpu < programs->plan.cpu_count; cpu++) {
		uint64_t begun = read_counter(&programs->counters[cpu].runs);

		while (read_counter(&programs->counters[cpu].finished_runs) < begun &&
		       clock_now_ns() < deadline_ns)
			sched_yield();
	}
}

uint64_t programs_runs_on_cpu(const struct programs *programs, int cpu)
{
	return read_counter(&programs->counters[cpu].runs);
}

struct cpu_counters programs_total_counters(const struct programs *programs)
{
	struct cpu_counters total = { 0 };

	for (uint32_t cpu = 0; cpu < programs->plan.cpu_count; cpu++) {
		total.ring_full += read_counter(&programs->counters[cpu].ring_full);
		total.taken += read_counter(&programs->counters[cpu].taken);
		total.task_runs += read_counter(&programs->counters[cpu].task_runs);
	}
	return total;
}

uint64_t programs_lifecycle_losses(const struct programs *programs)
{
	return read_counter(&programs->skeleton->bss->lifecycle_losses);
}

static bool pid_set_has(const uint64_t *set, pid_t pid)
{
	return pid > 0 && pid < PID_LIMIT &&
	       __atomic_load_n(&set[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

bool programs_choose_process(struct programs *programs, pid_t pid)
{
	if (!programs->plan.settings.by_pid || pid <= 0 || pid >= PID_LIMIT)
		return false;

	uint64_t bit = UINT64_C(1) << pid % 64;
	return !(__atomic_fetch_or(&programs->chosen_pids[pid / 64], bit, __ATOMIC_SEQ_CST) & bit);
}

static int add_thread_role(struct programs *programs, pid_t id, uint32_t role)
{
	uint32_t *roles = table_insert(&programs->thread_roles, &id, NULL);

	*roles |= role;
	return bpf_map__update_elem(programs->skeleton->maps.chosen_threads, &id, sizeof(id), roles,
				    sizeof(*roles), BPF_ANY);
}

int programs_choose_thread(struct programs *programs, pid_t tid, pid_t owner)
{
	int rc = add_thread_role(programs, tid, THREAD_CHOSEN);

	return rc < 0 ? rc : add_thread_role(programs, owner, THREAD_OWNER);
}

void programs_exclude_cgroup(struct programs *programs, const char *name)
{
	__u64 tail[CGROUP_TAIL_BYTES / 8];
	size_t len = strlen(name);

	if (len < sizeof(tail))
		return;
	memcpy(tail, name + len - sizeof(tail), sizeof(tail));

	__u64 key = cgroup_key(tail, len);
	__atomic_store_n(&programs->skeleton->bss->excluded_cgroups[key % CGROUP_SLOTS], key,
			 __ATOMIC_RELAXED);
}

bool programs_is_candidate(const struct programs *programs, pid_t pid)
{
	const struct settings *settings = &programs->plan.settings;
	const uint32_t *roles = table_find(&programs->thread_roles, &pid);

	return pid > 0 && (!settings->by_pid || pid_set_has(programs->chosen_pids, pid)) &&
	       (!settings->by_thread || (roles && *roles & THREAD_OWNER));
}

bool programs_is_followed(const struct programs *programs, pid_t pid)
{
	return pid_set_has(programs->followed_pids, pid);
}

void programs_unfollow_all(struct programs *programs)
{
	memset(programs->followed_pids, 0, PID_SET_BYTES);
}

void programs_note_new_mapping(struct programs *programs, pid_t pid)
{
	__atomic_fetch_add(&programs->skeleton->bss->mapping_generations[pid % MAPPING_GENERATIONS],
			   1, __ATOMIC_RELAXED);
}

void programs_note_strange_file(struct programs *programs, pid_t pid)
{
	__atomic_store_n(
		&programs->skeleton->bss->code_watches[pid % CODE_WATCHES].restless_until_tick,
		(uint32_t)((clock_now_ns() + RESTLESS_NS) >> CODE_WATCH_TICK_BITS),
		__ATOMIC_RELAXED);
}

void programs_teach_stack(struct programs *programs, pid_t pid, pid_t tid,
			  const struct stack_lesson *lesson)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	LOCK_SCOPE(&lock);
	stack_gaps_learn(&programs->skeleton->bss->stack_gaps[tid % THREAD_GAP_SLOTS], tid, lesson);
	if (lesson->is_deep_fiber)
		programs->skeleton->bss->deep_until_ticks[pid % DEEP_PROCESS_SLOTS] =
			(uint32_t)((clock_now_ns() + DEEP_NS) >> CODE_WATCH_TICK_BITS);
}

static bool walks_scripts(const struct programs *programs)
{
	return !programs->plan.settings.frame_pointers && !programs->plan.settings.kernel_only;
}

void programs_want_sampler(struct programs *programs, unsigned int number, sampler_object *object)
{
	if (walks_scripts(programs))
		samplers_want(programs->samplers, number, object);
}

int programs_add_script_file(struct programs *programs, const struct script_file_key *key,
			     const struct script_file *file, sampler_object *object)
{
	int map_fd = bpf_map__fd(programs->skeleton->maps.script_files);
	struct script_file known;

	if (!walks_scripts(programs))
		return 0;
	samplers_want(programs->samplers, (unsigned int)file->sampler, object);
	__atomic_store_n(&programs->skeleton->bss->script_sieve[key->shape % SCRIPT_SIEVE_SLOTS], 1,
			 __ATOMIC_RELAXED);
	/* Even an update that changes nothing may evict another. */
	if (bpf_map_lookup_elem(map_fd, key, &known) == 0 &&
	    memcmp(&known, file, sizeof(known)) == 0)
		return 0;
	return bpf_map_update_elem(map_fd, key, file, BPF_ANY);
}

void programs_forget_script_code(struct programs *programs, uint64_t key)
{
	__atomic_store_n(&programs->skeleton->bss->script_sent_codes[key % SCRIPT_SENT_SLOTS], 0,
			 __ATOMIC_RELAXED);
}

int programs_lifecycle_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.lifecycle_ring);
}

size_t programs_lifecycle_ring_bytes(const struct programs *programs)
{
	return bpf_map__max_entries(programs->skeleton->maps.lifecycle_ring);
}

size_t programs_sample_ring_count(const struct programs *programs)
{
	return programs->open_rings;
}

size_t programs_sample_ring_bytes(const struct programs *programs)
{
	return programs->plan.ring_bytes;
}

int programs_sample_ring_fd(const struct programs *programs, size_t index)
{
	return programs->ring_fds[index];
}

int programs_switch_repeat_map(struct programs *programs)
{
	struct hostprof_bpf *skeleton = programs->skeleton;
	uint64_t left = __atomic_fetch_add(&skeleton->bss->batch_number, 1, __ATOMIC_SEQ_CST);

	programs_await_runs(programs);
	return bpf_map__fd(left % 2 ? skeleton->maps.odd_repeats : skeleton->maps.even_repeats);
}

size_t programs_max_chain_frames(const struct programs *programs)
{
	return programs->plan.settings.chain_bytes / sizeof(uint64_t);
}

size_t programs_max_wait_threads(const struct programs *programs)
{
	return programs->plan.wait_thread_entries;
}

size_t programs_map_bytes(const struct programs *programs)
{
	return map_plan_bytes(&programs->plan);
}

size_t programs_mirrored_bytes(const struct programs *programs)
{
	/* A ring is mapped twice in a row, so that a record can wrap around its end. */
	return 2 * ((size_t)programs->plan.ring_count * programs->plan.ring_bytes +
		    programs->plan.lifecycle_ring_bytes) +
	       (size_t)(1 + programs->plan.settings.by_pid) * PID_SET_BYTES;
}
