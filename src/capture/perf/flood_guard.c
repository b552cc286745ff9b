#include "capture/perf/flood_guard.h"

#include "base/clock.h"
#include "base/macros.h"

#define ANONYMOUS_COST_NS (NS_PER_S / 2000)
#define FILE_COST_NS (NS_PER_S / 200) /* it may have to be opened */
#define SAVED_MAPPINGS 20000 /* of each kind, for a program that starts or loads much */
#define MAPPINGS_TO_KEEP_SLOT 1000
#define NEAR_BYTES (64 * KIB) /* less than most libraries take */
#define BLUR_NS (100 * NS_PER_MS)

static void tell(struct flooder *flooder, struct event_list *events)
{
	for (struct blur *blur = flooder->blurs; blur < flooder->blurs + FLOOD_BLURS; blur++) {
		const struct mapping_event mapping = { .tid = flooder->pid,
						       .start = blur->start,
						       .end = blur->end,
						       .inode = blur->inode,
						       .path = blur->inode ? "[flood]" : "//anon",
						       .blurred_until_ns = blur->until_ns };

		if (blur->is_untold)
			vector_push(events,
				    event_new_mapping(flooder->pid, blur->since_ns, &mapping));
		blur->is_untold = false;
	}
}

void flood_guard_tell(struct flood_guard *guard, struct event_list *events)
{
	for (size_t i = 0; guard->has_untold_blurs && i < FLOOD_SLOTS; i++) {
		if (guard->slots[i].has_untold_blurs)
			tell(&guard->slots[i], events);
		guard->slots[i].has_untold_blurs = false;
	}
	guard->has_untold_blurs = false;
}

void flood_guard_note_exec(struct flood_guard *guard, pid_t pid, struct event_list *events)
{
	struct flooder *flooder = &guard->slots[(uint32_t)pid % FLOOD_SLOTS];

	if (flooder->pid != pid)
		return;
	tell(flooder, events);
	*flooder = (struct flooder){ 0 };
}

static uint64_t distance(const struct blur *blur, uint64_t start, uint64_t end)
{
	return start > blur->end ? start - blur->end : blur->start - MIN(blur->start, end);
}

/* Rings are read one after another, so a mapping may be older than the blur. */
static bool covers(const struct blur *blur, uint64_t time_ns, const struct mapping_event *mapping)
{
	return time_ns >= blur->since_ns && time_ns < blur->until_ns &&
	       mapping->start >= blur->start && mapping->end <= blur->end &&
	       (blur->inode || !mapping->inode);
}

/* Returns whether that has changed any. */
static bool cover(struct flooder *flooder, uint64_t time_ns, const struct mapping_event *mapping)
{
	uint64_t start = mapping->start, end = mapping->end;
	struct blur *nearest = NULL, *unused = NULL;

	for (struct blur *blur = flooder->blurs; blur < flooder->blurs + FLOOD_BLURS; blur++) {
		if (covers(blur, time_ns, mapping))
			return false;
		if (time_ns >= blur->until_ns && !blur->is_untold)
			unused = blur;
		else if (!nearest || distance(blur, start, end) < distance(nearest, start, end))
			nearest = blur;
	}
	if (unused && (!nearest || distance(nearest, start, end) > NEAR_BYTES)) {
		*unused = (struct blur){ start,		 end, time_ns, time_ns + BLUR_NS,
					 mapping->inode, true };
		return true;
	}

	/* What has been told of it holds up to this mapping. */
	uint64_t since_ns = nearest->is_untold ? MIN(time_ns, nearest->since_ns) : time_ns;
	*nearest = (struct blur){ MIN(start, nearest->start),
				  MAX(end, nearest->end),
				  since_ns,
				  MAX(time_ns + BLUR_NS, nearest->until_ns),
				  nearest->inode ?: mapping->inode,
				  true };
	return true;
}

/* One that is reported within a blur could be replaced in silence. */
static bool is_in_blur(const struct flooder *flooder, uint64_t time_ns,
		       const struct mapping_event *mapping)
{
	for (size_t i = 0; time_ns < flooder->blurred_until_ns && i < FLOOD_BLURS; i++) {
		const struct blur *blur = &flooder->blurs[i];

		if (time_ns < blur->until_ns && mapping->start < blur->end &&
		    blur->start < mapping->end)
			return true;
	}
	return false;
}

/* How many mappings are not yet paid off, by the time at which they all will be. */
static uint64_t owed(uint64_t paid_ns, uint64_t cost_ns, uint64_t time_ns)
{
	return (paid_ns - MIN(paid_ns, time_ns)) / cost_ns;
}

static bool is_within_allowance(uint64_t *paid_ns, uint64_t cost_ns, uint64_t time_ns)
{
	uint64_t limit_ns = time_ns + SAVED_MAPPINGS * cost_ns;

	/* A flood pays too, so that none of it gets through until it has ebbed. */
	*paid_ns = MIN(MAX(*paid_ns, time_ns) + cost_ns, limit_ns + BLUR_NS);
	return *paid_ns <= limit_ns;
}

bool flood_guard_admits(struct flood_guard *guard, pid_t pid, uint64_t time_ns,
			const struct mapping_event *mapping)
{
	struct flooder *flooder = &guard->slots[(uint32_t)pid % FLOOD_SLOTS];

	if (flooder->pid != pid) {
		if (flooder->has_untold_blurs ||
		    owed(flooder->anonymous_paid_ns, ANONYMOUS_COST_NS, time_ns) +
				    owed(flooder->files_paid_ns, FILE_COST_NS, time_ns) >=
			    MAPPINGS_TO_KEEP_SLOT)
			return true;
		*flooder = (struct flooder){ .pid = pid };
	}

	bool is_allowed =
		mapping->inode ? is_within_allowance(&flooder->files_paid_ns, FILE_COST_NS, time_ns)
			       : is_within_allowance(&flooder->anonymous_paid_ns, ANONYMOUS_COST_NS,
						     time_ns);
	if (is_allowed && !is_in_blur(flooder, time_ns, mapping))
		return true;
	if (cover(flooder, time_ns, mapping)) {
		flooder->blurred_until_ns = MAX(flooder->blurred_until_ns, time_ns + BLUR_NS);
		guard->has_untold_blurs = flooder->has_untold_blurs = true;
	}
	return false;
}
