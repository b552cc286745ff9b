#include "profile/profile.h"

#include <string.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/memory_budget.h"
#include "profile/heap.h"

#define CUT_MARK "..."
#define NO_TEXT UINT32_MAX

/* What the costliest writer needs, besides copies of the names. */
#define WRITING_BYTES_PER_FRAME 512
#define WRITING_BYTES_PER_STACK 128
/* And what one needs on top of that if it builds its whole output in memory. */
#define BUFFERED_BYTES_PER_STACK 192
#define BUFFERED_STACK_COPIES 2
#define BUFFERED_BYTES_PER_MOMENT 48
#define STACKS_PER_MEASUREMENT 256
#define TIMELINE_ONE_IN 4 /* of the profile's limit, and on top of that */
#define MAX_TIMELINE_BYTES (256 * MIB)
#define TIMELINE_SHARE 16 /* of what a memory limit leaves */

/* Interned as bytes, so it has no padding. */
struct stored_frame {
	uint32_t name_id, file_id, line;
	uint16_t kind;
	uint8_t unnamed, is_library;
	uint32_t mapping_id, address[2];
	uint32_t system_name_id, start_line, unshown_id;
};

struct stored_mapping {
	uint64_t start, end, file_offset;
	uint32_t path_id, build_id;
};

struct stored_label {
	uint32_t key_id, text_id, number[2], unit_id;
};

/* A row for each stack, as far as needed. */
struct value_rows {
	int64_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct profile {
	size_t max_bytes;
	struct profile_info info;
	struct intern names, frames, mappings, label_sets;
	struct stack_store stacks;
	size_t total_depth; /* of all stacks */
	VECTOR(uint64_t) counts, counts_before; /* by stack id; the second only as far as needed */
	struct value_rows values, values_before;
	struct timeline timeline;
	VECTOR(uint32_t) key; /* of the stack in hand */

	size_t writing_bytes; /* promised under a memory limit, so that it can always be written */
};

static bool expects_buffered_writer;

void profile_expect_buffered_writer(void)
{
	expects_buffered_writer = true;
}

struct profile *profile_new(size_t max_bytes)
{
	struct profile *profile = xzalloc(sizeof(*profile));

	profile->max_bytes = max_bytes;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_done(&profile->names);
	intern_done(&profile->frames);
	stack_store_done(&profile->stacks);
	intern_done(&profile->mappings);
	intern_done(&profile->label_sets);
	vector_done(&profile->counts);
	vector_done(&profile->counts_before);
	profile_drop_columns(profile);
	profile_drop_times(profile);
	vector_done(&profile->key);
	memory_budget_promise(&profile->writing_bytes, 0);
	free(profile);
}

static uint32_t intern_name(struct profile *profile, const char *name)
{
	if (!name)
		return NO_TEXT;

	size_t len = strnlen(name, PROFILE_MAX_NAME_BYTES + 1);

	if (len <= PROFILE_MAX_NAME_BYTES)
		return intern_add(&profile->names, name, len);

	char cut[PROFILE_MAX_NAME_BYTES + 1];
	size_t kept = sizeof(cut) - sizeof(CUT_MARK);

	memcpy(cut, name, kept);
	memcpy(cut + kept, CUT_MARK, sizeof(CUT_MARK));
	return intern_add(&profile->names, cut, PROFILE_MAX_NAME_BYTES);
}

static const char *name_of(const struct profile *profile, uint32_t name_id)
{
	return name_id == NO_TEXT ? NULL : intern_get(&profile->names, name_id).bytes;
}

/* A copy of text that lasts as long as the profile; NULL for NULL. */
static const char *keep_text(struct profile *profile, const char *text)
{
	return name_of(profile, intern_name(profile, text));
}

static void keep_column(struct profile *profile, struct column *column)
{
	column->type = keep_text(profile, column->type);
	column->unit = keep_text(profile, column->unit);
	column->quantity = column_quantity(column->type, column->unit);
}

void profile_drop_columns(struct profile *profile)
{
	vector_done(&profile->values);
	vector_done(&profile->values_before);
	profile->info.column_count = 0;
}

void profile_set_info(struct profile *profile, const struct profile_info *info)
{
	struct profile_info *kept = &profile->info;
	const char **texts[] = { &kept->title,
				 &kept->host,
				 &kept->event,
				 &kept->focus,
				 &kept->foreign.drop_frames,
				 &kept->foreign.keep_frames };

	if (info->column_count != kept->column_count)
		profile_drop_columns(profile);
	*kept = *info;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = keep_text(profile, *texts[i]);
	keep_column(profile, &kept->counted);
	keep_column(profile, &kept->weighed);
	keep_column(profile, &kept->spaced);
	for (size_t i = 0; i < kept->column_count; i++)
		keep_column(profile, &kept->columns[i]);
}

const struct profile_info *profile_info(const struct profile *profile)
{
	return &profile->info;
}

uint32_t profile_intern_frame(struct profile *profile, struct frame frame)
{
	struct stored_frame stored = { .name_id = intern_name(profile, frame.name),
				       .file_id = intern_name(profile, frame.file),
				       .line = frame.line,
				       .kind = (uint16_t)frame.kind,
				       .unnamed = frame.unnamed,
				       .is_library = frame.is_library,
				       .mapping_id = frame.mapping_id,
				       .system_name_id = intern_name(profile, frame.system_name),
				       .start_line = frame.start_line,
				       .unshown_id = intern_name(profile, frame.unshown) };

	memcpy(stored.address, &frame.address, sizeof(frame.address));
	return intern_add(&profile->frames, &stored, sizeof(stored));
}

const char *profile_marker_name(enum marker marker)
{
	static const char *const names[MARKER_COUNT] = {
		[MARKER_TRUNCATED] = "[truncated]", [MARKER_UNKNOWN] = "[unknown]",
		[MARKER_EXEC] = "[exec]",	    [MARKER_EXIT] = "[exit]",
		[MARKER_SLEEP] = "[sleep]",	    [MARKER_IO_WAIT] = "[io-wait]",
		[MARKER_RUNNABLE] = "[runnable]",   [MARKER_THROTTLED] = "[throttled]",
		[MARKER_WOKEN_BY] = "[woken by]",   [MARKER_INTERRUPT] = "[interrupt]",
	};

	return names[marker];
}

enum marker profile_marker_named(const char *name)
{
	enum marker marker = 0;

