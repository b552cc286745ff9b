/* The tables are unpacked at once, and the samples, which are the bulk, one at a time. */
#include "format/pprof/read.h"

#include <errno.h>
#include <inttypes.h>
#include <pprof.pb-c.h>

#include "base/cursor.h"
#include "base/table.h"
#include "base/utf8.h"
#include "format/collapsed/count.h"
#include "format/pprof/extras.h"
#include "format/proto/tables.h"
#include "format/times.h"
#include "profile/counts.h"
#include "profile/unshown.h"
#include "profile/waits.h"

#define MAX_DEPTH 100000
#define MAX_LABELS 1024
#define MAX_SAMPLE_BYTES (2 * MIB)
/*
 * Few bytes can stand for a great deal, through gzip and then through references. So memory and
 * work are granted by the size of the file, at rates far above those of real profiles.
 */
#define FREE_TABLE_BYTES (64 * MIB) /* once unpacked */
#define TABLE_BYTES_PER_FILE_BYTE 256
#define MAX_TABLE_BYTES GIB
#define MALLOC_OVERHEAD 24
#define FREE_WORK (256 * MIB) /* its unit is a byte of a name that is looked up */
#define WORK_PER_PLAIN_BYTE 64
#define WORK_PER_FILE_BYTE 2048
#define WORK_OF_FRAME 8
#define WORK_OF_SAMPLE 64
#define WORK_OF_MOMENT 32
#define SNIFFED_BYTES 256
#define CONVINCING_FIELDS 16

#define FIELD_SAMPLE 2
#define FIELD_START 9
#define FIELD_DURATION 10
#define LAST_KNOWN_FIELD 15

struct field {
	uint64_t number;
	bool has_length;
	struct cursor whole, contents;
};

struct span {
	size_t first, count; /* in location_frames, outermost first */
};

struct reader {
	struct cursor input;
	uint64_t file_bytes, work_left;
	struct profile *profile;
	struct profile_info info;
	Pprof__Profile *tables;
	const char *sample_index; /* that the user has chosen, or NULL */
	bool lacks_chosen_type;
	size_t column; /* of a sample's values, the one that is its count */
	bool is_timed; /* its values are read as microseconds */
	int64_t divisor; /* which gives those */
	uint64_t total, total_before, recorded_time;
	const char *fault; /* the first; reading goes on to the end of the entry */

	VECTOR(char *) strings;
	struct table mappings, functions, locations; /* by id: a mapping's id, a frame, a span */
	struct frame_ids location_frames, stack, stack_of_sample;
	VECTOR(struct label) labels;
};

static bool next_field(struct cursor *cur, struct field *field)
{
	if (!cur->left)
		return false;

	struct cursor start = *cur;
	uint64_t tag = cursor_uleb(cur);
	uint64_t wire_type = tag & 7;

	*field = (struct field){ .number = tag >> 3 };
	field->has_length = wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	if (field->has_length)
		field->contents = cursor_take(cur, cursor_uleb(cur));
	else if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
		cursor_uleb(cur);
	else if (wire_type == PROTOBUF_C_WIRE_TYPE_64BIT)
		cursor_skip(cur, 8);
	else if (wire_type == PROTOBUF_C_WIRE_TYPE_32BIT)
		cursor_skip(cur, 4);
	else
		cursor_fail(cur);
	field->whole = cursor_take(&start, start.left - cur->left);
	return !cur->failed;
}

/* Text can pass for fields, but is sparing with the control bytes that tags and lengths are. */
bool pprof_is_likely(const uint8_t *bytes, size_t len)
{
	struct cursor cur = cursor_over(bytes, len);
	size_t fields = 0, controls = 0;
	bool has_empty_string = false;

	for (struct field field; next_field(&cur, &field); fields++) {
		if (!field.number || (fields < 2 && field.number > LAST_KNOWN_FIELD))
			return false;
		has_empty_string |= field.number == 6 && field.has_length && !field.contents.left;
	}
	if (has_empty_string && (!cur.failed || fields >= CONVINCING_FIELDS))
		return true;
	for (size_t i = 0; i < MIN(len, SNIFFED_BYTES); i++)
		controls += bytes[i] && bytes[i] < '\t';
	return fields >= 2 && controls >= 4;
}

