#include "runtime/hotspot/layout.h"

#include <errno.h>

#include "base/macros.h"

#define MAX_ENTRIES 4096
#define MAX_STRIDE 256
#define NAME_BYTES 64

static const struct {
	bool required;
	const char *names;
} items[HS_ITEM_COUNT] = {
#define X(name, required, names) { required, " " names " " },
	FOR_EACH_HOTSPOT_ITEM(X)
#undef X
};

struct tables {
	struct hotspot_layout *layout;
	struct live_reader *reader;
	struct hotspot_exports exports;
	bool lacks_export;
};

/* An array that ends with an entry whose name is NULL. */
struct entries {
	uint64_t first, stride, name;
};

static uint64_t exported(struct tables *tables, const char *table, const char *suffix)
{
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, suffix);

	uint64_t address = tables->exports.find(tables->exports.context, name);
	tables->lacks_export |= !address;
	return live_reader_word(tables->reader, address);
}

static struct entries find_entries(struct tables *tables, const char *table, const char *name)
{
	struct entries entries = { .first = exported(tables, table, "s") };

	entries.stride = exported(tables, table, "EntryArrayStride");
	entries.name = exported(tables, table, name);
	if (!entries.stride || entries.stride > MAX_STRIDE)
		tables->reader->failed = true;
	return entries;
}

static bool read_name(struct tables *tables, uint64_t pointer, char name[NAME_BYTES])
{
	uint64_t address = live_reader_word(tables->reader, pointer);

	name[0] = '\0';
	if (address)
		live_reader_string(tables->reader, address, name, NAME_BYTES);
	return name[0];
}

/* Returns the entry's address, or 0 at the end. */
static uint64_t read_entry(struct tables *tables, struct entries entries, size_t index,
			   char name[NAME_BYTES])
{
	uint64_t entry = entries.first + index * entries.stride;

	return index < MAX_ENTRIES && read_name(tables, entry + entries.name, name) ? entry : 0;
}

/* Returns -1 if it is none that we want. */
static int find_item(const char *name, const char *field)
{
	char key[2 * NAME_BYTES + 4];

	snprintf(key, sizeof(key), " %s%s%s ", name, field ? "::" : "", field ?: "");
	for (int i = 0; i < HS_ITEM_COUNT; i++) {
		if (strstr(items[i].names, key))
			return i;
	}
	return -1;
}

/* Offsets and sizes have shrunk from one release to the next. */
static uint8_t width_of(const char *type)
{
	static const struct {
		const char *type;
		uint8_t width;
	} widths[] = {
		{ "bool", 1 },	  { "u1", 1 },	     { "CompLevel", 1 },      { "u2", 2 },
		{ "int16_t", 2 }, { "uint16_t", 2 }, { "unsigned short", 2 }, { "address", 8 },
		{ "size_t", 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		if (strcmp(type, widths[i].type) == 0)
			return widths[i].width;
	}
	return strchr(type, '*') ? 8 : 4;
}

static void note_variable(struct hotspot_layout *layout, uint64_t address)
{
	layout->lowest_variable = MIN(layout->lowest_variable ?: address, address);
	layout->highest_variable = MAX(layout->highest_variable, address);
}

static void read_fields(struct tables *tables)
{
	struct entries entries = find_entries(tables, "Struct", "EntryTypeNameOffset");
	uint64_t field_at = exported(tables, "Struct", "EntryFieldNameOffset");
	uint64_t type_at = exported(tables, "Struct", "EntryTypeStringOffset");
	uint64_t is_static_at = exported(tables, "Struct", "EntryIsStaticOffset");
	uint64_t offset_at = exported(tables, "Struct", "EntryOffsetOffset");
	uint64_t address_at = exported(tables, "Struct", "EntryAddressOffset");
	char name[NAME_BYTES], field[NAME_BYTES];
	uint64_t entry;

	for (size_t i = 0; (entry = read_entry(tables, entries, i, name)); i++) {
		bool is_static = live_reader_uint(tables->reader, entry + is_static_at, 4);
		uint64_t value = live_reader_word(tables->reader,
						  entry + (is_static ? address_at : offset_at));

		if (is_static && value)
			note_variable(tables->layout, value);
		read_name(tables, entry + field_at, field);

		int item = find_item(name, field);
		if (item < 0)
			continue;
		tables->layout->value[item] = value;
		read_name(tables, entry + type_at, name);
		tables->layout->width[item] = width_of(name);
	}
}

static void read_numbers(struct tables *tables, struct entries entries, uint64_t value_at)
{
	char name[NAME_BYTES];
	uint64_t entry;

	for (size_t i = 0; (entry = read_entry(tables, entries, i, name)); i++) {
		int item = find_item(name, NULL);

		if (item < 0)
			continue;
		tables->layout->value[item] = live_reader_uint(tables->reader, entry + value_at, 4);
		tables->layout->width[item] = 4;
	}
}

int hotspot_layout_read(struct hotspot_layout *layout, struct live_reader *reader,
			struct hotspot_exports exports)
{
	struct tables tables = { layout, reader, .exports = exports };

	read_fields(&tables);
	read_numbers(&tables, find_entries(&tables, "Type", "EntryTypeNameOffset"),
		     exported(&tables, "Type", "EntrySizeOffset"));
	if (tables.lacks_export)
		return -ENOTSUP;
	/* The loader and the library's constructors fill the tables in. */
	return reader->failed || !layout->width[HS_VM_MAJOR] ? -EAGAIN : 0;
}

bool hotspot_layout_is_complete(const struct hotspot_layout *layout)
{
	for (int i = 0; i < HS_ITEM_COUNT; i++) {
		if (items[i].required && !layout->width[i])
			return false;
	}
	return true;
}