	while (marker < MARKER_COUNT && strcmp(name, profile_marker_name(marker)) != 0)
		marker++;
	return marker;
}

enum marker profile_marker_at(const struct profile *profile, struct stack stack, size_t place)
{
	const struct stored_frame *stored =
		intern_get(&profile->frames, frame_path_at(stack.frames, place)).bytes;

	return stored->kind == FRAME_MARKER
		       ? profile_marker_named(name_of(profile, stored->name_id))
		       : MARKER_NONE;
}

uint32_t profile_marker(struct profile *profile, enum marker marker)
{
	struct frame frame = { .name = profile_marker_name(marker),
			       .kind = FRAME_MARKER,
			       .unnamed = marker == MARKER_UNKNOWN };

	return profile_intern_frame(profile, frame);
}

uint32_t profile_intern_mapping(struct profile *profile, struct profile_mapping mapping)
{
	struct stored_mapping stored = { mapping.start, mapping.end, mapping.file_offset,
					 intern_name(profile, mapping.path),
					 intern_name(profile, mapping.build_id) };

	return intern_add(&profile->mappings, &stored, sizeof(stored)) + 1;
}

uint32_t profile_intern_labels(struct profile *profile, const struct label *labels, size_t count)
{
	if (!count)
		return PROFILE_NONE;

	profile->key.count = 0;
	for (size_t i = 0; i < count; i++) {
		vector_push(&profile->key, intern_name(profile, labels[i].key));
		vector_push(&profile->key, intern_name(profile, labels[i].text));
		vector_push(&profile->key, (uint32_t)labels[i].number);
		vector_push(&profile->key, (uint32_t)((uint64_t)labels[i].number >> 32));
		vector_push(&profile->key, intern_name(profile, labels[i].unit));
	}
	return intern_add(&profile->label_sets, profile->key.items,
			  count * sizeof(struct stored_label)) +
	       1;
}

static void promise_writing(struct profile *profile)
{
	size_t stacks = profile->stacks.stacks.count;
	size_t frames = intern_count(&profile->frames) + intern_count(&profile->mappings) +
			intern_count(&profile->label_sets);
	size_t bytes = 3 * intern_memory_bytes(&profile->names) + frames * WRITING_BYTES_PER_FRAME +
		       stacks * WRITING_BYTES_PER_STACK;

	if (expects_buffered_writer)
		bytes += stacks * BUFFERED_BYTES_PER_STACK +
			 profile->timeline.count * BUFFERED_BYTES_PER_MOMENT +
			 BUFFERED_STACK_COPIES * profile->total_depth * sizeof(uint32_t);
	if (stacks % STACKS_PER_MEASUREMENT == 0)
		memory_budget_measure_room();
	memory_budget_promise(&profile->writing_bytes, bytes);
}

static void add_row(struct value_rows *rows, size_t width, uint32_t stack_id, const int64_t *values)
{
	while (values && rows->count < (stack_id + 1) * width)
		vector_push(rows, 0);
	for (size_t i = 0; values && i < width; i++) {
		int64_t *sum = &rows->items[stack_id * width + i];

		if (__builtin_add_overflow(*sum, values[i], sum))
			*sum = values[i] < 0 ? -INT64_MAX : INT64_MAX;
	}
}

static const int64_t *row_of(const struct value_rows *rows, size_t width, uint32_t stack_id)
{
	return stack_id * width < rows->count ? rows->items + stack_id * width : NULL;
}

void profile_add_values(struct profile *profile, uint32_t stack_id, const int64_t *values,
			const int64_t *values_before)
{
	add_row(&profile->values, profile->info.column_count, stack_id, values);
	add_row(&profile->values_before, profile->info.column_count, stack_id, values_before);
}

uint32_t profile_add_stack(struct profile *profile, struct stack stack)
{
	uint32_t *key = vector_reserve(&profile->key, 1 + stack.depth);

	for (size_t i = 0; i < stack.depth; i++)
		key[i] = frame_path_at(stack.frames, i);

	uint32_t id = stack_store_add(&profile->stacks, stack.labels_id, key, stack.depth);

	if (id == profile->counts.count) {
		vector_push(&profile->counts, 0);
		profile->total_depth += stack.depth;
		if (memory_budget_is_limited())
			promise_writing(profile);
	}
	profile->counts.items[id] += stack.count;
	profile_add_values(profile, id, stack.values, stack.values_before);
	if (!stack.count_before)
		return id;
	while (profile->counts_before.count <= id)
		vector_push(&profile->counts_before, 0);
	profile->counts_before.items[id] += stack.count_before;
	return id;
}

void profile_add(struct profile *profile, const struct frame_ids *stack, uint64_t count)
{
	profile_add_stack(profile, (struct stack){ .frames = frame_path_over(stack->items),
						   .depth = stack->count,
						   .count = count });
}

void profile_multiply_counts(struct profile *profile, uint64_t factor)
{
	vector_for_each(count, &profile->counts)
		*count *= factor;
	vector_for_each(count, &profile->counts_before)
		*count *= factor;
	vector_for_each(value, &profile->values)
		*value *= (int64_t)factor;
	vector_for_each(moment, &profile->timeline)
		moment->value *= factor;
}

void profile_add_moment(struct profile *profile, struct moment moment)
{
	if (moment.value)
		timeline_add(&profile->timeline, moment,
			     memory_budget_share(
				     TIMELINE_SHARE,
				     MIN(profile->max_bytes / TIMELINE_ONE_IN, MAX_TIMELINE_BYTES)),
			     profile->counts.count);
}

void profile_note_grain(struct profile *profile, uint64_t grain_us)
{
	profile->timeline.grain_us = MAX(profile->timeline.grain_us, grain_us);
}

void profile_coarsen_times(struct profile *profile, size_t max_moments)
{
	timeline_coarsen(&profile->timeline, max_moments);
}

void profile_drop_times(struct profile *profile)
{
	vector_done(&profile->timeline);
	profile->timeline.grain_us = 0;
}

void profile_spread_over_range(struct profile *profile)
{
	struct time_range range = profile_range(profile);

	if (profile_has_times(profile) || range.from_us == range.until_us || profile->info.is_diff)
		return;
	/* A heap is a state at the end, and has not come about evenly. */
	if (heap_is_counted(&profile->info))
		return;
	for (uint32_t id = 0; id < profile->counts.count; id++)
		profile_add_moment(profile,
				   (struct moment){ range.from_us, range.until_us - range.from_us,
						    profile->counts.items[id], .stack_id = id });
	if (profile_has_times(profile))
		profile_note_grain(profile, range.until_us - range.from_us);
}

void profile_date_times(struct profile *profile, uint64_t start_ns)
{
	struct time_range range = profile_range(profile);

	timeline_place(&profile->timeline, (int64_t)(range.from_us - start_ns / NS_PER_US), range);
}

const struct timeline *profile_timeline(const struct profile *profile)
{
	return &profile->timeline;
}

bool profile_has_times(const struct profile *profile)
{
	return profile->timeline.count;
}

struct time_range profile_range(const struct profile *profile)
{
	uint64_t start_ns = profile->info.start_unix_ns, end_ns;