static void fail(struct reader *reader, const char *fault)
{
	if (!reader->fault)
		reader->fault = fault;
}

static void spend(struct reader *reader, uint64_t work)
{
	if (work > reader->work_left)
		fail(reader,
		     "it expands to far more frames and names than a profile of its size; if you trust it, pipe it through zcat");
	reader->work_left -= MIN(work, reader->work_left);
}

static void spend_on(struct reader *reader, const char *text)
{
	spend(reader, text ? strlen(text) : 0);
}

static void check_room(struct reader *reader)
{
	if (profile_is_full(reader->profile))
		fail(reader, "it has more stacks than fit in the memory limit");
}

static void *allocate_within(void *budget, size_t size)
{
	size_t *left = budget;

	*left -= MIN(*left, size + MALLOC_OVERHEAD);
	return *left ? malloc(size) : NULL;
}

static void release(void *budget, void *memory)
{
	free(memory);
}

static void unpack_tables(struct reader *reader)
{
	VECTOR(uint8_t) bytes = { 0 };
	struct cursor cur = reader->input;
	size_t budget = MIN(FREE_TABLE_BYTES + TABLE_BYTES_PER_FILE_BYTE * reader->file_bytes,
			    MAX_TABLE_BYTES);

	for (struct field field; budget && next_field(&cur, &field);) {
		if (field.number == FIELD_SAMPLE)
			continue;

		size_t len = field.whole.left;

		budget -= MIN(budget, len + MALLOC_OVERHEAD);
		if (!budget)
			break;
		vector_reserve(&bytes, bytes.count + len);
		cursor_copy(&field.whole, bytes.items + bytes.count, len);
		bytes.count += len;
	}
	if (!cur.failed && bytes.count && budget)
		reader->tables = pprof__profile__unpack(
			&(ProtobufCAllocator){ allocate_within, release, &budget }, bytes.count,
			bytes.items);
	vector_done(&bytes);
	if (!reader->tables)
		fail(reader,
		     budget ? "it is damaged or cut short"
			    : "its tables take over 1 GiB, or far more than those of a profile of its size");
}

static void read_strings(struct reader *reader)
{
	for (size_t i = 0; i < reader->tables->n_strings; i++) {
		ProtobufCBinaryData from = reader->tables->strings[i];
		size_t len = MIN(from.len, 2 * (size_t)PROFILE_MAX_NAME_BYTES);
		char *text = xzalloc(len + 1);

		for (size_t at = 0; at < len; at++)
			text[at] = (char)(from.data[at] ? from.data[at] : '?');
		vector_push(&reader->strings, text);
	}
	if (!reader->strings.count || reader->strings.items[0][0])
		fail(reader, "its strings do not start with an empty one");
}

static const char *string_at(struct reader *reader, uint64_t index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	fail(reader, "it refers to a string that it lacks");
	return "";
}

static void *define(struct reader *reader, struct table *table, uint64_t id)
{
	bool added;
	void *value = table_insert(table, &id, &added);

	if (!added)
		fail(reader, "it gives one id to two entries");
	return value;
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *from)
{
	struct profile_mapping mapping = { string_at(reader, from->path),
					   string_at(reader, from->build_id), from->start,
					   from->end, from->file_offset };

	spend_on(reader, mapping.path);
	spend_on(reader, mapping.build_id);
	*(uint32_t *)define(reader, &reader->mappings, from->id) =
		profile_intern_mapping(reader->profile, mapping);
}

static void read_function(struct reader *reader, const Pprof__Function *from)
{
	const char *name = string_at(reader, from->name);
	const char *system_name = string_at(reader, from->system_name);
	const char *file = string_at(reader, from->file);
	struct frame frame = { .name = name[0] ? name : system_name,
			       .kind = FRAME_NATIVE,
			       .file = file[0] ? file : NULL };

	if (from->start_line > 0 && from->start_line <= UINT32_MAX)
		frame.start_line = (uint32_t)from->start_line;
	spend_on(reader, frame.name);
	pprof_read_system_name(system_name, &frame);
	*(struct frame *)define(reader, &reader->functions, from->id) = frame;
}

