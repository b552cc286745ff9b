#include "capture/bpf/samplers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/threads/thread.h"
#include "bpf/records.h"
#include "fp_sampler.object.h"
#include "hostprof.skel.h"
#include "native_sampler.object.h"

#define OWN_SECTION ".rodata.own" /* see bpf/script/sampler.h */

DEFINE_AUTO(struct bpf_object *, bpf_object__close)

struct samplers {
	struct hostprof_bpf *main;
	const char *btf_path;
	unsigned int runtime_count; /* of those loaded; the loading thread's */

	pthread_mutex_t lock;
	sampler_object *wanted[MAX_SAMPLERS];
	bool was_tried[MAX_SAMPLERS];
	bool is_started, is_loading, has_thread;
	pthread_t thread;
};

struct samplers *samplers_new(struct hostprof_bpf *main, const char *btf_path)
{
	struct samplers *samplers = xzalloc(sizeof(*samplers));

	samplers->main = main;
	samplers->btf_path = btf_path;
	pthread_mutex_init(&samplers->lock, NULL);
	return samplers;
}

void samplers_free(struct samplers *samplers)
{
	if (samplers->has_thread)
		pthread_join(samplers->thread, NULL);
	pthread_mutex_destroy(&samplers->lock);
	free(samplers);
}

static int share_map(const struct samplers *samplers, struct bpf_map *map, __u64 number)
{
	const char *name = bpf_map__name(map);
	const struct bpf_map *shared = bpf_object__find_map_by_name(samplers->main->obj, name);

	if (strcmp(name, OWN_SECTION) == 0)
		return bpf_map__set_initial_value(map, &number, sizeof(number));
	/* Such as .rodata.cst32, where the compiler keeps its constants. */
	if (name[0] == '.' || !shared)
		return 0;
	if (!bpf_map__autocreate(shared))
		return bpf_map__set_autocreate(map, false);
	return bpf_map__reuse_fd(map, bpf_map__fd(shared));
}

struct entry {
	const struct bpf_program *program; /* in the main object */
	const struct bpf_map *samplers;
	const char *sampler_name;
};

static int install(const struct entry *entry, const struct bpf_object *object, __u32 number)
{
	if (!bpf_program__autoload(entry->program))
		return 0;

	int fd = bpf_program__fd(bpf_object__find_program_by_name(object, entry->sampler_name));
	int map_fd = bpf_map__fd(entry->samplers);

	return bpf_map_update_elem(map_fd, &number, &fd, BPF_ANY)
		       ?: bpf_map_update_elem(map_fd, &(__u32){ 0 }, &fd, BPF_ANY);
}

/* The entries' maps keep the programs, so nothing of the object stays in our memory. */
static int load(struct samplers *samplers, unsigned int number, sampler_object *bytes_of)
{
	const struct hostprof_bpf *main = samplers->main;
	const struct entry entries[] = {
		{ main->progs.on_sample, main->maps.cpu_samplers, "sample_cpu" },
		{ main->progs.on_switch, main->maps.switch_samplers, "sample_switch" },
		{ main->progs.on_waking, main->maps.waker_samplers, "sample_waker" },
		{ main->progs.on_tracepoint, main->maps.probe_samplers, "sample_tracepoint" },
		{ main->progs.on_any_syscall, main->maps.probe_samplers, "sample_tracepoint" },
		{ main->progs.on_breakpoint, main->maps.probe_samplers, "sample_breakpoint" },
		{ main->progs.on_heap_site_0, main->maps.probe_samplers, "sample_heap" },
		{ main->progs.on_heap_sites, main->maps.probe_samplers, "sample_heap" },
	};
	/* The maps of .bss and .rodata are named after their object. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = bpf_object__name(main->obj),
		    .btf_custom_path = samplers->btf_path);
	size_t size;
	const void *bytes = bytes_of(&size);
	AUTO(bpf_object__close)
	struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);
	struct bpf_program *program;
	struct bpf_map *map;
	int rc = 0;

	if (!object)
		return -errno;
	bpf_object__for_each_map(map, object) rc = rc ?: share_map(samplers, map, number);
	bpf_object__for_each_program(program, object) bpf_program__set_autoload(program, false);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (!bpf_program__autoload(entries[i].program))
			continue;
		program = bpf_object__find_program_by_name(object, entries[i].sampler_name);
		bpf_program__set_autoload(program, true);
		bpf_program__set_expected_attach_type(
			program, bpf_program__expected_attach_type(entries[i].program));
	}
	rc = rc ?: bpf_object__load(object);

	/* First, since this one takes the place of the last as that of 0. */
	if (rc == 0 && number && samplers->runtime_count)
		main->bss->has_several_samplers = true;
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		rc = rc ?: install(&entries[i], object, number);
	samplers->runtime_count += rc == 0 && number;
	return rc;
}

/* 0 if there is none, and then the loading has ended. */
static unsigned int take_wanted(struct samplers *samplers)
{
	LOCK_SCOPE(&samplers->lock);
	for (unsigned int number = 1; number < MAX_SAMPLERS; number++) {
		if (samplers->wanted[number] && !samplers->was_tried[number]) {
			samplers->was_tried[number] = true;
			return number;
		}
	}
	samplers->is_loading = false;
	return 0;
}

static void *load_wanted(void *context)
{
	struct samplers *samplers = context;

	for (unsigned int number; (number = take_wanted(samplers));) {
		int rc = load(samplers, number, samplers->wanted[number]);

		if (rc < 0)
			log_warning(
				"an interpreter gets only native frames, since its BPF program cannot be loaded: %s",
				strerror(-rc));
	}
	return NULL;
}

/* Under the lock. */
static void start_loading(struct samplers *samplers)
{
	if (!samplers->is_started || samplers->is_loading)
		return;
	if (samplers->has_thread)
		pthread_join(samplers->thread, NULL);
	samplers->has_thread = thread_start_urgent(&samplers->thread, "hostprof-load",
						   PRESSURE_NONE, load_wanted, samplers) == 0;
	samplers->is_loading = samplers->has_thread;
}

void samplers_want(struct samplers *samplers, unsigned int number, sampler_object *object)
{
	LOCK_SCOPE(&samplers->lock);
	if (number >= MAX_SAMPLERS || samplers->was_tried[number])
		return;
	samplers->wanted[number] = object;
	start_loading(samplers);
}

int samplers_start(struct samplers *samplers, bool by_frame_pointers)
{
	sampler_object *plain = by_frame_pointers ? fp_sampler_object : native_sampler_object;

	load_wanted(samplers);

	int rc = samplers->runtime_count ? 0 : load(samplers, 0, plain);

	LOCK_SCOPE(&samplers->lock);
	samplers->is_started = rc == 0;
	for (unsigned int number = 1; number < MAX_SAMPLERS; number++) {
		if (samplers->wanted[number] && !samplers->was_tried[number])
			start_loading(samplers);
	}
	return rc;
}