	if (!start_ns || __builtin_add_overflow(start_ns, profile->info.duration_ns, &end_ns) ||
	    end_ns > INT64_MAX)
		return (struct time_range){ 0 };
	/* Rounded up, so that no moment is dated before the start. */
	return (struct time_range){ howmany(start_ns, NS_PER_US), howmany(end_ns, NS_PER_US) };
}

size_t profile_memory_bytes(const struct profile *profile)
{
	return intern_memory_bytes(&profile->names) + intern_memory_bytes(&profile->frames) +
	       intern_memory_bytes(&profile->mappings) + intern_memory_bytes(&profile->label_sets) +
	       stack_store_memory_bytes(&profile->stacks) +
	       (profile->counts.capacity + profile->counts_before.capacity +
		profile->values.capacity + profile->values_before.capacity) *
		       sizeof(uint64_t);
}

/* Under a memory limit, a profile and the writing of it may take half of what is shared. */
static bool has_used_eighths(const struct profile *profile, size_t eighths)
{
	size_t bytes = profile_memory_bytes(profile), share = memory_budget_share(2, SIZE_MAX);

	return bytes >= profile->max_bytes - profile->max_bytes / 8 * (8 - eighths) ||
	       bytes + profile->writing_bytes >= share / 8 * eighths;
}

bool profile_is_full(const struct profile *profile)
{
	return has_used_eighths(profile, 7) || !memory_budget_room();
}

bool profile_has_used_reserve(const struct profile *profile)
{
	return has_used_eighths(profile, 8);
}

size_t profile_frame_count(const struct profile *profile)
{
	return intern_count(&profile->frames);
}

struct frame profile_frame(const struct profile *profile, uint32_t frame_id)
{
	const struct stored_frame *stored = intern_get(&profile->frames, frame_id).bytes;
	struct frame frame = { .name = name_of(profile, stored->name_id),
			       .kind = (enum frame_kind)stored->kind,
			       .unnamed = stored->unnamed,
			       .is_library = stored->is_library,
			       .file = name_of(profile, stored->file_id),
			       .line = stored->line,
			       .mapping_id = stored->mapping_id,
			       .system_name = name_of(profile, stored->system_name_id),
			       .start_line = stored->start_line,
			       .unshown = name_of(profile, stored->unshown_id) };

