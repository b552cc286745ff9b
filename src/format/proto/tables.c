#include "format/proto/tables.h"

#include <string.h>

#include "base/utf8.h"
#include "format/pprof/extras.h"
#include "profile/unshown.h"

struct proto_frame {
	struct proto_line line; /* zero until the frame is met */
	uint32_t location_id; /* where it has nothing inlined; or 0 */
	bool is_inlined;
	bool has_unshown; /* then it has a location to itself, and no line here */
};

void proto_tables_init(struct proto_tables *tables, const struct profile *profile)
{
	*tables = (struct proto_tables){
		.profile = profile,
		.id_of_mapping = xcalloc(profile_mapping_count(profile) + 1, sizeof(uint32_t)),
		.frames = xcalloc(profile_frame_count(profile) + 1, sizeof(struct proto_frame)),
		.scratch = xmalloc(sizeof(struct proto_location) +
				   PROTO_MAX_LINES * sizeof(struct proto_line)),
	};
	intern_add(&tables->strings, "", 0);
}

void proto_tables_done(struct proto_tables *tables)
{
	intern_done(&tables->strings);
	intern_done(&tables->functions);
	intern_done(&tables->locations);
	vector_done(&tables->mappings);
	vector_done(&tables->stack);
	free(tables->id_of_mapping);
	free(tables->frames);
	free(tables->scratch);
}

uint32_t proto_tables_string(struct proto_tables *tables, const char *text)
{
	if (!text)
		return 0;

	AUTO(free) char *copy = xstrdup(text);
	size_t len = strlen(copy);

	utf8_make_printable(copy, len);
	return intern_add(&tables->strings, copy, len);
}

uint32_t proto_tables_add_mapping(struct proto_tables *tables, uint32_t mapping_id)
{
	if (mapping_id == PROFILE_NONE || tables->id_of_mapping[mapping_id])
		return tables->id_of_mapping[mapping_id];

	struct profile_mapping from = profile_mapping(tables->profile, mapping_id);
	struct proto_mapping mapping = { from.start, from.end, from.file_offset, 0, 0 };

	mapping.path = proto_tables_string(tables, from.path);
	mapping.build_id = proto_tables_string(tables, from.build_id);
	vector_push(&tables->mappings, mapping);
	return tables->id_of_mapping[mapping_id] = (uint32_t)tables->mappings.count;
}

static struct proto_line add_line(struct proto_tables *tables, struct frame frame)
{
	struct proto_function function;

	if (!frame.name[0])
		frame.name = "[unnamed]";

	AUTO(free) char *system_name = pprof_system_name(frame);

	function.name = proto_tables_string(tables, frame.name);
	function.system_name = proto_tables_string(tables, system_name);
	function.file = proto_tables_string(tables, frame.file);
	function.start_line = frame.start_line;
	return (struct proto_line){ intern_add(&tables->functions, &function, sizeof(function)) + 1,
				    frame.line };
}

static struct proto_frame *meet_frame(struct proto_tables *tables, uint32_t frame_id)
{
	struct proto_frame *met = &tables->frames[frame_id];

	if (met->line.function_id || met->has_unshown)
		return met;

	struct frame frame = profile_frame(tables->profile, frame_id);

	met->has_unshown = frame.unshown;
	met->is_inlined = frame.kind == FRAME_INLINED;
	if (!met->has_unshown)
		met->line = add_line(tables, frame);
	return met;
}

/* Returns how many there are. */
static size_t unfold_lines(struct proto_tables *tables, struct frame holder,
			   struct proto_line *lines)
{
	struct unshown_calls calls;

	unshown_unfold(holder.unshown, &calls);
	for (size_t i = 0; i < calls.count; i++) {
		struct frame frame = unshown_frame(holder, &calls, i);
		AUTO(free) char *system_name = xasprintf("%s" PPROF_UNSHOWN_TAG, frame.name);

		frame.system_name = system_name;
		lines[i] = add_line(tables, frame);
	}
	return calls.count;
}

