#include "format/pprof/read.h"

#include <errno.h>

#include "base/utf8.h"
#include "format/collapsed/count.h"
#include "format/pprof/extras.h"
#include "format/pprof/locations.h"
#include "format/times.h"
#include "profile/counts.h"
#include "profile/waits.h"

#define MAX_LABELS 1024
#define WORK_OF_MOMENT 32

struct reader {
	struct pprof_message message;
	struct pprof_locations locations;
	struct profile *profile;
	struct profile_info info;
	const char *sample_index; /* that the user has chosen, or NULL */
	bool lacks_chosen_type;
	size_t column; /* of a sample's values, the one that is its count */
	bool is_timed; /* its values are read as microseconds */
	int64_t divisor; /* which gives those */
	uint64_t total, total_before, recorded_time;

	struct frame_ids stack, stack_of_sample;
	VECTOR(struct label) labels;
};

static struct column read_column(struct reader *reader, const Pprof__ValueType *type)
{
	return (struct column){ .type = pprof_string(&reader->message, type->type),
				.unit = pprof_string(&reader->message, type->unit) };
}

static bool is_weighed_by_period(void *context, const Pprof__Sample *sample)
{
	const struct reader *reader = context;

	return sample->values[1] == pprof_weigh(sample->values[0], reader->message.tables->period);
}

