#include "binary/cfi/entry.h"

#include <errno.h>

#include "binary/cfi/row.h"

#define MAX_CIE_BYTES KIB
#define MAX_FDE_BYTES MIB

struct entry {
	bool is_cie;
	uint64_t cie_offset; /* of an FDE */
	uint64_t end_offset; /* 0 if there is no entry */
	struct cursor body;
	struct pointer_context pointers;
};

static uint64_t read_number(struct cursor *cur, uint8_t format, size_t word_size)
{
	switch (format) {
	case POINTER_WORD:
	case POINTER_SIGNED_WORD:
		return cursor_uint(cur, word_size);
	case POINTER_ULEB:
		return cursor_uleb(cur);
	case POINTER_SLEB:
		return (uint64_t)cursor_sleb(cur);
	case POINTER_U16:
		return cursor_u16(cur);
	case POINTER_S16:
		return (uint64_t)(int16_t)cursor_u16(cur);
	case POINTER_U32:
		return cursor_u32(cur);
	case POINTER_S32:
		return (uint64_t)(int32_t)cursor_u32(cur);
	case POINTER_U64:
	case POINTER_S64:
		return cursor_u64(cur);
	default:
		cursor_fail(cur);
		return 0;
	}
}

/* Also skips the padding of an aligned pointer. */
static uint64_t read_base(struct cursor *cur, uint8_t base, const struct pointer_context *context)
{
	const struct elf_image *elf = context->elf;
	uint64_t here = context->origin_vaddr + ((uintptr_t)cur->pos - (uintptr_t)context->origin);
	const GElf_Shdr *text;

	switch (base) {
	case 0:
		return 0;
	case POINTER_FROM_ITSELF:
		return here;
	case POINTER_FROM_TEXT:
		text = elf_image_section(elf, ".text");
		return text ? text->sh_addr : 0;
	case POINTER_FROM_DATA:
		return context->data_vaddr ?: elf_image_dynamic(elf, DT_PLTGOT);
	case POINTER_FROM_FUNCTION:
		return context->function_vaddr;
	case POINTER_ALIGNED:
		cursor_skip(cur, -here & (elf->word_size - 1U));
		return 0;
	default:
		cursor_fail(cur);
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cursor *cur, uint8_t encoding,
			  const struct pointer_context *context)
{
	const struct elf_image *elf = context->elf;

	if (encoding == POINTER_OMITTED)
		return 0;

	uint64_t value = read_base(cur, encoding & POINTER_BASE_MASK, context);
	value += read_number(cur, encoding & POINTER_FORMAT_MASK, elf->word_size);
	if (elf->word_size == 4)
		value = (uint32_t)value;
	if (!(encoding & POINTER_INDIRECT))
		return value;

	struct cursor slot =
		elf_image_read(elf, elf_image_range_from(elf, value), 0, elf->word_size);
	if (slot.failed)
		cursor_fail(cur);
	return cursor_uint(&slot, elf->word_size);
}

static struct cursor read_bytes(const struct cfi_section *section, uint64_t offset, uint64_t len)
{
	if (!section->inflated)
		return elf_image_read(section->elf, section->range, offset, len);

	struct cursor rest =
		cursor_from(cursor_over(section->inflated, section->range.size), offset);
	return cursor_take(&rest, len);
}

static struct entry read_entry(const struct cfi_section *section, uint64_t offset, size_t max_len)
{
	struct entry entry = { .body.failed = true };
	struct cursor head = read_bytes(section, offset, 4);
	uint64_t len = cursor_u32(&head);
	bool wide = len == UINT32_MAX;

	if (wide) {
		head = read_bytes(section, offset + 4, 8);
		len = cursor_u64(&head);
	}
	offset += wide ? 12 : 4;
	if (!len || len > section->range.size - offset)
		return entry;
	entry.end_offset = offset + len;
	if (len > max_len)
		return entry;

	entry.body = read_bytes(section, offset, len);
	entry.pointers = (struct pointer_context){ .elf = section->elf,
						   .origin = entry.body.pos,
						   .origin_vaddr = section->vaddr + offset };
	if (section->is_debug_frame) {
		entry.cie_offset = cursor_uint(&entry.body, wide ? 8 : 4);
		entry.is_cie = entry.cie_offset == (wide ? UINT64_MAX : UINT32_MAX);
	} else {
		uint32_t distance = cursor_u32(&entry.body);

		entry.cie_offset = offset - distance;
		entry.is_cie = distance == 0;
	}
	return entry;
}

static bool read_augmentation(struct entry *entry, const char *letters, struct cie *cie)
{
	if (*letters != 'z')
		return !*letters;

	struct cursor data = cursor_take(&entry->body, cursor_uleb(&entry->body));
	cie->has_augmentation_data = true;
	for (const char *letter = letters + 1; *letter; letter++) {
		switch (*letter) {
		case 'R':
			cie->address_encoding = cursor_u8(&data);
			break;
		case 'S':
			cie->signal_frame = true;
			break;
		case 'L': /* how exception tables are pointed to */
			cursor_u8(&data);
			break;
		case 'P': /* the personality routine */
			cfi_read_pointer(&data, cursor_u8(&data) & ~POINTER_INDIRECT,
					 &entry->pointers);
			break;
		case 'B': /* arm64: the other signing key, and tagged stack memory */
		case 'G':
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset, struct cie *cie)
{
	struct entry entry = read_entry(section, offset, MAX_CIE_BYTES);
	struct cursor *body = &entry.body;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);

	if (!entry.is_cie || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4) {
		uint8_t address_size = cursor_u8(body);
		uint8_t segment_size = cursor_u8(body);

		if (address_size != section->elf->word_size || segment_size)
			return false;
	}

	*cie = (struct cie){ .address_encoding = POINTER_WORD };
	cie->code_alignment = cursor_uleb(body);
	cie->data_alignment = cursor_sleb(body);

	uint64_t return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (return_register >= CFI_MAX_REGISTERS || !read_augmentation(&entry, augmentation, cie))
		return false;
	cie->return_register = (uint8_t)return_register;
	cie->instructions = *body;
	return !body->failed;
}

int cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde,
		 uint64_t *next_offset)
{
	struct entry entry = read_entry(section, offset, MAX_FDE_BYTES);
	struct cursor *body = &entry.body;

	*next_offset = entry.end_offset;
	if (body->failed || entry.is_cie || !read_cie(section, entry.cie_offset, &fde->cie))
		return -EINVAL;

	uint8_t encoding = fde->cie.address_encoding;
	fde->start_vaddr = cfi_read_pointer(body, encoding, &entry.pointers);
	fde->size = cfi_read_pointer(body, encoding & POINTER_FORMAT_MASK, &entry.pointers);
	if (fde->cie.has_augmentation_data)
		cursor_skip(body, cursor_uleb(body));
	fde->instructions = *body;
	fde->pointers = entry.pointers;
	fde->pointers.function_vaddr = fde->start_vaddr;
	return body->failed || fde->start_vaddr + fde->size < fde->start_vaddr ? -EINVAL : 0;
}
