#include "runtime/dotnet/metadata.h"

#include "base/macros.h"

#define ROOT_MAGIC 0x424a5342 /* "BSJB" */
#define MAX_ROOT_BYTES 512
#define TABLES_HEAP_SIZES 6
#define TABLES_PRESENT 8
#define TABLES_ROW_COUNTS 24
#define HEAP_HAS_EXTRA_WORD 0x40
#define MAX_TABLES 64
#define MAX_COLUMNS 9

/* clang-format off */
enum column {
	END,
	/* An index into a table: its number, plus 1. */
	MODULE, TYPE_REF, TYPE, FIELD_POINTER, FIELD, METHOD_POINTER, METHOD, PARAMETER_POINTER,
	PARAMETER, INTERFACE, MEMBER_REF, CONSTANT, ATTRIBUTE, MARSHAL, SECURITY, TYPE_LAYOUT,
	FIELD_LAYOUT, SIGNATURE, EVENT_MAP, EVENT_POINTER, EVENT, PROPERTY_MAP, PROPERTY_POINTER,
	PROPERTY, SEMANTICS, OVERRIDE, MODULE_REF, TYPE_SPEC, IMPORT, FIELD_RVA, EDIT_LOG, EDIT_MAP,
	ASSEMBLY, ASSEMBLY_CPU, ASSEMBLY_OS, ASSEMBLY_REF, ASSEMBLY_REF_CPU, ASSEMBLY_REF_OS,
	FILE_REF, EXPORTED_TYPE, RESOURCE, NESTING, GENERIC, METHOD_SPEC, CONSTRAINT,
	/* Into a heap, in the order of the bits that tell their sizes. */
	STRING = MAX_TABLES + 1, GUID, BLOB,
	U16, U32,
	/* Into one of several tables. */
	ANY_TYPE, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_OWNER,
	HAS_SEMANTICS, ANY_METHOD, IMPORTED, PROVIDER, CONSTRUCTOR, SCOPE,
};

static const uint8_t columns[NESTING + 1][MAX_COLUMNS] = {
	[MODULE]            = { U16, STRING, GUID, GUID, GUID },
	[TYPE_REF]          = { SCOPE, STRING, STRING },
	[TYPE]              = { U32, STRING, STRING, ANY_TYPE, FIELD, METHOD },
	[FIELD_POINTER]     = { FIELD },
	[FIELD]             = { U16, STRING, BLOB },
	[METHOD_POINTER]    = { METHOD },
	[METHOD]            = { U32, U16, U16, STRING, BLOB, PARAMETER },
	[PARAMETER_POINTER] = { PARAMETER },
	[PARAMETER]         = { U16, U16, STRING },
	[INTERFACE]         = { TYPE, ANY_TYPE },
	[MEMBER_REF]        = { MEMBER_OWNER, STRING, BLOB },
	[CONSTANT]          = { U16, HAS_CONSTANT, BLOB },
	[ATTRIBUTE]         = { HAS_ATTRIBUTE, CONSTRUCTOR, BLOB },
	[MARSHAL]           = { HAS_MARSHAL, BLOB },
	[SECURITY]          = { U16, HAS_SECURITY, BLOB },
	[TYPE_LAYOUT]       = { U16, U32, TYPE },
	[FIELD_LAYOUT]      = { U32, FIELD },
	[SIGNATURE]         = { BLOB },
	[EVENT_MAP]         = { TYPE, EVENT },
	[EVENT_POINTER]     = { EVENT },
	[EVENT]             = { U16, STRING, ANY_TYPE },
	[PROPERTY_MAP]      = { TYPE, PROPERTY },
	[PROPERTY_POINTER]  = { PROPERTY },
	[PROPERTY]          = { U16, STRING, BLOB },
	[SEMANTICS]         = { U16, METHOD, HAS_SEMANTICS },
	[OVERRIDE]          = { TYPE, ANY_METHOD, ANY_METHOD },
	[MODULE_REF]        = { STRING },
	[TYPE_SPEC]         = { BLOB },
	[IMPORT]            = { U16, IMPORTED, STRING, MODULE_REF },
	[FIELD_RVA]         = { U32, FIELD },
	[EDIT_LOG]          = { U32, U32 },
	[EDIT_MAP]          = { U32 },
	[ASSEMBLY]          = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },
	[ASSEMBLY_CPU]      = { U32 },
	[ASSEMBLY_OS]       = { U32, U32, U32 },
	[ASSEMBLY_REF]      = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB },
	[ASSEMBLY_REF_CPU]  = { U32, ASSEMBLY_REF },
	[ASSEMBLY_REF_OS]   = { U32, U32, U32, ASSEMBLY_REF },
	[FILE_REF]          = { U32, STRING, BLOB },
	[EXPORTED_TYPE]     = { U32, U32, STRING, STRING, PROVIDER },
	[RESOURCE]          = { U32, U32, STRING, PROVIDER },
	[NESTING]           = { TYPE, TYPE },
};

