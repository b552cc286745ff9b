/* Protobuf messages in a row read as one, so each entry goes out as a Profile of its own. */
#include "format/pprof/pprof.h"

#include <pprof.pb-c.h>
#include <string.h>

#include "format/gzip.h"
#include "format/pprof/extras.h"
#include "format/proto/tables.h"
#include "format/times.h"
#include "profile/counts.h"
#include "profile/waits.h"

struct writer {
	const struct profile *profile;
	FILE *out;
	bool has_own_columns; /* which are all in the unit of the counts */
	uint64_t period; /* 0 if samples have no second value */
	struct proto_tables tables;
	VECTOR(uint64_t) location_ids;
	VECTOR(uint32_t) sample_of_stack;
	uint32_t sample_count;
	VECTOR(Pprof__Label) labels;
	VECTOR(Pprof__Label *) label_list;
};

#define WRITE_ENTRY(writer, list, ...)                       \
	do {                                                 \
		Pprof__Profile one_ = PPROF__PROFILE__INIT;  \
		__typeof__(*one_.list) entry_ = __VA_ARGS__; \
		one_.n_##list = 1;                           \
		one_.list = &entry_;                         \
		proto_write(&one_.base, (writer)->out);      \
	} while (0)

static Pprof__ValueType value_type(struct writer *writer, const char *type, const char *unit)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.type = proto_tables_string(&writer->tables, type);
	message.unit = proto_tables_string(&writer->tables, unit);
	return message;
}

static void write_comment(void *context, const char *comment)
{
	struct writer *writer = context;

	WRITE_ENTRY(writer, comments, proto_tables_string(&writer->tables, comment));
}

static void write_type(struct writer *writer, const char *type, const char *unit)
{
	Pprof__ValueType message = value_type(writer, type, unit);

	WRITE_ENTRY(writer, sample_types, &message);
}

static void write_period(struct writer *writer, const char *type, const char *unit, uint64_t period)
{
	Pprof__Profile header = PPROF__PROFILE__INIT;
	Pprof__ValueType message = value_type(writer, type, unit);

	header.period_type = &message;
	header.period = period;
	proto_write(&header.base, writer->out);
}

/* The last type is the one that readers show unless they are told otherwise. */
static void write_own_types(struct writer *writer)
{
	const struct profile_info *info = profile_info(writer->profile);
	AUTO(free) char *unit = pprof_unit(info);

	for (size_t i = 0; i < info->column_count; i++)
		write_type(writer, info->columns[i].type, unit);
	if (!info->column_count)
		write_type(writer, info->counted.type ? info->counted.type : "samples", unit);
	if (quantity_has_waits(info->counted.quantity)) {
		AUTO(free) char *comment = pprof_time_comment(counts_total(writer->profile));

		write_period(writer, info->counted.type, unit, PPROF_TIME_SCALE);
		write_comment(writer, comment);
	} else if (info->period && info->weighed.type && !info->decimals) {
		write_type(writer, info->weighed.type, info->weighed.unit);
		write_period(writer, info->weighed.type, info->weighed.unit, info->period);
		writer->period = info->period;
	}
}

/* A name means the first column that has it, and no name the last. */
static const char *default_type(const struct profile_info *info)
{
	const char *type = info->columns[info->counted_column].type;

	for (size_t i = 0; i < info->counted_column; i++) {
		if (strcmp(info->columns[i].type, type) == 0)
			return "";
	}
	return type;
}

static void write_header(struct writer *writer)
{
	const struct profile_info *info = profile_info(writer->profile);
	const struct foreign_info *foreign = &info->foreign;
	Pprof__Profile header = PPROF__PROFILE__INIT;

	if (writer->has_own_columns) {
		write_own_types(writer);
	} else {
		for (size_t i = 0; i < info->column_count; i++)
			write_type(writer, info->columns[i].type, info->columns[i].unit);
		header.default_sample_type =
			proto_tables_string(&writer->tables, default_type(info));
	}
	if (info->spaced.type && !writer->period && !quantity_has_waits(info->counted.quantity))
		write_period(writer, info->spaced.type, info->spaced.unit, info->spacing);
	if (info->taken && !writer->has_own_columns) {
		AUTO(free)
		char *comment = pprof_total_comment(counts_column_total(writer->profile, 0));

		write_comment(writer, comment);
	}
	header.drop_frames = proto_tables_string(&writer->tables, foreign->drop_frames);
	header.keep_frames = proto_tables_string(&writer->tables, foreign->keep_frames);
	header.start_unix_ns = info->start_unix_ns;
	header.duration_ns = info->duration_ns;
	proto_write(&header.base, writer->out);
	pprof_for_each_comment(info, write_comment, writer);
}

