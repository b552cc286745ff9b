#include "runtime/dotnet/descriptor.h"

#include <jansson.h>

#include "base/alloc.h"

#define MAGIC 0x0043414443434e44 /* "DNCCDAC" */
#define DESCRIPTOR_TEXT_SIZE 12
#define DESCRIPTOR_TEXT 16
#define MAX_TEXT_BYTES (64 * KIB)

static void apply(const json_t *types, struct dotnet_layout *layout)
{
	const struct {
		const char *type, *field;
		uint16_t *offset;
	} wanted[] = {
		{ "Module", "PEAssembly", &layout->module_assembly },
		{ "PEAssembly", "PEImage", &layout->assembly_image },
		{ "PEImage", "LoadedImageLayout", &layout->image_layout },
		{ "Module", "DynamicMetadata", &layout->module_emitted },
		{ "Module", "ReadyToRunInfo", &layout->module_precompiled },
		{ "ReadyToRunInfo", "EntryPointToMethodDescMap",
		  &layout->precompiled_entry_points },
		{ "HashMap", "Buckets", &layout->hash_buckets },
		{ "DynamicMethodDesc", "MethodName", &layout->dynamic_name },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		const json_t *field =
			json_object_get(json_object_get(types, wanted[i].type), wanted[i].field);
		/* An offset may come with the field's type. */
		const json_t *offset = json_is_array(field) ? json_array_get(field, 0) : field;

		if (json_is_integer(offset) && (uint64_t)json_integer_value(offset) <= UINT16_MAX)
			*wanted[i].offset = (uint16_t)json_integer_value(offset);
	}
}

void dotnet_descriptor_apply(struct live_reader *reader, uint64_t address,
			     struct dotnet_layout *layout)
{
	reader->failed = false;

	size_t size = live_reader_uint(reader, address + DESCRIPTOR_TEXT_SIZE, 4);
	if (live_reader_word(reader, address) != MAGIC || size > MAX_TEXT_BYTES)
		return;

	AUTO(free) char *text = xmalloc(size + 1);
	live_reader_copy(reader, live_reader_word(reader, address + DESCRIPTOR_TEXT), text, size);

	json_t *root = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL);
	apply(json_object_get(root, "types"), layout);
	json_decref(root);
}
