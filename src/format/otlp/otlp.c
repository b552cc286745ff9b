/* Entry 0 of each table of the dictionary is its zero value, so ids from 1 serve as indexes. */
#include "format/otlp/otlp.h"

#include <otlp.pb-c.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "base/version.h"
#include "format/pprof/extras.h"
#include "format/proto/tables.h"

#define KEY_HOST "host.name"
#define KEY_BUILD_ID "process.executable.build_id.gnu"
#define KEY_FRAME_TYPE "profile.frame.type"

/* Interned as bytes, so it has no padding. */
struct attribute {
	uint32_t key, is_text;
	int64_t value; /* a number, or the index of a string */
};

struct writer {
	const struct profile *profile;
	struct proto_tables tables;
	struct intern attributes, attribute_lists, stacks;
	VECTOR(uint32_t) list; /* the attributes in hand */
	VECTOR(Otlp__Sample *) samples;
	VECTOR(void *) memory; /* of the messages */
};

static void *keep(struct writer *writer, void *memory)
{
	vector_push(&writer->memory, memory);
	return memory;
}

static void *new_message(struct writer *writer, const ProtobufCMessageDescriptor *type)
{
	void *message = keep(writer, xmalloc(type->sizeof_message));

	protobuf_c_message_init(type, message);
	return message;
}

/* Pointers to so many empty messages. */
static void *new_list(struct writer *writer, const ProtobufCMessageDescriptor *type, size_t count)
{
	void **list = keep(writer, xcalloc(count + 1, sizeof(void *) + type->sizeof_message));
	char *messages = (char *)(list + count);

	for (size_t i = 0; i < count; i++) {
		list[i] = messages + i * type->sizeof_message;
		protobuf_c_message_init(type, list[i]);
	}
	return list;
}

static char *string_at(const struct writer *writer, uint32_t index)
{
	return (char *)intern_get(&writer->tables.strings, index).bytes;
}

static char *printable(struct writer *writer, const char *text)
{
	char *copy = keep(writer, xstrdup(text));

	utf8_make_printable(copy, strlen(copy));
	return copy;
}

static Otlp__Value *new_value(struct writer *writer, char *text, int64_t number)
{
	Otlp__Value *value = new_message(writer, &otlp__value__descriptor);

	value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value->text = text;
	else
		value->number = number;
	return value;
}

static struct attribute attribute_at(const struct writer *writer, uint32_t index)
{
	struct attribute attribute;

	memcpy(&attribute, intern_get(&writer->attributes, index - 1).bytes, sizeof(attribute));
	return attribute;
}

/* A list may have each key once: the first stays. */
static void list_attribute(struct writer *writer, struct label label)
{
	struct attribute attribute = { .key = proto_tables_string(&writer->tables, label.key),
				       .is_text = label.text != NULL };

	vector_for_each(index, &writer->list) {
		if (attribute_at(writer, *index).key == attribute.key)
			return;
	}
	attribute.value =
		label.text ? proto_tables_string(&writer->tables, label.text) : label.number;
	vector_push(&writer->list,
		    intern_add(&writer->attributes, &attribute, sizeof(attribute)) + 1);
}

static uint32_t *take_attributes(struct writer *writer, size_t *count)
{
	*count = writer->list.count;
	writer->list.count = 0;
	if (!*count)
		return NULL;

	uint32_t id =
		intern_add(&writer->attribute_lists, writer->list.items, *count * sizeof(uint32_t));
	return (uint32_t *)intern_get(&writer->attribute_lists, id).bytes;
}

/* It has neither values nor times yet. */
static Otlp__Sample sample_of(struct writer *writer, struct stack stack, bool is_before)
{
	struct proto_tables *tables = &writer->tables;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;

	proto_tables_add_stack(tables, stack);
	for (size_t at = 0; at < profile_label_count(writer->profile, stack.labels_id); at++)
		list_attribute(writer, profile_label(writer->profile, stack.labels_id, at));
	if (is_before)
		list_attribute(writer, PPROF_BASE_LABEL);
	sample.attributes = take_attributes(writer, &sample.n_attributes);
	sample.stack = intern_add(&writer->stacks, tables->stack.items,
				  tables->stack.count * sizeof(uint32_t));
	return sample;
}

static void add_sample(struct writer *writer, Otlp__Sample sample)
{
	vector_push(&writer->samples, keep(writer, xmemdup(&sample, sizeof(sample))));
}

static void add_with_value(struct writer *writer, Otlp__Sample sample, int64_t value)
{
	value = pprof_weigh(value, pprof_scale(profile_info(writer->profile)));
	sample.values = keep(writer, xmemdup(&value, sizeof(value)));
	sample.n_values = 1;
	add_sample(writer, sample);
}

static void add_sums(struct writer *writer)
{
	for (uint32_t id = 0; id < profile_stack_count(writer->profile); id++) {
		struct stack stack = profile_stack(writer->profile, id);
		int64_t values[PROTO_MAX_VALUES];
		size_t count = proto_values(stack, values);

		for (size_t i = 0; i < count && values[i]; i++)
			add_with_value(writer, sample_of(writer, stack, values[i] < 0), values[i]);
	}
}