static void add_label(struct writer *writer, struct label label)
{
	Pprof__Label message = PPROF__LABEL__INIT;

	message.key = proto_tables_string(&writer->tables, label.key);
	message.text = proto_tables_string(&writer->tables, label.text);
	message.number = label.text ? 0 : label.number;
	message.unit = proto_tables_string(&writer->tables, label.unit);
	vector_push(&writer->labels, message);
}

static void list_labels(struct writer *writer, uint32_t labels_id, bool is_before)
{
	writer->labels.count = writer->label_list.count = 0;
	for (size_t i = 0; i < profile_label_count(writer->profile, labels_id); i++)
		add_label(writer, profile_label(writer->profile, labels_id, i));
	if (is_before)
		add_label(writer, PPROF_BASE_LABEL);
	vector_for_each(label, &writer->labels)
		vector_push(&writer->label_list, label);
}

/* Returns how many there are: one for each sample type. */
static size_t list_values(const struct writer *writer, struct stack stack, int64_t count,
			  int64_t values[PROFILE_MAX_COLUMNS])
{
	const struct profile_info *info = profile_info(writer->profile);
	uint64_t scale = writer->has_own_columns ? pprof_scale(info) : 1;
	bool is_before = count < 0 && stack.values_before;
	const int64_t *row = is_before ? stack.values_before : stack.values;
	size_t len = info->column_count ?: 1;

	for (size_t i = 0; i < info->column_count; i++)
		values[i] = row ? pprof_weigh(is_before ? -row[i] : row[i], scale) : 0;
	values[info->column_count ? info->counted_column : 0] = pprof_weigh(count, scale);
	if (writer->period)
		values[len++] = pprof_weigh(count, writer->period);
	return len;
}

static void write_stack(struct writer *writer, struct stack stack)
{
	int64_t counts[PROTO_MAX_VALUES];
	size_t sample_count = proto_values(stack, counts);

	vector_push(&writer->sample_of_stack, writer->sample_count);
	/* With several values, a stack whose count is 0 may have others. */
	if (!stack.count && !stack.count_before && !profile_info(writer->profile)->column_count)
		return;
	writer->sample_count += (uint32_t)sample_count;
	proto_tables_add_stack(&writer->tables, stack);
	writer->location_ids.count = 0;
	vector_for_each(id, &writer->tables.stack)
		vector_push(&writer->location_ids, *id);

	for (size_t i = 0; i < sample_count; i++) {
		int64_t values[PROFILE_MAX_COLUMNS];
		Pprof__Sample sample = PPROF__SAMPLE__INIT;

		list_labels(writer, stack.labels_id, counts[i] < 0);
		sample.location_ids = writer->location_ids.items;
		sample.n_location_ids = writer->location_ids.count;
		sample.values = values;
		sample.n_values = list_values(writer, stack, counts[i], values);
		sample.labels = writer->label_list.items;
		sample.n_labels = writer->label_list.count;
		WRITE_ENTRY(writer, samples, &sample);
		stack.values = NULL; /* they go with the first */
	}
}

static void write_mapping(struct writer *writer, uint32_t id)
{
	const struct proto_mapping *mapping = &writer->tables.mappings.items[id - 1];
	Pprof__Mapping message = PPROF__MAPPING__INIT;

	message.id = id;
	message.start = mapping->start;
	message.end = mapping->end;
	message.file_offset = mapping->file_offset;
	message.path = mapping->path;
	message.build_id = mapping->build_id;
	message.has_functions = true; /* or pprof names the addresses again */
	WRITE_ENTRY(writer, mappings, &message);
}

static void write_location(struct writer *writer, uint32_t id)
{
	Pprof__Location message = PPROF__LOCATION__INIT;
	const struct proto_location *location =
		proto_tables_location(&writer->tables, id, &message.n_lines);
	AUTO(free) Pprof__Line *lines = xmalloc(message.n_lines * sizeof(*lines));
	Pprof__Line *line_list[PROTO_MAX_LINES];

	for (size_t i = 0; i < message.n_lines; i++) {
		pprof__line__init(&lines[i]);
		lines[i].function_id = location->lines[i].function_id;
		lines[i].line = location->lines[i].line;
		line_list[message.n_lines - 1 - i] = &lines[i];
	}
	message.id = id;
	message.mapping_id = location->mapping_id;
	message.address = proto_location_address(location);
	message.lines = line_list;
	WRITE_ENTRY(writer, locations, &message);
}