	memcpy(&frame.address, stored->address, sizeof(frame.address));
	return frame;
}

size_t profile_stack_count(const struct profile *profile)
{
	return profile->stacks.stacks.count;
}

struct stack profile_stack(const struct profile *profile, uint32_t stack_id)
{
	const struct stored_stack *stored = &profile->stacks.stacks.items[stack_id];
	size_t width = profile->info.column_count;

	return (struct stack){ .frames = stack_store_path(&profile->stacks, stack_id),
			       .depth = stored->depth,
			       .labels_id = stored->labels_id,
			       .count = profile->counts.items[stack_id],
			       .count_before = stack_id < profile->counts_before.count
						       ? profile->counts_before.items[stack_id]
						       : 0,
			       .values = row_of(&profile->values, width, stack_id),
			       .values_before = row_of(&profile->values_before, width, stack_id),
			       .id = stack_id };
}

size_t profile_root_count(const struct profile *profile, struct stack stack)
{
	size_t count = 0;

	while (count < stack.depth &&
	       profile_frame(profile, frame_path_at(stack.frames, count)).kind == FRAME_ROOT)
		count++;
	return count;
}

uint64_t profile_stack_part(const struct profile *profile, struct stack stack,
			    enum quantity quantity)
{
	const struct profile_info *info = &profile->info;

	if (info->counted.quantity == quantity)
		return stack.count;
	for (size_t i = 0; stack.values && i < info->column_count; i++) {
		if (info->columns[i].quantity == quantity)
			return MIN((uint64_t)MAX(stack.values[i], 0), stack.count);
	}
	return 0;
}

size_t profile_mapping_count(const struct profile *profile)
{
	return intern_count(&profile->mappings);
}

struct profile_mapping profile_mapping(const struct profile *profile, uint32_t mapping_id)
{
	struct stored_mapping stored;

	memcpy(&stored, intern_get(&profile->mappings, mapping_id - 1).bytes, sizeof(stored));
	return (struct profile_mapping){ name_of(profile, stored.path_id),
					 name_of(profile, stored.build_id), stored.start,
					 stored.end, stored.file_offset };
}

size_t profile_label_set_count(const struct profile *profile)
{
	return intern_count(&profile->label_sets);
}

size_t profile_label_count(const struct profile *profile, uint32_t labels_id)
{
	if (labels_id == PROFILE_NONE)
		return 0;
	return intern_get(&profile->label_sets, labels_id - 1).len / sizeof(struct stored_label);
}

struct label profile_label(const struct profile *profile, uint32_t labels_id, size_t index)
{
	const struct stored_label *set = intern_get(&profile->label_sets, labels_id - 1).bytes;
	const struct stored_label *stored = &set[index];

	return (struct label){ name_of(profile, stored->key_id), name_of(profile, stored->text_id),
			       (int64_t)((uint64_t)stored->number[1] << 32 | stored->number[0]),
			       name_of(profile, stored->unit_id) };
}

const char *profile_label_text(const struct profile *profile, uint32_t labels_id, const char *key)
{
	for (size_t i = 0; i < profile_label_count(profile, labels_id); i++) {
		struct label label = profile_label(profile, labels_id, i);

		if (label.key && strcmp(label.key, key) == 0)
			return label.text;
	}
	return NULL;
}
