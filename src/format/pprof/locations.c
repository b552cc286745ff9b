#include "format/pprof/locations.h"

#include <inttypes.h>

#include "format/pprof/extras.h"
#include "format/proto/tables.h"
#include "profile/unshown.h"

#define MAX_DEPTH 100000
#define WORK_OF_FRAME 8

/* The frames of one location, outermost first. */
struct span {
	size_t first, count;
};

static void *define(struct pprof_locations *locations, struct table *table, uint64_t id)
{
	bool added;
	void *value = table_insert(table, &id, &added);

	if (!added)
		pprof_fail(locations->message, "it gives one id to two entries");
	return value;
}

static void read_mapping(struct pprof_locations *locations, const Pprof__Mapping *from)
{
	struct profile_mapping mapping = { pprof_string(locations->message, from->path),
					   pprof_string(locations->message, from->build_id),
					   from->start, from->end, from->file_offset };

	pprof_spend_on(locations->message, mapping.path);
	pprof_spend_on(locations->message, mapping.build_id);
	*(uint32_t *)define(locations, &locations->mappings, from->id) =
		profile_intern_mapping(locations->profile, mapping);
}

static void read_function(struct pprof_locations *locations, const Pprof__Function *from)
{
	const char *name = pprof_string(locations->message, from->name);
	const char *system_name = pprof_string(locations->message, from->system_name);
	const char *file = pprof_string(locations->message, from->file);
	struct frame frame = { .name = name[0] ? name : system_name,
			       .kind = FRAME_NATIVE,
			       .file = file[0] ? file : NULL };

	if (from->start_line > 0 && from->start_line <= UINT32_MAX)
		frame.start_line = (uint32_t)from->start_line;
	pprof_spend_on(locations->message, frame.name);
	pprof_read_system_name(system_name, &frame);
	*(struct frame *)define(locations, &locations->functions, from->id) = frame;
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
static void add_frame(struct pprof_locations *locations, const Pprof__Location *location,
		      const Pprof__Line *line, bool is_inlined)
{
	const uint32_t *mapping_id = table_find(&locations->mappings, &location->mapping_id);
	const struct frame *function =
		line ? table_find(&locations->functions, &line->function_id) : NULL;
	struct frame frame = function ? *function : (struct frame){ "", .kind = FRAME_NATIVE };
	struct profile_mapping mapping = mapping_id
						 ? profile_mapping(locations->profile, *mapping_id)
						 : (struct profile_mapping){ .path = "" };
	AUTO(free) char *place = frame.name[0] ? NULL : name_of_place(mapping, location->address);

	if (line && line->function_id && !function)
		pprof_fail(locations->message, "it refers to a function that it lacks");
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
	pprof_spend_on(locations->message, place ? mapping.path : frame.name);
	pprof_spend_on(locations->message, frame.file);
	pprof_spend_on(locations->message, frame.system_name);
	vector_push(&locations->frames, profile_intern_frame(locations->profile, frame));
}

/* False unless the location was written from one frame and its unshown calls. */
static bool add_folded_frame(struct pprof_locations *locations, const Pprof__Location *location)
{
	const uint32_t *mapping_id = table_find(&locations->mappings, &location->mapping_id);
	char unshown[PROFILE_MAX_NAME_BYTES + 1];
	struct frame frame = { .kind = FRAME_NATIVE,
			       .address = location->address,
			       .unshown = unshown };

	unshown[0] = '\0';
	for (size_t i = location->n_lines; i-- > 0;) {
		const Pprof__Line *line = location->lines[i];
		const struct frame *function =
			table_find(&locations->functions, &line->function_id);

		if (!function || !pprof_is_unshown(*function))
			return false;
		pprof_spend_on(locations->message, function->name);
		pprof_spend_on(locations->message, function->file);
		if (!unshown_append(unshown, (struct unshown_call){ function->name, function->file,
								    (uint32_t)line->line,
								    function->start_line }))
			return false;
		frame.name = frame.name ?: function->name;
	}
	if (!frame.name)
		return false;
	frame.mapping_id = mapping_id ? *mapping_id : PROFILE_NONE;
	vector_push(&locations->frames, profile_intern_frame(locations->profile, frame));
	return true;
}

static void read_location(struct pprof_locations *locations, const Pprof__Location *from)
{
	if (from->n_lines > PROTO_MAX_LINES) {
		pprof_fail(locations->message, "a location has over 1,024 inlined functions");
		return;
	}

	size_t first = locations->frames.count;
	bool is_folded = add_folded_frame(locations, from);

	*(struct span *)define(locations, &locations->spans, from->id) =
		(struct span){ first, is_folded ? 1 : MAX(from->n_lines, 1) };
	if (!from->n_lines)
		add_frame(locations, from, NULL, false);
	for (size_t i = from->n_lines; !is_folded && i-- > 0;)
		add_frame(locations, from, from->lines[i], i + 1 < from->n_lines);
	pprof_check_room(locations->message, locations->profile);
}

void pprof_locations_init(struct pprof_locations *locations, struct pprof_message *message,
			  struct profile *profile)
{
	const Pprof__Profile *tables = message->tables;

	*locations = (struct pprof_locations){ .message = message,
					       .profile = profile,
					       .mappings = TABLE_OF(uint64_t, uint32_t),
					       .functions = TABLE_OF(uint64_t, struct frame),
					       .spans = TABLE_OF(uint64_t, struct span) };
	for (size_t i = 0; i < tables->n_mappings && !message->fault; i++)
		read_mapping(locations, tables->mappings[i]);
	for (size_t i = 0; i < tables->n_functions && !message->fault; i++)
		read_function(locations, tables->functions[i]);
	for (size_t i = 0; i < tables->n_locations && !message->fault; i++)
		read_location(locations, tables->locations[i]);
}

void pprof_locations_done(struct pprof_locations *locations)
{
	table_done(&locations->mappings);
	table_done(&locations->functions);
	table_done(&locations->spans);
	vector_done(&locations->frames);
}

void pprof_locations_stack(const struct pprof_locations *locations, const Pprof__Sample *sample,
			   struct frame_ids *stack)
{
	stack->count = 0;
	for (size_t i = sample->n_location_ids; i-- > 0 && !locations->message->fault;) {
		const struct span *span = table_find(&locations->spans, &sample->location_ids[i]);

		if (!span)
			pprof_fail(locations->message, "it refers to a location that it lacks");
		else
			pprof_spend(locations->message, span->count * WORK_OF_FRAME);
		for (size_t at = 0; span && at < span->count; at++)
			vector_push(stack, locations->frames.items[span->first + at]);
		if (stack->count > MAX_DEPTH)
			pprof_fail(locations->message, "a stack has over 100,000 frames");
	}
}