/*
 * Pyroscope refuses a sample with several values. So a stack is one sample with times alone if each
 * moment counts 1, and otherwise each moment is a sample.
 */
static void add_moments(struct writer *writer)
{
	const struct timeline *timeline = profile_timeline(writer->profile);
	size_t stack_count = profile_stack_count(writer->profile), used = 0;
	AUTO(free) Otlp__Sample *samples = xcalloc(stack_count, sizeof(*samples));
	uint64_t *times = keep(writer, xcalloc(timeline->count, sizeof(*times)));
	bool are_all_one = pprof_scale(profile_info(writer->profile)) == 1;

	vector_for_each(moment, timeline)
		are_all_one &= moment->value == 1;
	for (uint32_t id = 0; id < stack_count; id++) {
		struct stack stack = profile_stack(writer->profile, id);

		samples[id] = sample_of(writer, stack, false);
		samples[id].times_unix_ns = times + used;
		used += are_all_one ? stack.count : 0;
	}
	vector_for_each(moment, timeline) {
		Otlp__Sample *sample = &samples[moment->stack_id];

		if (!are_all_one) {
			sample->times_unix_ns = times + used++;
			sample->n_times_unix_ns = 0;
		}
		sample->times_unix_ns[sample->n_times_unix_ns++] = moment->start_us * NS_PER_US;
		if (!are_all_one)
			add_with_value(writer, *sample, (int64_t)moment->value);
	}
	for (uint32_t id = 0; are_all_one && id < stack_count; id++) {
		if (samples[id].n_times_unix_ns)
			add_sample(writer, samples[id]);
	}
}

static Otlp__ValueType *new_value_type(struct writer *writer, const char *type, const char *unit)
{
	Otlp__ValueType *message = new_message(writer, &otlp__value_type__descriptor);

	message->type = proto_tables_string(&writer->tables, type);
	message->unit = proto_tables_string(&writer->tables, unit);
	return message;
}

static Otlp__Profile *new_profile(struct writer *writer)
{
	const struct profile_info *info = profile_info(writer->profile);
	Otlp__Profile *message = new_message(writer, &otlp__profile__descriptor);
	AUTO(free) char *unit = pprof_unit(info);

	message->sample_type =
		new_value_type(writer, info->counted.type ? info->counted.type : "samples", unit);
	if (info->period && info->weighed.type) {
		message->period_type =
			new_value_type(writer, info->weighed.type, info->weighed.unit);
		message->period = info->period;
	} else if (info->spacing && info->spaced.type) {
		message->period_type = new_value_type(writer, info->spaced.type, info->spaced.unit);
		message->period = info->spacing;
	} else if (info->counted.quantity == QUANTITY_WALL_TIME) {
		/* Pyroscope names a profile after its period, but knows off_cpu by its having none.
		 */
		message->period_type = message->sample_type;
		message->period = PPROF_TIME_SCALE;
	} else {
		message->period_type = new_value_type(writer, NULL, NULL); /* Parca wants one */
	}
	message->start_unix_ns = info->start_unix_ns;
	message->duration_ns = info->duration_ns;
	if (profile_has_times(writer->profile))
		add_moments(writer);
	else
		add_sums(writer);
	message->samples = writer->samples.items;
	message->n_samples = writer->samples.count;
	return message;
}

static void add_to_resource(struct writer *writer, Otlp__Resource *resource, struct label label)
{
	for (size_t i = 0; i < resource->n_attributes; i++) {
		if (strcmp(resource->attributes[i]->key, label.key) == 0)
			return;
	}

	Otlp__KeyValue *pair = resource->attributes[resource->n_attributes++];

	pair->key = printable(writer, label.key);
	pair->value =
		new_value(writer, label.text ? printable(writer, label.text) : NULL, label.number);
}

static Otlp__ResourceProfiles *new_resource(struct writer *writer, const struct label *attributes,
					    size_t attribute_count)
{
	Otlp__ResourceProfiles *message = new_message(writer, &otlp__resource_profiles__descriptor);
	Otlp__Resource *resource = new_message(writer, &otlp__resource__descriptor);
	Otlp__ScopeProfiles *scoped = new_message(writer, &otlp__scope_profiles__descriptor);
	const char *host = profile_info(writer->profile)->host;

	resource->attributes = new_list(writer, &otlp__key_value__descriptor, attribute_count + 1);
	for (size_t i = 0; i < attribute_count; i++)
		add_to_resource(writer, resource, attributes[i]);
	if (host)
		add_to_resource(writer, resource, (struct label){ .key = KEY_HOST, .text = host });

	scoped->scope = new_message(writer, &otlp__scope__descriptor);
	scoped->scope->name = "hostprof";
	scoped->scope->version = HOSTPROF_VERSION;
	scoped->profile = new_profile(writer);
	message->resource = resource;
	message->scope_profiles = scoped;
	return message;
}

