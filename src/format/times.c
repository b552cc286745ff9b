#include "format/times.h"

#include "base/table.h"

/* Well within a sampling period. Finer times would be noise, which takes room. */
#define USUAL_TICK_US 100
#define MAX_USUAL_HZ 2000
#define MAX_TICK_US 1000000

struct packer {
	struct packed_times *out;
	size_t zeros[TIMES_COLUMN_COUNT]; /* at a column's start, which are not written yet */
	struct table place_of_tid;
};

static void put(struct packer *packer, enum times_column column, uint64_t number)
{
	struct bytes *bytes = &packer->out->columns[column];

	if (!number && !bytes->count && column != TIMES_STACKS) {
		packer->zeros[column]++;
		return;
	}
	for (; packer->zeros[column]; packer->zeros[column]--)
		vector_push(bytes, 0);
	for (; number >= 0x80; number >>= 7)
		vector_push(bytes, (uint8_t)(number | 0x80));
	vector_push(bytes, (uint8_t)number);
}

static uint64_t code_of_length(uint64_t length_us, uint64_t value)
{
	return length_us == value ? 1 : length_us + (length_us != 0);
}

static uint32_t code_of_thread(struct packer *packer, uint32_t tid)
{
	uint32_t *place = table_insert(&packer->place_of_tid, &tid, NULL);

	if (!*place) {
		*place = (uint32_t)packer->place_of_tid.count;
		put(packer, TIMES_TIDS, tid);
	}
	return *place;
}

void times_pack(const struct profile *profile, const uint32_t *numbers, struct packed_times *out)
{
	AUTO(free)
	uint32_t *last_tids = xcalloc(profile_stack_count(profile) + 1, sizeof(*last_tids));
	const struct timeline *timeline = profile_timeline(profile);
	struct packer packer = { out, .place_of_tid = TABLE_OF(uint32_t, uint32_t) };
	uint64_t origin_us = profile_range(profile).from_us, last_tick = 0, next_number = 0;

	*out = (struct packed_times){ .count = timeline->count,
				      .tick_us = profile_info(profile)->frequency_hz > MAX_USUAL_HZ
							 ? 1
							 : USUAL_TICK_US };
	vector_for_each(moment, timeline) {
		uint64_t number = numbers[moment->stack_id];
		uint64_t tick = (moment->start_us - origin_us) / out->tick_us;
		uint32_t *last_tid = &last_tids[moment->stack_id];

		put(&packer, TIMES_STACKS, number == next_number ? 0 : number + 1);
		put(&packer, TIMES_STARTS,
		    tick >= last_tick ? 2 * (tick - last_tick) : 2 * (last_tick - tick) - 1);
		put(&packer, TIMES_VALUES, moment->value - 1);
		put(&packer, TIMES_SPANS, code_of_length(moment->span_us, moment->value));
		put(&packer, TIMES_WAITS, moment->waits);
		put(&packer, TIMES_LONGEST, code_of_length(moment->longest_us, moment->value));
		put(&packer, TIMES_THREADS,
		    moment->tid == *last_tid ? 0 : code_of_thread(&packer, moment->tid));
		next_number = MAX(next_number, number + 1);
		last_tick = tick;
		*last_tid = moment->tid;
	}
	table_done(&packer.place_of_tid);
}

void packed_times_done(struct packed_times *times)
{
	for (size_t i = 0; i < TIMES_COLUMN_COUNT; i++)
		vector_done(&times->columns[i]);
}

struct unpacker {
	struct stored_times times;
	bool is_empty[TIMES_COLUMN_COUNT];
	struct time_range range;
	VECTOR(uint32_t) tids;
	uint32_t *last_tids; /* by number */
	uint64_t tick, next_number;
};

static uint64_t get(struct unpacker *unpacker, enum times_column column)
{
	return unpacker->is_empty[column] ? 0 : cursor_uleb(&unpacker->times.columns[column]);
}

static uint64_t length_of_code(uint64_t code, uint64_t value)
{
	return code == 1 ? value : code - (code != 0);
}

static bool read_thread(struct unpacker *unpacker, uint64_t number, struct moment *moment)
{
	uint64_t code = get(unpacker, TIMES_THREADS);

	if (code == unpacker->tids.count + 1)
		vector_push(&unpacker->tids, (uint32_t)get(unpacker, TIMES_TIDS));
	if (code > unpacker->tids.count)
		return false;
	if (code)
		unpacker->last_tids[number] = unpacker->tids.items[code - 1];
	moment->tid = unpacker->last_tids[number];
	return true;
}

static bool read_moment(struct unpacker *unpacker, const struct frame_ids *stack_ids,
			struct moment *moment)
{
	uint64_t length_us = unpacker->range.until_us - unpacker->range.from_us;
	uint64_t code = get(unpacker, TIMES_STACKS), step = get(unpacker, TIMES_STARTS);
	uint64_t number = code ? code - 1 : unpacker->next_number;

	unpacker->tick += step % 2 ? -(step / 2) - 1 : step / 2;
	if (number >= stack_ids->count || unpacker->tick > length_us / unpacker->times.tick_us)
		return false;
	unpacker->next_number = MAX(unpacker->next_number, number + 1);

	uint64_t offset_us = MIN(unpacker->tick * unpacker->times.tick_us, length_us - 1);
	uint64_t value = get(unpacker, TIMES_VALUES) + 1;
	uint64_t span_us = length_of_code(get(unpacker, TIMES_SPANS), value);

	*moment =
		(struct moment){ .start_us = unpacker->range.from_us + offset_us,
				 .span_us = MIN(span_us, length_us - offset_us),
				 .value = value,
				 .longest_us = length_of_code(get(unpacker, TIMES_LONGEST), value),
				 .waits = (uint32_t)get(unpacker, TIMES_WAITS),
				 .stack_id = stack_ids->items[number] };
	return read_thread(unpacker, number, moment);
}

bool times_unpack(struct stored_times times, const struct frame_ids *stack_ids,
		  struct profile *profile)
{
	size_t stack_count = profile_stack_count(profile);
	AUTO(free) uint64_t *sums = xcalloc(stack_count + 1, sizeof(*sums));
	AUTO(free) uint32_t *last_tids = xcalloc(stack_ids->count + 1, sizeof(*last_tids));
	struct unpacker unpacker = { times, .range = profile_range(profile),
				     .last_tids = last_tids };
	bool is_sound = times.tick_us && times.tick_us <= MAX_TICK_US &&
			times.count <= times.columns[TIMES_STACKS].left &&
			unpacker.range.from_us < unpacker.range.until_us;

	for (size_t i = 0; i < TIMES_COLUMN_COUNT; i++)
		unpacker.is_empty[i] = !times.columns[i].left;
	for (uint64_t i = 0; is_sound && i < times.count; i++) {
		struct moment moment;

		is_sound = read_moment(&unpacker, stack_ids, &moment) &&
			   !__builtin_add_overflow(sums[moment.stack_id], moment.value,
						   &sums[moment.stack_id]);
		if (is_sound)
			profile_add_moment(profile, moment);
	}
	for (size_t i = 0; i < TIMES_COLUMN_COUNT; i++)
		is_sound &= !unpacker.times.columns[i].failed;
	for (uint32_t id = 0; is_sound && id < stack_count; id++)
		is_sound = sums[id] == profile_stack(profile, id).count;
	if (!is_sound)
		profile_drop_times(profile);
	vector_done(&unpacker.tids);
	return is_sound;
}