static const struct choice {
	uint8_t tag_bits, tables[23];
} choices[] = {
	[0]                        = { 2, { TYPE, TYPE_REF, TYPE_SPEC } },
	[HAS_CONSTANT - ANY_TYPE]  = { 2, { FIELD, PARAMETER, PROPERTY } },
	[HAS_ATTRIBUTE - ANY_TYPE] = { 5, { METHOD, FIELD, TYPE_REF, TYPE, PARAMETER, INTERFACE,
					    MEMBER_REF, MODULE, SECURITY, PROPERTY, EVENT,
					    SIGNATURE, MODULE_REF, TYPE_SPEC, ASSEMBLY,
					    ASSEMBLY_REF, FILE_REF, EXPORTED_TYPE, RESOURCE,
					    GENERIC, CONSTRAINT, METHOD_SPEC } },
	[HAS_MARSHAL - ANY_TYPE]   = { 1, { FIELD, PARAMETER } },
	[HAS_SECURITY - ANY_TYPE]  = { 2, { TYPE, METHOD, ASSEMBLY } },
	[MEMBER_OWNER - ANY_TYPE]  = { 3, { TYPE, TYPE_REF, MODULE_REF, METHOD, TYPE_SPEC } },
	[HAS_SEMANTICS - ANY_TYPE] = { 1, { EVENT, PROPERTY } },
	[ANY_METHOD - ANY_TYPE]    = { 1, { METHOD, MEMBER_REF } },
	[IMPORTED - ANY_TYPE]      = { 1, { FIELD, METHOD } },
	[PROVIDER - ANY_TYPE]      = { 2, { FILE_REF, ASSEMBLY_REF, EXPORTED_TYPE } },
	[CONSTRUCTOR - ANY_TYPE]   = { 3, { METHOD, MEMBER_REF } },
	[SCOPE - ANY_TYPE]         = { 2, { MODULE, MODULE_REF, ASSEMBLY_REF, TYPE_REF } },
};
/* clang-format on */

struct sizes {
	uint32_t row_counts[MAX_TABLES + 1];
	uint8_t heaps;
};

static uint8_t size_of(const struct sizes *sizes, enum column column)
{
	if (column < STRING)
		return sizes->row_counts[column] > UINT16_MAX ? 4 : 2;
	if (column <= BLOB)
		return sizes->heaps >> (column - STRING) & 1 ? 4 : 2;
	if (column < ANY_TYPE)
		return column == U32 ? 4 : 2;

	const struct choice *choice = &choices[column - ANY_TYPE];
	for (const uint8_t *table = choice->tables; *table; table++) {
		if (sizes->row_counts[*table] >> (16 - choice->tag_bits))
			return 4;
	}
	return 2;
}

static bool read_tables(struct live_reader *reader, struct dotnet_span stream,
			struct dotnet_metadata *metadata)
{
	struct sizes sizes = { .heaps = (uint8_t)live_reader_uint(
				       reader, stream.address + TABLES_HEAP_SIZES, 1) };
	uint64_t present = live_reader_word(reader, stream.address + TABLES_PRESENT);
	uint64_t offset = TABLES_ROW_COUNTS;
	struct dotnet_table tables[NESTING + 1];

	for (unsigned int number = 0; number < MAX_TABLES; number++) {
		if (!(present >> number & 1))
			continue;
		sizes.row_counts[number + 1] =
			(uint32_t)live_reader_uint(reader, stream.address + offset, 4);
		offset += 4;
	}
	offset += sizes.heaps & HEAP_HAS_EXTRA_WORD ? 4 : 0;
	for (enum column kind = MODULE; kind <= NESTING; kind++) {
		struct dotnet_table *table = &tables[kind];

		*table =
			(struct dotnet_table){ stream.address + offset, sizes.row_counts[kind], 0 };
		for (size_t i = 0; i < MAX_COLUMNS && columns[kind][i]; i++)
			table->row_size += size_of(&sizes, columns[kind][i]);
		offset += (uint64_t)table->row_count * table->row_size;
	}
	metadata->types = tables[TYPE];
	metadata->methods = tables[METHOD];
	metadata->nestings = tables[NESTING];
	metadata->string_size = size_of(&sizes, STRING);
	metadata->type_size = size_of(&sizes, TYPE);
	metadata->method_size = size_of(&sizes, METHOD);
	metadata->has_method_lists = !sizes.row_counts[METHOD_POINTER];
	return offset <= stream.size;
}

bool dotnet_metadata_read(struct live_reader *reader, struct dotnet_span whole,
			  struct dotnet_metadata *metadata)
{
	uint8_t bytes[MAX_ROOT_BYTES];
	struct cursor root = cursor_over(bytes, MIN(whole.size, sizeof(bytes)));
	struct dotnet_span tables = { 0 };

	*metadata = (struct dotnet_metadata){ 0 };
	live_reader_copy(reader, whole.address, bytes, root.left);
	if (cursor_u32(&root) != ROOT_MAGIC)
		return false;
	cursor_skip(&root, 8);
	cursor_skip(&root, cursor_u32(&root) + 2ULL); /* the version's text, and flags */
	for (unsigned int count = cursor_u16(&root); count > 0; count--) {
		uint64_t offset = cursor_u32(&root), size = cursor_u32(&root);
		const char *name = cursor_string(&root);

		cursor_skip(&root, 3 - strlen(name) % 4);
		if (root.failed || offset + size > whole.size)
			return false;
		if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
			tables = (struct dotnet_span){ whole.address + offset, size };
		else if (strcmp(name, "#Strings") == 0)
			metadata->strings = (struct dotnet_span){ whole.address + offset, size };
	}
	return tables.size && read_tables(reader, tables, metadata) && !reader->failed;
}