static void fill_mappings(struct writer *writer, Otlp__Dictionary *into)
{
	into->n_mappings = writer->tables.mappings.count + 1;
	into->mappings = new_list(writer, &otlp__mapping__descriptor, into->n_mappings);
	for (uint32_t id = 1; id < into->n_mappings; id++) {
		const struct proto_mapping *from = &writer->tables.mappings.items[id - 1];
		Otlp__Mapping *mapping = into->mappings[id];

		mapping->start = from->start;
		mapping->end = from->end;
		mapping->file_offset = from->file_offset;
		mapping->path = from->path;
		if (from->build_id)
			list_attribute(writer,
				       (struct label){ .key = KEY_BUILD_ID,
						       .text = string_at(writer, from->build_id) });
		mapping->attributes = take_attributes(writer, &mapping->n_attributes);
	}
}

static void fill_locations(struct writer *writer, Otlp__Dictionary *into)
{
	into->n_locations = intern_count(&writer->tables.locations) + 1;
	into->locations = new_list(writer, &otlp__location__descriptor, into->n_locations);
	for (uint32_t id = 1; id < into->n_locations; id++) {
		Otlp__Location *location = into->locations[id];
		const struct proto_location *from =
			proto_tables_location(&writer->tables, id, &location->n_lines);

		location->mapping = from->mapping_id;
		location->address = proto_location_address(from);
		location->lines = new_list(writer, &otlp__line__descriptor, location->n_lines);
		for (size_t i = 0; i < location->n_lines; i++) {
			Otlp__Line *line = location->lines[location->n_lines - 1 - i];

			line->function = from->lines[i].function_id;
			line->line = from->lines[i].line;
		}
		list_attribute(writer,
			       (struct label){ .key = KEY_FRAME_TYPE,
					       .text = frame_styles[from->kind].otlp_type });
		location->attributes = take_attributes(writer, &location->n_attributes);
	}
}

static void fill_functions(struct writer *writer, Otlp__Dictionary *into)
{
	into->n_functions = intern_count(&writer->tables.functions) + 1;
	into->functions = new_list(writer, &otlp__function__descriptor, into->n_functions);
	for (uint32_t id = 1; id < into->n_functions; id++) {
		const struct proto_function *from =
			intern_get(&writer->tables.functions, id - 1).bytes;

		into->functions[id]->name = from->name;
		into->functions[id]->system_name = from->system_name;
		into->functions[id]->file = from->file;
		into->functions[id]->start_line = from->start_line;
	}
}

static void fill_stacks(struct writer *writer, Otlp__Dictionary *into)
{
	into->n_stacks = intern_count(&writer->stacks);
	into->stacks = new_list(writer, &otlp__stack__descriptor, into->n_stacks);
	for (uint32_t id = 1; id < into->n_stacks; id++) {
		struct interned from = intern_get(&writer->stacks, id);

		into->stacks[id]->locations = (uint32_t *)from.bytes;
		into->stacks[id]->n_locations = from.len / sizeof(uint32_t);
	}
}

static void fill_attributes(struct writer *writer, Otlp__Dictionary *into)
{
	into->n_attributes = intern_count(&writer->attributes) + 1;
	into->attributes = new_list(writer, &otlp__attribute__descriptor, into->n_attributes);
	for (uint32_t id = 1; id < into->n_attributes; id++) {
		struct attribute from = attribute_at(writer, id);
		char *text = from.is_text ? string_at(writer, (uint32_t)from.value) : NULL;

		into->attributes[id]->key = from.key;
		into->attributes[id]->value = new_value(writer, text, from.value);
	}
}

/* Attributes and strings come last, since the other tables add to them. */
static Otlp__Dictionary *new_dictionary(struct writer *writer)
{
	Otlp__Dictionary *dictionary = new_message(writer, &otlp__dictionary__descriptor);

	dictionary->zero_link = new_message(writer, &otlp__link__descriptor);
	fill_mappings(writer, dictionary);
	fill_locations(writer, dictionary);
	fill_functions(writer, dictionary);
	fill_stacks(writer, dictionary);
	fill_attributes(writer, dictionary);

	dictionary->n_strings = intern_count(&writer->tables.strings);
	dictionary->strings = keep(writer, xcalloc(dictionary->n_strings, sizeof(char *)));
	for (uint32_t i = 0; i < dictionary->n_strings; i++)
		dictionary->strings[i] = string_at(writer, i);
	return dictionary;
}

void otlp_write_resource(const struct profile *profile, const struct label *attributes,
			 size_t attribute_count, FILE *out)
{
	struct writer writer = { .profile = profile };
	Otlp__Request request = OTLP__REQUEST__INIT;

	proto_tables_init(&writer.tables, profile);
	intern_add(&writer.stacks, "", 0);
	request.resource_profiles = new_resource(&writer, attributes, attribute_count);
	request.dictionary = new_dictionary(&writer);
	proto_write(&request.base, out);

	vector_for_each(memory, &writer.memory)
		free(*memory);
	vector_done(&writer.memory);
	vector_done(&writer.samples);
	vector_done(&writer.list);
	intern_done(&writer.attributes);
	intern_done(&writer.attribute_lists);
	intern_done(&writer.stacks);
	proto_tables_done(&writer.tables);
}

void otlp_write(const struct profile *profile, FILE *out)
{
	otlp_write_resource(profile, NULL, 0, out);
}
