/* The half of programs.h that sizes, loads, attaches and frees. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/io/lease.h"
#include "base/log.h"
#include "capture/bpf/btf_subset.h"
#include "capture/bpf/kernel_btf.h"
#include "capture/bpf/programs_state.h"
#include "capture/host/cpus.h"
#include "capture/host/host.h"

static int configure(struct hostprof_bpf *skeleton, const struct map_plan *plan)
{
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} sizes[] = {
		{ skeleton->maps.counters, plan->cpu_count },
		{ skeleton->maps.probe_cpus, plan->cpu_count },
		{ skeleton->maps.heap_calls, MAX(1, plan->heap_call_entries) },
		{ skeleton->maps.record_builders, plan->builder_count },
		{ skeleton->maps.wait_cpus, plan->wait_cpu_entries },
		{ skeleton->maps.wait_threads, plan->wait_thread_entries },
		{ skeleton->maps.sample_rings, plan->ring_count },
		{ skeleton->maps.lifecycle_ring, plan->lifecycle_ring_bytes },
		{ skeleton->maps.even_repeats, plan->repeat_entries },
		{ skeleton->maps.odd_repeats, plan->repeat_entries },
		{ skeleton->maps.chosen_threads, plan->thread_entries },
		{ skeleton->maps.script_files, plan->script_file_entries },
		{ skeleton->maps.chosen_pids, plan->settings.by_pid ? PID_LIMIT / 64 : 1 },
	};

	skeleton->rodata->settings = plan->settings;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int rc = bpf_map__set_max_entries(sizes[i].map, sizes[i].entries);
		if (rc < 0)
			return rc;
	}
	return bpf_map__set_value_size(skeleton->maps.record_builders, plan->builder_bytes);
}

/* An iterator is attached by its type in the kernel's own BTF, which libbpf seeks by this call. */
static bool can_sweep(void)
{
	return faccessat(AT_FDCWD, KERNEL_BTF_PATH, R_OK, AT_EACCESS) == 0;
}

static void choose_programs(struct hostprof_bpf *skeleton, const struct map_plan *plan,
			    bool has_btf_file)
{
	bool times_waits = plan->settings.times_waits;

	bpf_program__set_autoload(skeleton->progs.btf_check, has_btf_file);
	bpf_program__set_autoload(skeleton->progs.on_sample, plan->samples_cpu);
	bpf_program__set_autoload(skeleton->progs.on_switch, times_waits);
	bpf_program__set_autoload(skeleton->progs.on_wakeup, times_waits);
	bpf_program__set_autoload(skeleton->progs.on_waking, plan->settings.takes_wakers);
	bpf_map__set_autocreate(skeleton->maps.wait_threads, times_waits);
	bpf_program__set_autoload(skeleton->progs.sweep, times_waits && can_sweep());
}

/* Only HOOK_HEAP has one for each site. NULL for HOOK_NONE. */
static struct bpf_program *probe_entry(const struct hostprof_bpf *skeleton, enum hook_kind kind,
				       enum heap_site site)
{
	char name[32];

	snprintf(name, sizeof(name), "on_heap_site_%d", site);

	struct bpf_program *const entries[] = {
		[HOOK_TRACEPOINT] = skeleton->progs.on_tracepoint,
		[HOOK_ANY_SYSCALL] = skeleton->progs.on_any_syscall,
		[HOOK_KPROBE] = skeleton->progs.on_breakpoint,
		[HOOK_UPROBE] = skeleton->progs.on_breakpoint,
		[HOOK_HEAP] = bpf_object__find_program_by_name(skeleton->obj, name),
		[HOOK_HEAP_LINKS] = skeleton->progs.on_heap_sites,
	};

	return entries[kind];
}

static void choose_probe_entries(struct hostprof_bpf *skeleton, enum hook_kind chosen)
{
	bool follows_heap = chosen == HOOK_HEAP || chosen == HOOK_HEAP_LINKS;

	for (enum heap_site site = 0; site < HEAP_SITE_COUNT; site++) {
		for (enum hook_kind kind = HOOK_TRACEPOINT; kind <= HOOK_HEAP_LINKS; kind++) {
			struct bpf_program *entry = probe_entry(skeleton, kind, site);

			bpf_program__set_autoload(entry,
						  entry == probe_entry(skeleton, chosen, site));
		}
	}
	bpf_program__set_expected_attach_type(skeleton->progs.on_heap_sites,
					      (enum bpf_attach_type)HOOK_LINK_ATTACH_TYPE);
	bpf_map__set_autocreate(skeleton->maps.probe_cpus, chosen);
	bpf_map__set_autocreate(skeleton->maps.probe_budget, chosen);
	bpf_map__set_autocreate(skeleton->maps.probe_samplers, chosen);
	bpf_map__set_autocreate(skeleton->maps.heap_calls, follows_heap);
	bpf_map__set_autocreate(skeleton->maps.live_blocks, follows_heap);
}