/* "libz.so.1+0x3a10", by the offset in the file; or the bare address. From malloc(). */
static char *name_of_place(struct profile_mapping mapping, uint64_t address)
{
	if (!mapping.path[0] || address < mapping.start)
		return address ? xasprintf("0x%" PRIx64, address) : xstrdup("[unknown]");

	const char *slash = strrchr(mapping.path, '/');

	return xasprintf("%s+0x%" PRIx64, slash ? slash + 1 : mapping.path,
			 address - mapping.start + mapping.file_offset);
}

/* line is NULL where the location has none. */
static void add_frame(struct reader *reader, const Pprof__Location *location,
		      const Pprof__Line *line, bool is_inlined)
{
	const uint32_t *mapping_id = table_find(&reader->mappings, &location->mapping_id);
	const struct frame *function =
		line ? table_find(&reader->functions, &line->function_id) : NULL;
	struct frame frame = function ? *function : (struct frame){ "", .kind = FRAME_NATIVE };
	struct profile_mapping mapping = mapping_id ? profile_mapping(reader->profile, *mapping_id)
						    : (struct profile_mapping){ .path = "" };
	AUTO(free) char *place = frame.name[0] ? NULL : name_of_place(mapping, location->address);

	if (line && line->function_id && !function)
		fail(reader, "it refers to a function that it lacks");
	if (place) {
		frame.name = place;
		frame.unnamed = true;
	}
	if (frame.kind == FRAME_NATIVE && is_inlined)
		frame.kind = FRAME_INLINED;
	if (frame.kind == FRAME_NATIVE && strncmp(mapping.path, "[kernel", strlen("[kernel")) == 0)
		frame.kind = FRAME_KERNEL;
	if (line && line->line > 0 && line->line <= UINT32_MAX)
		frame.line = (uint32_t)line->line;
	frame.mapping_id = mapping_id ? *mapping_id : PROFILE_NONE;
	frame.address = location->address;
	spend_on(reader, place ? mapping.path : frame.name);
	spend_on(reader, frame.file);
	spend_on(reader, frame.system_name);
	vector_push(&reader->location_frames, profile_intern_frame(reader->profile, frame));
}

/* False unless the location was written from one frame and its unshown calls. */
static bool add_folded_frame(struct reader *reader, const Pprof__Location *location)
{
	const uint32_t *mapping_id = table_find(&reader->mappings, &location->mapping_id);
	char unshown[PROFILE_MAX_NAME_BYTES + 1];
	struct frame frame = { .kind = FRAME_NATIVE,
			       .address = location->address,
			       .unshown = unshown };

	unshown[0] = '\0';
	for (size_t i = location->n_lines; i-- > 0;) {
		const Pprof__Line *line = location->lines[i];
		const struct frame *function = table_find(&reader->functions, &line->function_id);

		if (!function || !pprof_is_unshown(*function))
			return false;
		spend_on(reader, function->name);
		spend_on(reader, function->file);
		if (!unshown_append(unshown, (struct unshown_call){ function->name, function->file,
								    (uint32_t)line->line,
								    function->start_line }))
			return false;
		frame.name = frame.name ?: function->name;
	}
	if (!frame.name)
		return false;
	frame.mapping_id = mapping_id ? *mapping_id : PROFILE_NONE;
	vector_push(&reader->location_frames, profile_intern_frame(reader->profile, frame));
	return true;
}

static void read_location(struct reader *reader, const Pprof__Location *from)
{
	if (from->n_lines > PROTO_MAX_LINES) {
		fail(reader, "a location has over 1,024 inlined functions");
		return;
	}

	size_t first = reader->location_frames.count;
	bool is_folded = add_folded_frame(reader, from);

	*(struct span *)define(reader, &reader->locations, from->id) =
		(struct span){ first, is_folded ? 1 : MAX(from->n_lines, 1) };
	if (!from->n_lines)
		add_frame(reader, from, NULL, false);
	for (size_t i = from->n_lines; !is_folded && i-- > 0;)
		add_frame(reader, from, from->lines[i], i + 1 < from->n_lines);
	check_room(reader);
}