static void write_function(struct writer *writer, uint32_t id)
{
	const struct proto_function *function = intern_get(&writer->tables.functions, id - 1).bytes;
	Pprof__Function message = PPROF__FUNCTION__INIT;

	message.id = id;
	message.name = function->name;
	message.system_name = function->system_name;
	message.file = function->file;
	message.start_line = function->start_line;
	WRITE_ENTRY(writer, functions, &message);
}

static void write_tables(struct writer *writer)
{
	const struct proto_tables *tables = &writer->tables;

	for (uint32_t id = 1; id <= tables->mappings.count; id++)
		write_mapping(writer, id);
	for (uint32_t id = 1; id <= intern_count(&tables->locations); id++)
		write_location(writer, id);
	for (uint32_t id = 1; id <= intern_count(&tables->functions); id++)
		write_function(writer, id);
	for (uint32_t i = 0; i < intern_count(&tables->strings); i++) {
		struct interned text = intern_get(&tables->strings, i);

		WRITE_ENTRY(writer, strings, { .len = text.len, .data = (uint8_t *)text.bytes });
	}
}

static void write_times(struct writer *writer)
{
	const struct timeline *timeline = profile_timeline(writer->profile);
	ProtobufCBinaryData columns[TIMES_COLUMN_COUNT];
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__Times times = PPROF__TIMES__INIT;
	struct packed_times packed;

	times_pack(writer->profile, writer->sample_of_stack.items, &packed);
	for (size_t i = 0; i < TIMES_COLUMN_COUNT; i++)
		columns[i] = (ProtobufCBinaryData){ packed.columns[i].count,
						    packed.columns[i].items ?: (uint8_t *)"" };
	times.count = packed.count;
	times.tick_us = packed.tick_us;
	times.grain_us = timeline->grain_us;
	times.columns = columns;
	times.n_columns = TIMES_COLUMN_COUNT;
	message.times = &times;
	proto_write(&message.base, writer->out);
	packed_times_done(&packed);
}

static uint32_t program_of(const struct profile *profile, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t id = profile_frame(profile, frame_path_at(stack.frames, i)).mapping_id;
		const char *path = id == PROFILE_NONE ? "" : profile_mapping(profile, id).path;

		if (path[0] == '/' && !strstr(strrchr(path, '/'), ".so"))
			return id;
	}
	return PROFILE_NONE;
}

/* pprof names a profile after its first mapping, so that is the hottest stack's program. */
static void add_main_mapping(struct writer *writer)
{
	uint32_t main_id = PROFILE_NONE;
	uint64_t most = 0;

	if (!profile_mapping_count(writer->profile))
		return;
	for (uint32_t i = 0; i < profile_stack_count(writer->profile); i++) {
		struct stack stack = profile_stack(writer->profile, i);
		uint32_t id =
			stack.count > most ? program_of(writer->profile, stack) : PROFILE_NONE;

		if (id != PROFILE_NONE) {
			main_id = id;
			most = stack.count;
		}
	}
	proto_tables_add_mapping(&writer->tables, main_id);
}

static void write_profile(const struct profile *profile, bool has_times, FILE *out)
{
	struct writer writer = { .profile = profile,
				 .out = out,
				 .has_own_columns = !profile_info(profile)->column_count ||
						    waits_has_wall_columns(profile_info(profile)) };

	proto_tables_init(&writer.tables, profile);
	write_header(&writer);
	add_main_mapping(&writer);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		write_stack(&writer, profile_stack(profile, id));
	write_tables(&writer);
	if (has_times)
		write_times(&writer);

	proto_tables_done(&writer.tables);
	vector_done(&writer.location_ids);
	vector_done(&writer.sample_of_stack);
	vector_done(&writer.labels);
	vector_done(&writer.label_list);
}

void pprof_write_plain(const struct profile *profile, FILE *out)
{
	write_profile(profile, false, out);
}

void pprof_write(const struct profile *profile, FILE *out)
{
	AUTO(fclose) FILE *compressed = gzip_open_writer(out);

	write_profile(profile, profile_has_times(profile), compressed);
}