static int create_rings(struct programs *programs)
{
	programs->ring_fds = xcalloc(programs->plan.ring_count, sizeof(*programs->ring_fds));
	while (programs->open_rings < programs->plan.ring_count) {
		int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "sample_ring", 0, 0,
					programs->plan.ring_bytes, NULL);
		if (fd < 0)
			return fd;
		programs->ring_fds[programs->open_rings++] = fd;
	}
	return bpf_map__set_inner_map_fd(programs->skeleton->maps.sample_rings,
					 programs->ring_fds[0]);
}

static int install_rings(const struct programs *programs)
{
	int outer_fd = bpf_map__fd(programs->skeleton->maps.sample_rings);

	/* Each update of a map of maps waits for an RCU grace period. A batch waits only once. */
	AUTO(free) uint32_t *indexes = xcalloc(programs->open_rings, sizeof(*indexes));
	uint32_t count = programs->open_rings;
	for (uint32_t i = 0; i < count; i++)
		indexes[i] = i;
	if (bpf_map_update_batch(outer_fd, indexes, programs->ring_fds, &count, NULL) == 0)
		return 0;

	int rc = 0;
	for (uint32_t i = 0; i < programs->open_rings && rc == 0; i++)
		rc = bpf_map_update_elem(outer_fd, &i, &programs->ring_fds[i], BPF_ANY);
	return rc;
}

static void *map_array(const struct bpf_map *map)
{
	void *values = mmap(NULL, (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map),
			    PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return values == MAP_FAILED ? NULL : values;
}

static void unmap_array(void *values, const struct bpf_map *map)
{
	if (values)
		munmap(values, (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map));
}

/* Left alone, libbpf would seek the kernel's with faccessat2(), which seccomp may refuse. */
static struct hostprof_bpf *open_with_btf(const char *btf_path)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf_path);

	return hostprof_bpf__open_opts(&options);
}

/* libbpf takes only a path, and reads it whenever it loads an object. */
static struct hostprof_bpf *open_with_own_btf(struct programs *programs)
{
	programs->btf_subset_fd = memfd_create("btf", MFD_CLOEXEC);
	programs->btf_path = xasprintf("/proc/self/fd/%d", programs->btf_subset_fd);

	struct hostprof_bpf *skeleton =
		access(programs->btf_path, R_OK) == 0 ? open_with_btf(programs->btf_path) : NULL;

	if (skeleton && btf_subset_write(KERNEL_BTF_PATH, bpf_object__btf(skeleton->obj),
					 programs->btf_subset_fd))
		return skeleton;
	log_verbose("relocating against all of the kernel's BTF");
	hostprof_bpf__destroy(skeleton);
	free(programs->btf_path);
	programs->btf_path = xstrdup(KERNEL_BTF_PATH);
	return open_with_btf(programs->btf_path);
}

static int load(struct programs *programs, const char *btf_path)
{
	programs->has_btf_file = btf_path != NULL;
	programs->btf_path = btf_path ? xstrdup(btf_path) : NULL;

	struct hostprof_bpf *skeleton = programs->skeleton =
		btf_path ? open_with_btf(btf_path) : open_with_own_btf(programs);
	if (!skeleton)
		return -errno;

	choose_programs(skeleton, &programs->plan, btf_path != NULL);
	choose_probe_entries(skeleton, programs->hook.kind);
	int rc = configure(skeleton, &programs->plan);
	if (rc == 0)
		rc = create_rings(programs);
	if (rc == 0)
		rc = hostprof_bpf__load(skeleton);
	if (rc == 0)
		rc = install_rings(programs);
	if (rc < 0)
		return rc;

	programs->samplers = samplers_new(skeleton, programs->btf_path);
	programs->counters = map_array(skeleton->maps.counters);
	programs->chosen_pids = map_array(skeleton->maps.chosen_pids);
	programs->followed_pids = map_array(skeleton->maps.followed_pids);
	return programs->counters && programs->chosen_pids && programs->followed_pids ? 0 : -ENOMEM;
}

/* Not through libbpf, since the program looks for the mark among this call's registers. */
static int calibrate(const struct programs *programs, struct error *err)
{
	uint64_t mark = programs->plan.settings.key_seed ^ clock_now_ns();
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = bpf_program__fd(programs->skeleton->progs.calibrate);
	attr.test.ctx_in = (uintptr_t)&mark;
	attr.test.ctx_size_in = sizeof(mark);
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr), mark, ~mark) < 0)
		return host_explain_load_failure(-errno, err);
	if (!programs->skeleton->bss->registers_offset)
		return error_unfit(
			err, -ENOTSUP,
			"cannot find where this kernel saves user registers; check that its BTF belongs to it");
	return 0;
}