static bool find_column(struct reader *reader, const char *type)
{
	for (size_t i = 0; type[0] && i < reader->message.tables->n_sample_types; i++) {
		if (strcmp(pprof_string(&reader->message,
					reader->message.tables->sample_types[i]->type),
			   type) == 0) {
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
	    reader->column < reader->message.tables->n_sample_types)
		return;
	reader->column = 0;
	reader->lacks_chosen_type = !reader->message.fault;
	pprof_fail(&reader->message, "it lacks the chosen sample type");
}

static int refuse_sample_index(struct reader *reader, struct error *err)
{
	char types[512] = "";

	for (size_t i = 0; i < MIN(reader->message.tables->n_sample_types, PROFILE_MAX_COLUMNS);
	     i++)
		snprintf(types + strlen(types), sizeof(types) - strlen(types), "%s%s",
			 i ? ", " : "",
			 pprof_string(&reader->message,
				      reader->message.tables->sample_types[i]->type));
	utf8_make_printable(types, strlen(types));
	return error_usage(err, -EINVAL, "it has no sample type '%s'; --sample-index takes %s",
			   reader->sample_index, types);
}

static void choose_column(struct reader *reader)
{
	const Pprof__Profile *tables = reader->message.tables;
	const char *usual = pprof_string(&reader->message, tables->default_sample_type);

	if (!tables->n_sample_types)
		return;
	if (reader->sample_index)
		find_chosen_column(reader);
	else if (!find_column(reader, usual))
		reader->column = tables->n_sample_types - 1;
	if (tables->n_sample_types == 2 && tables->period &&
	    !(reader->sample_index && reader->column) &&
	    pprof_for_each_sample(&reader->message, is_weighed_by_period, reader)) {
		reader->column = 0;
		reader->info.weighed = read_column(reader, tables->sample_types[1]);
		reader->info.period = tables->period;
	}
	reader->info.counted = read_column(reader, tables->sample_types[reader->column]);
	pprof_read_unit(reader->info.counted.unit, &reader->info);
}

static bool is_in_microseconds(void *context, const Pprof__Sample *sample)
{
	const struct reader *reader = context;

	return sample->values[reader->column] % PPROF_TIME_SCALE == 0;
}

static void restore_microseconds(struct reader *reader)
{
	struct profile_info *info = &reader->info;
	enum quantity quantity =
		column_quantity(info->counted.type, column_of(QUANTITY_WALL_TIME).unit);

	if (!quantity_has_waits(quantity) || strcmp(info->counted.unit ?: "", PPROF_TIME_UNIT) != 0)
		return;
	for (size_t i = 0; i < reader->message.tables->n_comments; i++)
		reader->is_timed |= pprof_read_time_comment(
			pprof_string(&reader->message, reader->message.tables->comments[i]),
			&reader->recorded_time);
	if (!reader->is_timed)
		return;
	info->counted = column_of(quantity);
	if (pprof_for_each_sample(&reader->message, is_in_microseconds, reader) ||
	    info->decimals > COLLAPSED_MAX_DECIMALS)
		reader->divisor = PPROF_TIME_SCALE;
	else
		info->decimals += PPROF_TIME_DECIMALS;
}

/* Where the other values follow from the counts, the writer makes them again. */
static void read_foreign_info(struct reader *reader)
{
	const Pprof__Profile *tables = reader->message.tables;
	struct foreign_info *foreign = &reader->info.foreign;

	foreign->drop_frames = pprof_text_or_null(&reader->message, tables->drop_frames);
	foreign->keep_frames = pprof_text_or_null(&reader->message, tables->keep_frames);
	if (reader->is_timed || reader->info.period)
		return;
	if (tables->period_type) {
		reader->info.spaced = read_column(reader, tables->period_type);
		reader->info.spacing = tables->period;
	}
	if (tables->n_sample_types > PROFILE_MAX_COLUMNS)
		pprof_fail(&reader->message, "it has over 16 sample types");
	if (tables->n_sample_types < 2 || reader->message.fault)
		return;
	for (size_t i = 0; i < tables->n_sample_types; i++)
		reader->info.columns[i] = read_column(reader, tables->sample_types[i]);
	reader->info.column_count = tables->n_sample_types;
	reader->info.counted_column = reader->column;
}

static uint32_t read_labels(struct reader *reader, const Pprof__Sample *sample)
{
	if (sample->n_labels > MAX_LABELS)
		pprof_fail(&reader->message, "a sample has over 1,024 labels");
	reader->labels.count = 0;
	for (size_t i = 0; i < sample->n_labels && !reader->message.fault; i++) {
		const Pprof__Label *from = sample->labels[i];
		struct label label = { pprof_string(&reader->message, from->key),
				       from->text ? pprof_string(&reader->message, from->text)
						  : NULL,
				       from->number,
				       pprof_text_or_null(&reader->message, from->unit) };

		pprof_spend_on(&reader->message, label.key);
		pprof_spend_on(&reader->message, label.text);
		pprof_spend_on(&reader->message, label.unit);
		if (strcmp(label.key, PPROF_BASE_LABEL.key) != 0)
			vector_push(&reader->labels, label);
	}
	return profile_intern_labels(reader->profile, reader->labels.items, reader->labels.count);
}

static bool read_sample(void *context, const Pprof__Sample *sample)
{
	struct reader *reader = context;
	int64_t value = sample->values[reader->column] / reader->divisor;

	pprof_locations_stack(&reader->locations, sample, &reader->stack);

	struct stack stack = { .frames = frame_path_over(reader->stack.items),
			       .depth = reader->stack.count,
			       .labels_id = read_labels(reader, sample),
			       .count = value > 0 ? (uint64_t)value : 0,
			       .count_before = value < 0 ? -(uint64_t)value : 0,
			       .values = sample->values };

	if (__builtin_add_overflow(reader->total, stack.count, &reader->total) ||
	    __builtin_add_overflow(reader->total_before, stack.count_before, &reader->total_before))
		pprof_fail(&reader->message, "its values add up to more than 64 bits hold");
	vector_push(&reader->stack_of_sample, profile_add_stack(reader->profile, stack));
	pprof_check_room(&reader->message, reader->profile);
	return true;
}

/* Other tools keep the comments when they merge or filter. */
static bool account_holds(struct reader *reader)
{
	uint64_t first_total = UINT64_MAX;

	for (size_t i = 0; i < reader->message.tables->n_comments; i++)
		pprof_read_total_comment(
			pprof_string(&reader->message, reader->message.tables->comments[i]),
			&first_total);
	if (first_total != UINT64_MAX && reader->info.column_count)
		return first_total == counts_column_total(reader->profile, 0);
	return (reader->is_timed ? reader->recorded_time : reader->info.written) == reader->total;
}

static void read_info(struct reader *reader)
{
	struct profile_info *info = &reader->info;

	info->start_unix_ns = reader->message.tables->start_unix_ns;
	info->duration_ns = reader->message.tables->duration_ns;
	info->is_diff = reader->total_before != 0;
	info->hides_source = true;
	for (size_t i = 0; i < reader->message.tables->n_comments; i++)
		pprof_read_comment(
			pprof_string(&reader->message, reader->message.tables->comments[i]), info);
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
	pprof_spend(&reader->message, WORK_OF_MOMENT * times.columns[TIMES_STACKS].left);
	if (!reader->message.fault && !reader->info.is_diff &&
	    times_unpack(times, &reader->stack_of_sample, reader->profile))
		profile_note_grain(reader->profile,
				   MIN(from->grain_us, reader->info.duration_ns / 1000));
}

static void read_profile(struct reader *reader)
{
	pprof_locations_init(&reader->locations, &reader->message, reader->profile);
	choose_column(reader);
	restore_microseconds(reader);
	read_foreign_info(reader);
	profile_set_info(reader->profile, &reader->info);
	pprof_for_each_sample(&reader->message, read_sample, reader);
	read_info(reader);
	if (reader->is_timed)
		waits_recount(reader->profile, reader->info.counted.quantity);
	if (reader->message.tables->times)
		read_times(reader, reader->message.tables->times);
}

int pprof_read(const uint8_t *bytes, size_t len, uint64_t file_bytes, const char *sample_index,
	       struct profile *into, struct error *err)
{
	struct reader reader = { .profile = into, .sample_index = sample_index, .divisor = 1 };
	int rc = 0;

	if (pprof_message_init(&reader.message, cursor_over(bytes, len), file_bytes))
		read_profile(&reader);
	if (reader.lacks_chosen_type)
		rc = refuse_sample_index(&reader, err);
	else if (reader.message.fault)
		rc = error_set(err, -EINVAL, "cannot read pprof: %s", reader.message.fault);
	pprof_locations_done(&reader.locations);
	pprof_message_done(&reader.message);
	vector_done(&reader.stack);
	vector_done(&reader.stack_of_sample);
	vector_done(&reader.labels);
	return rc;
}
