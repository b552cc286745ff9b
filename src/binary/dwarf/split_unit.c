#include "binary/dwarf/split_unit.h"

#include <dwarf.h>

struct adding {
	const struct split_unit *unit;
	const struct dwarf_file *program;
	struct dwarf_ranges *ranges;
	uint32_t owner;
	uint64_t base_vaddr;
};

static bool is_address_index(unsigned int form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static bool is_string_index(unsigned int form)
{
	return form == DW_FORM_strx || form == DW_FORM_GNU_str_index ||
	       (form >= DW_FORM_strx1 && form <= DW_FORM_strx4);
}

/* The index or the offset that an attribute holds, or UINT64_MAX. */
static uint64_t index_of(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor info = dwarf_file_section(unit->file, DWARF_INFO);
	struct cursor bytes = cursor_from(info, (uintptr_t)attribute->valp - (uintptr_t)info.pos);
	unsigned int form = attribute->form;
	uint64_t index;

	if (form >= DW_FORM_strx1 && form <= DW_FORM_strx4)
		index = cursor_uint(&bytes, form - DW_FORM_strx1 + 1);
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		index = cursor_uint(&bytes, form - DW_FORM_addrx1 + 1);
	else if (form == DW_FORM_sec_offset)
		index = cursor_uint(&bytes, unit->offset_size);
	else if (is_address_index(form) || is_string_index(form) || form == DW_FORM_rnglistx)
		index = cursor_uleb(&bytes);
	else
		return UINT64_MAX;
	return bytes.failed ? UINT64_MAX : index;
}

/* UINT64_MAX if there is none. */
static uint64_t item_of(struct cursor table, uint64_t index, size_t item_size)
{
	struct cursor bytes = cursor_from(table, index > table.left ? index : index * item_size);
	uint64_t item = cursor_uint(&bytes, item_size);

	return bytes.failed ? UINT64_MAX : item;
}

const char *split_unit_string(const struct split_unit *unit, Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	if (!dwarf_attr(die, name, &attribute))
		return NULL;
	if (!is_string_index(attribute.form))
		return dwarf_formstring(&attribute);

	uint64_t offset =
		item_of(unit->string_offsets, index_of(unit, &attribute), unit->offset_size);
	struct cursor bytes = cursor_from(dwarf_file_section(unit->file, DWARF_STR), offset);
	const char *text = cursor_string(&bytes);

	return bytes.failed ? NULL : text;
}

static uint64_t address_at(const struct split_unit *unit, uint64_t index)
{
	return item_of(unit->addresses, index, unit->address_size);
}

static void add(const struct adding *adding, uint64_t start_vaddr, uint64_t end_vaddr)
{
	if (dwarf_file_has_code(adding->program, start_vaddr, end_vaddr))
		vector_push(adding->ranges,
			    (struct dwarf_range){ start_vaddr, end_vaddr, adding->owner });
}

/* These two return false at the end of the list. */
static bool read_old_entry(struct adding *adding, struct cursor *list)
{
	size_t size = adding->unit->address_size;
	uint64_t start = cursor_uint(list, size), end = cursor_uint(list, size);

	if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
		adding->base_vaddr = end;
	else
		add(adding, adding->base_vaddr + start, adding->base_vaddr + end);
	return start || end;
}

/* A .dwo file has no relocations, and so no entries with addresses of their own. */
static bool read_entry(struct adding *adding, struct cursor *list)
{
	uint8_t kind = cursor_u8(list);
	uint64_t first = cursor_uleb(list);

	switch (kind) {
	case DW_RLE_base_addressx:
		adding->base_vaddr = address_at(adding->unit, first);
		return true;
	case DW_RLE_startx_endx:
		add(adding, address_at(adding->unit, first),
		    address_at(adding->unit, cursor_uleb(list)));
		return true;
	case DW_RLE_startx_length:
		first = address_at(adding->unit, first);
		add(adding, first, first + cursor_uleb(list));
		return true;
	case DW_RLE_offset_pair:
		if (adding->base_vaddr != UINT64_MAX)
			add(adding, adding->base_vaddr + first,
			    adding->base_vaddr + cursor_uleb(list));
		return adding->base_vaddr != UINT64_MAX;
	default:
		return false;
	}
}

static struct cursor list_of(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	uint64_t index = index_of(unit, attribute);
	/* A length, a version, two sizes and a count. */
	struct cursor table = cursor_from(unit->range_lists, unit->offset_size == 8 ? 20 : 12);

	if (attribute->form == DW_FORM_rnglistx)
		return cursor_from(table, item_of(table, index, unit->offset_size));
	return cursor_from(unit->range_lists, index);
}

static void add_only_range(const struct adding *adding, Dwarf_Die *die)
{
	const struct split_unit *unit = adding->unit;
	Dwarf_Attribute low, high;
	Dwarf_Word size;

	if (!dwarf_attr(die, DW_AT_low_pc, &low) || !is_address_index(low.form) ||
	    !dwarf_attr(die, DW_AT_high_pc, &high))
		return;

	uint64_t start_vaddr = address_at(unit, index_of(unit, &low));
	if (is_address_index(high.form))
		add(adding, start_vaddr, address_at(unit, index_of(unit, &high)));
	else if (dwarf_formudata(&high, &size) == 0)
		add(adding, start_vaddr, start_vaddr + size);
}

bool split_unit_add_ranges(const struct split_unit *unit, struct dwarf_ranges *ranges,
			   const struct dwarf_file *program, Dwarf_Die *die, uint32_t owner,
			   size_t *budget)
{
	struct adding adding = { unit, program, ranges, owner, unit->base_vaddr };
	Dwarf_Attribute attribute;
	struct cursor list = { 0 };

	if (dwarf_attr(die, DW_AT_ranges, &attribute))
		list = list_of(unit, &attribute);
	else
		add_only_range(&adding, die);
	for (; *budget; --*budget) {
		if (!(unit->version < 5 ? read_old_entry(&adding, &list)
					: read_entry(&adding, &list)))
			return true;
	}
	return false;
}