/* Returns whether visit held for all. */
static bool for_each_sample(struct reader *reader,
			    bool (*visit)(struct reader *reader, const Pprof__Sample *sample))
{
	struct cursor cur = reader->input;
	bool holds = true;

	for (struct field field; holds && !reader->fault && next_field(&cur, &field);) {
		if (field.number != FIELD_SAMPLE)
			continue;
		if (field.contents.left > MAX_SAMPLE_BYTES) {
			fail(reader, "a sample takes over 2 MiB");
			break;
		}
		spend(reader, WORK_OF_SAMPLE);

		Pprof__Sample *sample =
			pprof__sample__unpack(NULL, field.contents.left, field.contents.pos);

		if (!sample || !sample->n_values ||
		    sample->n_values != reader->tables->n_sample_types)
			fail(reader, "a sample is damaged, or lacks one value for each type");
		else
			holds = visit(reader, sample);
		pprof__sample__free_unpacked(sample, NULL);
	}
	return holds;
}

static struct column read_column(struct reader *reader, const Pprof__ValueType *type)
{
	return (struct column){ .type = string_at(reader, type->type),
				.unit = string_at(reader, type->unit) };
}

static bool is_weighed_by_period(struct reader *reader, const Pprof__Sample *sample)
{
	return sample->values[1] == pprof_weigh(sample->values[0], reader->tables->period);
}

static bool find_column(struct reader *reader, const char *type)
{
	for (size_t i = 0; type[0] && i < reader->tables->n_sample_types; i++) {
		if (strcmp(string_at(reader, reader->tables->sample_types[i]->type), type) == 0) {
			reader->column = i;
			return true;
		}
	}
	return false;
}

static void find_chosen_column(struct reader *reader)
{
	const char *index = reader->sample_index;

	if (find_column(reader, index))
		return;
	reader->column = strtoull(index, NULL, 10);
	if (index[0] && !index[strspn(index, "0123456789")] &&
	    reader->column < reader->tables->n_sample_types)
		return;
	reader->column = 0;
	reader->lacks_chosen_type = !reader->fault;
	fail(reader, "it lacks the chosen sample type");
}

static int refuse_sample_index(struct reader *reader, struct error *err)
{
	char types[512] = "";

	for (size_t i = 0; i < MIN(reader->tables->n_sample_types, PROFILE_MAX_COLUMNS); i++)
		snprintf(types + strlen(types), sizeof(types) - strlen(types), "%s%s",
			 i ? ", " : "", string_at(reader, reader->tables->sample_types[i]->type));
	utf8_make_printable(types, strlen(types));
	return error_usage(err, -EINVAL, "it has no sample type '%s'; --sample-index takes %s",
			   reader->sample_index, types);
}

static void choose_column(struct reader *reader)
{
	const Pprof__Profile *tables = reader->tables;
	const char *usual = string_at(reader, tables->default_sample_type);

	if (!tables->n_sample_types)
		return;
	if (reader->sample_index)
		find_chosen_column(reader);
	else if (!find_column(reader, usual))
		reader->column = tables->n_sample_types - 1;
	if (tables->n_sample_types == 2 && tables->period &&
	    !(reader->sample_index && reader->column) &&
	    for_each_sample(reader, is_weighed_by_period)) {
		reader->column = 0;
		reader->info.weighed = read_column(reader, tables->sample_types[1]);
		reader->info.period = tables->period;
	}
	reader->info.counted = read_column(reader, tables->sample_types[reader->column]);
	pprof_read_unit(reader->info.counted.unit, &reader->info);
}

static bool is_in_microseconds(struct reader *reader, const Pprof__Sample *sample)
{
	return sample->values[reader->column] % PPROF_TIME_SCALE == 0;
}

static void restore_microseconds(struct reader *reader)
{
	struct profile_info *info = &reader->info;
	enum quantity quantity =
		column_quantity(info->counted.type, column_of(QUANTITY_WALL_TIME).unit);

	if (!quantity_has_waits(quantity) || strcmp(info->counted.unit ?: "", PPROF_TIME_UNIT) != 0)
		return;
	for (size_t i = 0; i < reader->tables->n_comments; i++)
		reader->is_timed |= pprof_read_time_comment(
			string_at(reader, reader->tables->comments[i]), &reader->recorded_time);
	if (!reader->is_timed)
		return;
	info->counted = column_of(quantity);
	if (for_each_sample(reader, is_in_microseconds) || info->decimals > COLLAPSED_MAX_DECIMALS)
		reader->divisor = PPROF_TIME_SCALE;
	else
		info->decimals += PPROF_TIME_DECIMALS;
}

