#include "format/pprof/fields.h"

#include <protobuf-c/protobuf-c.h>

#include "profile/profile.h"

#define SNIFFED_BYTES 256
#define CONVINCING_FIELDS 16

#define FIELD_STRING 6
#define FIELD_START 9
#define FIELD_DURATION 10
#define LAST_KNOWN_FIELD 15

bool pprof_next_field(struct cursor *cur, struct pprof_field *field)
{
	if (!cur->left)
		return false;

	struct cursor start = *cur;
	uint64_t tag = cursor_uleb(cur);
	uint64_t wire_type = tag & 7;

	*field = (struct pprof_field){ .number = tag >> 3 };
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

	for (struct pprof_field field; pprof_next_field(&cur, &field); fields++) {
		if (!field.number || (fields < 2 && field.number > LAST_KNOWN_FIELD))
			return false;
		has_empty_string |=
			field.number == FIELD_STRING && field.has_length && !field.contents.left;
	}
	if (has_empty_string && (!cur.failed || fields >= CONVINCING_FIELDS))
		return true;
	for (size_t i = 0; i < MIN(len, SNIFFED_BYTES); i++)
		controls += bytes[i] && bytes[i] < '\t';
	return fields >= 2 && controls >= 4;
}

struct time_range pprof_peek_range(const uint8_t *bytes, size_t len)
{
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	struct cursor cur = cursor_over(bytes, len);
	struct profile_info info = { 0 };

	for (struct pprof_field field; pprof_next_field(&cur, &field);) {
		cursor_uleb(&field.whole);
		if (field.number == FIELD_START)
			info.start_unix_ns = cursor_uleb(&field.whole);
		if (field.number == FIELD_DURATION)
			info.duration_ns = cursor_uleb(&field.whole);
	}
	profile_set_info(profile, &info);
	return profile_range(profile);
}