static bool is_inlined_in(struct proto_tables *tables, uint32_t inner_id, uint32_t outer_id)
{
	if (!meet_frame(tables, inner_id)->is_inlined || meet_frame(tables, outer_id)->has_unshown)
		return false;

	struct frame inner = profile_frame(tables->profile, inner_id);
	struct frame outer = profile_frame(tables->profile, outer_id);

	return inner.mapping_id == outer.mapping_id && inner.address == outer.address;
}

static uint32_t add_location(struct proto_tables *tables, const uint32_t *frame_ids, size_t count)
{
	struct proto_frame *met = meet_frame(tables, frame_ids[0]);

	if (count == 1 && met->location_id)
		return met->location_id;

	struct frame frame = profile_frame(tables->profile, frame_ids[0]);
	struct proto_location *location = tables->scratch;

	location->mapping_id = proto_tables_add_mapping(tables, frame.mapping_id);
	memcpy(location->address, &frame.address, sizeof(frame.address));
	location->kind = frame.kind;
	for (size_t i = 0; i < count; i++)
		location->lines[i] = meet_frame(tables, frame_ids[i])->line;

	size_t line_count = met->has_unshown ? unfold_lines(tables, frame, location->lines) : count;
	size_t size = sizeof(*location) + line_count * sizeof(struct proto_line);
	uint32_t id = intern_add(&tables->locations, location, size) + 1;

	if (count == 1)
		met->location_id = id;
	return id;
}

void proto_tables_add_stack(struct proto_tables *tables, struct stack stack)
{
	uint32_t *ids = vector_reserve(&tables->stack, stack.depth);
	size_t free_slots = stack.depth;

	for (size_t at = 0; at < stack.depth;) {
		uint32_t frame_ids[PROTO_MAX_LINES];
		size_t count = 1;

		frame_ids[0] = frame_path_at(stack.frames, at);
		for (; count < MIN(stack.depth - at, PROTO_MAX_LINES); count++) {
			frame_ids[count] = frame_path_at(stack.frames, at + count);
			if (!is_inlined_in(tables, frame_ids[count], frame_ids[0]))
				break;
		}
		ids[--free_slots] = add_location(tables, frame_ids, count);
		at += count;
	}
	tables->stack.count = stack.depth - free_slots;
	memmove(ids, ids + free_slots, tables->stack.count * sizeof(*ids));
}

const struct proto_location *proto_tables_location(const struct proto_tables *tables, uint32_t id,
						   size_t *line_count)
{
	struct interned stored = intern_get(&tables->locations, id - 1);

	*line_count = (stored.len - sizeof(struct proto_location)) / sizeof(struct proto_line);
	return stored.bytes;
}

uint64_t proto_location_address(const struct proto_location *location)
{
	uint64_t address;

	memcpy(&address, location->address, sizeof(address));
	return address;
}

static size_t split_count(uint64_t count, int64_t sign, int64_t *values)
{
	size_t used = 0;

	while (count) {
		uint64_t piece = MIN(count, INT64_MAX);

		values[used++] = sign * (int64_t)piece;
		count -= piece;
	}
	return used;
}

size_t proto_values(struct stack stack, int64_t values[PROTO_MAX_VALUES])
{
	size_t used = split_count(stack.count, 1, values);

	used += split_count(stack.count_before, -1, values + used);
	if (!used)
		values[used++] = 0;
	return used;
}

void proto_write(const ProtobufCMessage *message, FILE *out)
{
	uint8_t small[4 * KIB];
	size_t size = protobuf_c_message_get_packed_size(message);
	AUTO(free) uint8_t *large = size > sizeof(small) ? xmalloc(size) : NULL;
	uint8_t *bytes = large ? large : small;

	fwrite_unlocked(bytes, 1, protobuf_c_message_pack(message, bytes), out);
}