static const char *text_or_null(struct reader *reader, uint64_t index)
{
	return string_at(reader, index)[0] ? string_at(reader, index) : NULL;
}

/* Where the other values follow from the counts, the writer makes them again. */
static void read_foreign_info(struct reader *reader)
{
	const Pprof__Profile *tables = reader->tables;
	struct foreign_info *foreign = &reader->info.foreign;

	foreign->drop_frames = text_or_null(reader, tables->drop_frames);
	foreign->keep_frames = text_or_null(reader, tables->keep_frames);
	if (reader->is_timed || reader->info.period)
		return;
	if (tables->period_type) {
		reader->info.spaced = read_column(reader, tables->period_type);
		reader->info.spacing = tables->period;
	}
	if (tables->n_sample_types > PROFILE_MAX_COLUMNS)
		fail(reader, "it has over 16 sample types");
	if (tables->n_sample_types < 2 || reader->fault)
		return;
	for (size_t i = 0; i < tables->n_sample_types; i++)
		reader->info.columns[i] = read_column(reader, tables->sample_types[i]);
	reader->info.column_count = tables->n_sample_types;
	reader->info.counted_column = reader->column;
}

static void read_frames(struct reader *reader, const Pprof__Sample *sample)
{
	reader->stack.count = 0;
	for (size_t i = sample->n_location_ids; i-- > 0 && !reader->fault;) {
		const struct span *span = table_find(&reader->locations, &sample->location_ids[i]);

		if (!span)
			fail(reader, "it refers to a location that it lacks");
		else
			spend(reader, span->count * WORK_OF_FRAME);
		for (size_t at = 0; span && at < span->count; at++)
			vector_push(&reader->stack,
				    reader->location_frames.items[span->first + at]);
		if (reader->stack.count > MAX_DEPTH)
			fail(reader, "a stack has over 100,000 frames");
	}
}

static uint32_t read_labels(struct reader *reader, const Pprof__Sample *sample)
{
	if (sample->n_labels > MAX_LABELS)
		fail(reader, "a sample has over 1,024 labels");
	reader->labels.count = 0;
	for (size_t i = 0; i < sample->n_labels && !reader->fault; i++) {
		const Pprof__Label *from = sample->labels[i];
		struct label label = { string_at(reader, from->key),
				       from->text ? string_at(reader, from->text) : NULL,
				       from->number, text_or_null(reader, from->unit) };

		spend_on(reader, label.key);
		spend_on(reader, label.text);
		spend_on(reader, label.unit);
		if (strcmp(label.key, PPROF_BASE_LABEL.key) != 0)
			vector_push(&reader->labels, label);
	}
	return profile_intern_labels(reader->profile, reader->labels.items, reader->labels.count);
}

static bool read_sample(struct reader *reader, const Pprof__Sample *sample)
{
	int64_t value = sample->values[reader->column] / reader->divisor;

	read_frames(reader, sample);

	struct stack stack = { .frames = frame_path_over(reader->stack.items),
			       .depth = reader->stack.count,
			       .labels_id = read_labels(reader, sample),
			       .count = value > 0 ? (uint64_t)value : 0,
			       .count_before = value < 0 ? -(uint64_t)value : 0,
			       .values = sample->values };

	if (__builtin_add_overflow(reader->total, stack.count, &reader->total) ||
	    __builtin_add_overflow(reader->total_before, stack.count_before, &reader->total_before))
		fail(reader, "its values add up to more than 64 bits hold");
	vector_push(&reader->stack_of_sample, profile_add_stack(reader->profile, stack));
	check_room(reader);
	return true;
}

/* Other tools keep the comments when they merge or filter. */
static bool account_holds(struct reader *reader)
{
	uint64_t first_total = UINT64_MAX;

	for (size_t i = 0; i < reader->tables->n_comments; i++)
		pprof_read_total_comment(string_at(reader, reader->tables->comments[i]),
					 &first_total);
	if (first_total != UINT64_MAX && reader->info.column_count)
		return first_total == counts_column_total(reader->profile, 0);
	return (reader->is_timed ? reader->recorded_time : reader->info.written) == reader->total;
}

