#include "runtime/hotspot/unloads.h"

#include <errno.h>

#include "base/clock.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/state.h"

#define UNLOADED_CLASSES "java.cls.unloadedClasses"
#define FIRST_JDK_WITHOUT_SWEEPER 20
#define FIRST_MARKING_EPOCH 2
#define FOLLOW_NS (20 * NS_PER_MS)
/* In less than this, no class is unloaded and another loaded in its place. */
#define FRESH_NS NS_PER_MS
#define OF_LATE_NS NS_PER_S

static bool add_counter(struct hotspot_unloads *unloads, uint64_t address, size_t size)
{
	if (address)
		unloads->counters[unloads->counter_count++] = (struct remote_span){ address, size };
	return address;
}

/* Since the sweeper went, it is full and concurrent collections that free compiled code. */
static void add_collections(struct hotspot_vm *vm)
{
	uint64_t full = hotspot_counter_in_perf_data(vm, "sun.gc.collector.1.invocations");
	uint64_t concurrent = hotspot_counter_in_perf_data(vm, "sun.gc.collector.2.invocations");

	add_counter(&vm->unloads, full, sizeof(uint64_t));
	add_counter(&vm->unloads, concurrent, sizeof(uint64_t));
	if (full || concurrent || vm->facts.major < FIRST_JDK_WITHOUT_SWEEPER)
		return;

	/* This one counts young collections too, and so costs more names. */
	vm->reader.failed = false;
	uint64_t heap = hotspot_field(vm, 0, HS_JAVA_HEAP);
	if (heap && hotspot_has(vm, HS_COLLECTIONS))
		add_counter(&vm->unloads, heap + vm->layout.value[HS_COLLECTIONS],
			    sizeof(uint32_t));
}

/* Whoever asks about the present is not to find it in doubt for the time that the asking took. */
static uint64_t time_of_change(const struct live_cache *cache)
{
	return cache->sample_ns == cache->now_ns ? cache->now_ns : clock_now_ns();
}

/*
 * Running code is freed only by a search that begins later. The epoch is odd while one is under
 * way, and a concurrent collector's takes long enough for most new code to have been read by its
 * end.
 */
static void follow_searches(struct hotspot_unloads *unloads, uint64_t count, uint64_t now_ns)
{
	uint64_t epoch = count - FIRST_MARKING_EPOCH;
	uint64_t before = unloads->epoch;

	unloads->epoch = epoch;
	if (epoch / 2 != before / 2) {
		bool was_seen = before % 2 && epoch / 2 == before / 2 + 1;

		unloads->last.code_ns =
			MAX(unloads->last.code_ns, was_seen ? unloads->search_seen_ns : now_ns);
	}
	if (epoch != before)
		unloads->search_seen_ns = now_ns;
}

/*
 * Code that ran during one sweep is found dead by the second after it, and freed by the third. JDK
 * 11 frees the code of a replaced loop at once.
 */
static void follow_sweeps(struct hotspot_vm *vm, uint64_t count, uint64_t now_ns)
{
	struct hotspot_unloads *unloads = &vm->unloads;
	uint64_t *seen_ns = unloads->sweeps_seen_ns;

	/* A JVM sweeps from its first moments on, so the first count is no sign of recent ones. */
	if (!vm->facts.opened_ns)
		return;
	for (uint64_t i = 0; i < MIN(count - unloads->counts[1], HOTSPOT_SWEEPS_TO_FREE); i++) {
		memmove(seen_ns + 1, seen_ns, (HOTSPOT_SWEEPS_TO_FREE - 1) * sizeof(*seen_ns));
		seen_ns[0] = now_ns;
	}

	bool frees_early = vm->facts.major > 8 && vm->facts.major < 17;
	unloads->last.code_ns =
		MAX(unloads->last.code_ns, seen_ns[HOTSPOT_SWEEPS_TO_FREE - 1 - frees_early]);
}

static void read_counters(struct hotspot_vm *vm)
{
	struct hotspot_unloads *unloads = &vm->unloads;
	uint64_t counts[HOTSPOT_UNLOAD_COUNTERS] = { 0 };
	int rc = -ENOENT;

	if (unloads->counter_count)
		rc = live_reader_fetch(&vm->reader, unloads->counters, unloads->counter_count,
				       counts);
	if (rc == -ESRCH)
		return;

	uint64_t changed_ns = time_of_change(&vm->cache);
	if (rc < 0 || counts[0] != unloads->counts[0])
		unloads->last.methods_ns = unloads->last.code_ns = changed_ns;
	if (rc == 0 && unloads->frees_code == HOTSPOT_BY_SWEEPS)
		follow_sweeps(vm, counts[1], changed_ns);
	else if (rc == 0 && unloads->frees_code == HOTSPOT_BY_MARKINGS)
		follow_searches(unloads, counts[1], changed_ns);
	else if (memcmp(counts, unloads->counts, sizeof(counts)) != 0)
		unloads->last.code_ns = changed_ns;
	if (rc == 0)
		memcpy(unloads->counts, counts, sizeof(counts));
}

void hotspot_unloads_init(struct hotspot_vm *vm, const struct hotspot_exports *exports)
{
	uint64_t classes = hotspot_counter_in_perf_data(vm, UNLOADED_CLASSES)
				   ?: hotspot_counter_on_heap(vm, UNLOADED_CLASSES);

	if (add_counter(&vm->unloads, classes, sizeof(uint64_t))) {
		if (add_counter(&vm->unloads, exports->marking_epoch, sizeof(uint64_t)))
			vm->unloads.frees_code = HOTSPOT_BY_MARKINGS;
		else if (add_counter(&vm->unloads, exports->sweeps, sizeof(uint64_t)))
			vm->unloads.frees_code = HOTSPOT_BY_SWEEPS;
		else
			add_collections(vm);
	}
	live_cache_begin(&vm->cache, &vm->reader, UINT64_MAX);
	read_counters(vm);
	vm->facts.opened_ns = vm->cache.now_ns;
}

struct hotspot_unload_times hotspot_unloads_poll(struct hotspot_vm *vm)
{
	struct hotspot_unloads *unloads = &vm->unloads;
	uint64_t now_ns = clock_now_ns();

	if (unloads->polled_ns < vm->cache.sample_ns || now_ns - unloads->polled_ns >= FRESH_NS) {
		unloads->polled_ns = now_ns;
		read_counters(vm);
	}
	return unloads->last;
}

void hotspot_unloads_follow(struct hotspot_vm *vm)
{
	const struct hotspot_unloads *unloads = &vm->unloads;

	if (vm->cache.now_ns >= unloads->polled_ns + FOLLOW_NS)
		hotspot_unloads_poll(vm);

	/* What the first reading showed is most likely long past. */
	uint64_t changed_ns = unloads->last.code_ns;
	vm->cache.is_unloading =
		changed_ns > vm->facts.opened_ns && vm->cache.now_ns < changed_ns + OF_LATE_NS;
}