static int explain_load_failure(int rc, const char *btf_path, struct error *err)
{
	host_explain_load_failure(rc, err);
	if (btf_path && rc != -EPERM && rc != -ENOMEM)
		error_advise(err, rc, "check also that %s describes this very kernel", btf_path);
	return rc;
}

int programs_load(const struct capture_options *options, struct programs **out, struct error *err)
{
	AUTO(programs_free) struct programs *programs = xzalloc(sizeof(*programs));

	programs->thread_roles = TABLE_OF(pid_t, uint32_t);
	programs->btf_subset_fd = -1;
	host_prepare();

	int rc = map_plan_make(options, cpus_possible(), &programs->plan, err);
	if (rc == 0)
		rc = host_check(map_plan_bytes(&programs->plan), options->btf_path, err);
	if (rc < 0)
		return rc;
	programs->hook = hook_choose(&programs->plan.probe);
	rc = load(programs, options->btf_path);
	if (rc < 0)
		return explain_load_failure(rc, options->btf_path, err);
	if (options->btf_path)
		rc = kernel_btf_verify(options->btf_path,
				       bpf_program__fd(programs->skeleton->progs.btf_check), err);
	if (rc == 0)
		rc = calibrate(programs, err);
	if (rc < 0)
		return rc;

	lease_use_program(bpf_program__fd(programs->skeleton->progs.has_write_lease));
	*out = TAKE(programs);
	return 0;
}

int programs_load_samplers(struct programs *programs, struct error *err)
{
	int rc = samplers_start(programs->samplers, programs->plan.settings.frame_pointers);

	return rc < 0 ? explain_load_failure(rc, programs->has_btf_file ? programs->btf_path : NULL,
					     err)
		      : 0;
}

void programs_free(struct programs *programs)
{
	struct hostprof_bpf *skeleton = programs->skeleton;

	if (programs->samplers)
		samplers_free(programs->samplers);
	if (skeleton) {
		unmap_array(programs->counters, skeleton->maps.counters);
		unmap_array(programs->wait_cpus, skeleton->maps.wait_cpus);
		unmap_array(programs->probe_cpus, skeleton->maps.probe_cpus);
		unmap_array(programs->probe_budget, skeleton->maps.probe_budget);
		unmap_array(programs->chosen_pids, skeleton->maps.chosen_pids);
		unmap_array(programs->followed_pids, skeleton->maps.followed_pids);
		hostprof_bpf__destroy(skeleton);
	}
	for (uint32_t i = 0; i < programs->open_rings; i++)
		close(programs->ring_fds[i]);
	free(programs->ring_fds);
	free(programs->btf_path);
	auto_close(&programs->btf_subset_fd);
	table_done(&programs->thread_roles);
	free(programs);
}

int programs_attach_lifecycle(struct programs *programs, struct error *err)
{
	int rc = hostprof_bpf__attach(programs->skeleton);

	return rc < 0 ? host_explain_load_failure(rc, err) : 0;
}

int programs_map_probe(struct programs *programs, struct probe_maps *maps, struct error *err)
{
	struct hostprof_bpf *skeleton = programs->skeleton;

	programs->probe_cpus = map_array(skeleton->maps.probe_cpus);
	programs->probe_budget = map_array(skeleton->maps.probe_budget);
	if (!programs->probe_cpus || !programs->probe_budget)
		return error_sys(err, -errno, "map the counters of calls");
	*maps = (struct probe_maps){
		.hook = &programs->hook,
		.live_blocks_fd = bpf_map__fd(skeleton->maps.live_blocks),
		.cpus = programs->probe_cpus,
		.cpu_count = programs->plan.cpu_count,
		.budget = programs->probe_budget,
	};
	for (enum heap_site site = 0; site < HEAP_SITE_COUNT; site++)
		maps->program_fds[site] =
			bpf_program__fd(probe_entry(skeleton, programs->hook.kind, site));
	return 0;
}

int programs_map_waits(struct programs *programs, struct wait_maps *maps, struct error *err)
{
	struct hostprof_bpf *skeleton = programs->skeleton;

	programs->wait_cpus = map_array(skeleton->maps.wait_cpus);
	if (!programs->wait_cpus)
		return error_sys(err, -errno, "map the counters of waits");
	*maps = (struct wait_maps){
		.cpus = programs->wait_cpus,
		.cpu_count = programs->plan.cpu_count,
		.controls = &skeleton->bss->wait_controls,
		.sweep_leftovers = &skeleton->bss->sweep_leftovers,
		.threads_fd = bpf_map__fd(skeleton->maps.wait_threads),
		.sweep_link_fd = skeleton->links.sweep ? bpf_link__fd(skeleton->links.sweep) : -1,
	};
	return 0;
}