static void read_info(struct reader *reader)
{
	struct profile_info *info = &reader->info;

	info->start_unix_ns = reader->tables->start_unix_ns;
	info->duration_ns = reader->tables->duration_ns;
	info->is_diff = reader->total_before != 0;
	info->hides_source = true;
	for (size_t i = 0; i < reader->tables->n_comments; i++)
		pprof_read_comment(string_at(reader, reader->tables->comments[i]), info);
	if (!account_holds(reader))
		info->taken = info->written = info->complete = info->lost = 0;
	profile_set_info(reader->profile, info);
}

/* A tool that has changed the samples may have kept these, which then no longer count. */
static void read_times(struct reader *reader, const Pprof__Times *from)
{
	struct stored_times times = { .count = from->count, .tick_us = from->tick_us };

	for (size_t i = 0; i < MIN(from->n_columns, TIMES_COLUMN_COUNT); i++)
		times.columns[i] = cursor_over(from->columns[i].data, from->columns[i].len);
	spend(reader, WORK_OF_MOMENT * times.columns[TIMES_STACKS].left);
	if (!reader->fault && !reader->info.is_diff &&
	    times_unpack(times, &reader->stack_of_sample, reader->profile))
		profile_note_grain(reader->profile,
				   MIN(from->grain_us, reader->info.duration_ns / 1000));
}

static void read_profile(struct reader *reader)
{
	const Pprof__Profile *tables = reader->tables;

	read_strings(reader);
	for (size_t i = 0; i < tables->n_mappings && !reader->fault; i++)
		read_mapping(reader, tables->mappings[i]);
	for (size_t i = 0; i < tables->n_functions && !reader->fault; i++)
		read_function(reader, tables->functions[i]);
	for (size_t i = 0; i < tables->n_locations && !reader->fault; i++)
		read_location(reader, tables->locations[i]);
	choose_column(reader);
	restore_microseconds(reader);
	read_foreign_info(reader);
	profile_set_info(reader->profile, &reader->info);
	for_each_sample(reader, read_sample);
	read_info(reader);
	if (reader->is_timed)
		waits_recount(reader->profile, reader->info.counted.quantity);
	if (tables->times)
		read_times(reader, tables->times);
}

struct time_range pprof_peek_range(const uint8_t *bytes, size_t len)
{
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	struct cursor cur = cursor_over(bytes, len);
	struct profile_info info = { 0 };

	for (struct field field; next_field(&cur, &field);) {
		cursor_uleb(&field.whole);
		if (field.number == FIELD_START)
			info.start_unix_ns = cursor_uleb(&field.whole);
		if (field.number == FIELD_DURATION)
			info.duration_ns = cursor_uleb(&field.whole);
	}
	profile_set_info(profile, &info);
	return profile_range(profile);
}

int pprof_read(const uint8_t *bytes, size_t len, uint64_t file_bytes, const char *sample_index,
	       struct profile *into, struct error *err)
{
	struct reader reader = { .input = cursor_over(bytes, len),
				 .file_bytes = file_bytes,
				 .work_left = FREE_WORK + MIN(WORK_PER_PLAIN_BYTE * len,
							      WORK_PER_FILE_BYTE * file_bytes),
				 .sample_index = sample_index,
				 .divisor = 1,
				 .profile = into,
				 .mappings = TABLE_OF(uint64_t, uint32_t),
				 .functions = TABLE_OF(uint64_t, struct frame),
				 .locations = TABLE_OF(uint64_t, struct span) };

	unpack_tables(&reader);
	if (reader.tables)
		read_profile(&reader);

	int rc = 0;

	if (reader.lacks_chosen_type)
		rc = refuse_sample_index(&reader, err);
	else if (reader.fault)
		rc = error_set(err, -EINVAL, "cannot read pprof: %s", reader.fault);
	pprof__profile__free_unpacked(reader.tables, NULL);
	vector_for_each(text, &reader.strings)
		free(*text);
	vector_done(&reader.strings);
	table_done(&reader.mappings);
	table_done(&reader.functions);
	table_done(&reader.locations);
	vector_done(&reader.location_frames);
	vector_done(&reader.stack);
	vector_done(&reader.stack_of_sample);
	vector_done(&reader.labels);
	return rc;
}
