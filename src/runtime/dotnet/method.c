#include "runtime/dotnet/method.h"

#include "runtime/dotnet/name.h"

#define METHOD_INDEX 2
#define METHOD_FLAGS 6
#define METHOD_ALIGNMENT 8
#define METHOD_CLASS_MASK 7
#define METHOD_CLASS_DYNAMIC 7
#define CHUNK_ROWS 18
#define CHUNK_BYTES 24
#define ROW_BITS 12 /* a method has the low half of its row's number, and its chunk the high */
#define ROW_MASK ((1U << ROW_BITS) - 1)

#define TYPE_FLAGS 8
#define TYPE_VIRTUAL_COUNT 12
#define TYPE_MODULE 24
#define TYPE_CANONICAL 40
#define TYPE_CANONICAL_TAG 3ULL
#define TYPE_SLOTS 48
#define TYPE_OWN_SLOTS 2
#define TYPE_HAS_MODULE_SLOT 0x10
#define VIRTUALS_PER_WORD 8

#define LAYOUT_BASE 8
#define LAYOUT_FLAGS 20
#define LAYOUT_IS_MAPPED 1
#define BUFFER_BYTES 16

#define MAX_MODULES 4096

/* Bits beside the ones that are wanted change as the method warms up, so they are no witnesses. */
static uint64_t method_row(struct dotnet_vm *vm, uint64_t method, uint64_t chunk)
{
	uint64_t low = dotnet_read(vm, method, 1) |
		       (live_reader_uint(&vm->reader, method, 2) & ROW_MASK & ~0xffULL);

	return (live_reader_uint(&vm->reader, chunk + CHUNK_ROWS, 2) & ROW_MASK) << ROW_BITS | low;
}

static uint64_t type_row(struct dotnet_vm *vm, uint64_t type)
{
	size_t size = vm->layout.version == 8 ? 2 : 3;

	return dotnet_read(vm, type + TYPE_FLAGS + 4 - size, size);
}

/*
 * In version 8 a type has the module that holds it, which for List<Cart> is Cart's. That of its
 * metadata is then in the last of some optional slots, which go on after its virtual methods.
 */
static uint64_t module_of(struct dotnet_vm *vm, uint64_t type)
{
	if (vm->layout.version > 8)
		return dotnet_read_word(vm, type + TYPE_MODULE);

	uint64_t canonical = live_reader_word(&vm->reader, type + TYPE_CANONICAL);
	if (canonical & TYPE_CANONICAL_TAG)
		type = canonical & ~TYPE_CANONICAL_TAG;

	uint64_t flags = live_reader_uint(&vm->reader, type + TYPE_FLAGS, 1);
	if (!(flags & TYPE_HAS_MODULE_SLOT))
		return dotnet_read_word(vm, type + TYPE_MODULE);

	uint64_t slot = (uint64_t)__builtin_popcountll(flags & (TYPE_HAS_MODULE_SLOT - 1));
	if (slot >= TYPE_OWN_SLOTS)
		slot += howmany(live_reader_uint(&vm->reader, type + TYPE_VIRTUAL_COUNT, 2),
				VIRTUALS_PER_WORD);
	return dotnet_read_word(vm, type + TYPE_SLOTS + slot * sizeof(uint64_t));
}

static struct dotnet_span emitted_metadata(struct dotnet_vm *vm, uint64_t module)
{
	uint64_t buffer = dotnet_read_word(vm, module + vm->layout.module_emitted);
	uint64_t size = dotnet_read(vm, buffer, 4);

	return (struct dotnet_span){ vm->layout.version == 8
					     ? dotnet_read_word(vm, buffer + BUFFER_BYTES)
					     : buffer + 4,
				     size };
}

static struct dotnet_span loaded_metadata(struct dotnet_vm *vm, uint64_t image)
{
	struct live_reader *reader = &vm->reader;
	uint64_t layout = live_reader_word(reader, image + vm->layout.image_layout);
	uint64_t base = dotnet_read_word(vm, layout + LAYOUT_BASE);

	return dotnet_image_metadata(reader, base,
				     live_reader_uint(reader, layout + LAYOUT_FLAGS, 1) &
					     LAYOUT_IS_MAPPED);
}

static bool find_metadata(struct dotnet_vm *vm, uint64_t module, bool is_freeable,
			  struct dotnet_metadata *metadata, bool *is_emitted)
{
	const struct dotnet_metadata *known = table_find(&vm->metadata, &module);

	if (known) {
		*metadata = *known;
		return true;
	}

	uint64_t assembly = dotnet_read_word(vm, module + vm->layout.module_assembly);
	uint64_t image = dotnet_read_word(vm, assembly + vm->layout.assembly_image);

	*is_emitted = !image && !vm->reader.failed;
	if (!dotnet_metadata_read(&vm->reader,
				  image ? loaded_metadata(vm, image) : emitted_metadata(vm, module),
				  metadata))
		return false;
	if (image && !is_freeable && vm->metadata.count < MAX_MODULES)
		*(struct dotnet_metadata *)table_insert(&vm->metadata, &module, NULL) = *metadata;
	return true;
}

static char *dynamic_name(struct dotnet_vm *vm, uint64_t method)
{
	char name[DOTNET_NAME_PART_SIZE];

	dotnet_read_string(vm, dotnet_read_word(vm, method + vm->layout.dynamic_name), name,
			   sizeof(name));
	return name[0] && !vm->reader.failed ? xstrdup(name) : NULL;
}

struct dotnet_method dotnet_method_read(struct dotnet_vm *vm, uint64_t method, bool is_freeable)
{
	if ((live_reader_uint(&vm->reader, method + METHOD_FLAGS, 1) & METHOD_CLASS_MASK) ==
	    METHOD_CLASS_DYNAMIC)
		return (struct dotnet_method){ dynamic_name(vm, method), .is_dynamic = true };

	uint64_t chunk =
		method - dotnet_read(vm, method + METHOD_INDEX, 1) * METHOD_ALIGNMENT - CHUNK_BYTES;
	uint64_t row = method_row(vm, method, chunk);
	uint64_t type = dotnet_read_word(vm, chunk);
	struct dotnet_method found = { 0 };
	struct dotnet_metadata metadata;

	if (find_metadata(vm, module_of(vm, type), is_freeable, &metadata, &found.is_emitted))
		found.name = dotnet_name(vm, &metadata, type_row(vm, type), row);
	return found;
}
