#include "capture/bpf/btf_subset.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/table.h"
#include "base/vector.h"

#define MAX_NESTING 64
#define NAME_BYTES 32

/* Longer names are told apart by their start, which at worst adds a type. */
struct name {
	char text[NAME_BYTES];
};

struct copier {
	struct cursor strings;
	VECTOR(const struct btf_type *) types; /* by id */
	struct table new_ids;
	struct btf *subset;
};

/* The bytes that follow a type's header, or more than there can be if its kind is new. */
static size_t tail_bytes(const struct btf_type *type)
{
	switch (btf_kind(type)) {
	case BTF_KIND_PTR:
	case BTF_KIND_FWD:
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_VOLATILE:
	case BTF_KIND_CONST:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_FUNC:
	case BTF_KIND_FLOAT:
	case BTF_KIND_TYPE_TAG:
		return 0;
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return sizeof(uint32_t);
	case BTF_KIND_ARRAY:
		return sizeof(struct btf_array);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return btf_vlen(type) * sizeof(struct btf_member);
	case BTF_KIND_ENUM:
		return btf_vlen(type) * sizeof(struct btf_enum);
	case BTF_KIND_ENUM64:
		return btf_vlen(type) * sizeof(struct btf_enum64);
	case BTF_KIND_FUNC_PROTO:
		return btf_vlen(type) * sizeof(struct btf_param);
	case BTF_KIND_DATASEC:
		return btf_vlen(type) * sizeof(struct btf_var_secinfo);
	default:
		return SIZE_MAX;
	}
}

static bool index_types(struct copier *copier, struct cursor whole)
{
	struct cursor start = whole;
	struct btf_header header;

	cursor_copy(&start, &header, sizeof(header));

	struct cursor body = cursor_from(whole, header.hdr_len);
	struct cursor types = cursor_from(body, header.type_off);
	struct cursor strings = cursor_from(body, header.str_off);

	types = cursor_take(&types, header.type_len);
	copier->strings = cursor_take(&strings, header.str_len);
	if (header.magic != BTF_MAGIC || header.version != BTF_VERSION || strings.failed ||
	    (uintptr_t)types.pos % _Alignof(struct btf_type))
		return false;

	vector_push(&copier->types, NULL);
	while (types.left) {
		const struct btf_type *type = (const void *)cursor_take(&types, sizeof(*type)).pos;

		if (type)
			cursor_skip(&types, tail_bytes(type));
		vector_push(&copier->types, type);
	}
	return !types.failed;
}

static const char *string_at(const struct copier *copier, uint32_t offset)
{
	struct cursor text = cursor_from(copier->strings, offset);

	return cursor_string(&text);
}

/* These return an id in the subset, or a negative number. */

static int copy_type(struct copier *copier, uint32_t id, int depth);

// NOLINTBEGIN(misc-no-recursion): as deep as MAX_NESTING
static int add_record(struct copier *copier, const struct btf_type *type, int depth)
{
	const struct btf_member *members = btf_members(type);
	const char *name = string_at(copier, type->name_off);

	/* No other type can be added between a record and its fields. */
	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		if (copy_type(copier, members[i].type, depth) < 0)
			return -1;
	}

	int id = btf_is_union(type) ? btf__add_union(copier->subset, name, type->size)
				    : btf__add_struct(copier->subset, name, type->size);
	for (uint32_t i = 0; i < btf_vlen(type) && id >= 0; i++) {
		if (btf__add_field(copier->subset, string_at(copier, members[i].name_off),
				   copy_type(copier, members[i].type, depth),
				   btf_member_bit_offset(type, i),
				   btf_member_bitfield_size(type, i)) < 0)
			return -1;
	}
	return id;
}

static int add_array(struct copier *copier, const struct btf_array *array, int depth)
{
	int index = copy_type(copier, array->index_type, depth);
	int element = copy_type(copier, array->type, depth);

	return btf__add_array(copier->subset, index, element, array->nelems);
}

static int add_type(struct copier *copier, const struct btf_type *type, int depth)
{
	const char *name = string_at(copier, type->name_off);
	struct btf *subset = copier->subset;

	switch (btf_kind(type)) {
	case BTF_KIND_INT:
		/* Old encoders describe a bit field in its type. */
		if (btf_int_offset(type) || btf_int_bits(type) != type->size * 8)
			return -1;
		return btf__add_int(subset, name, type->size, btf_int_encoding(type));
	case BTF_KIND_FLOAT:
		return btf__add_float(subset, name, type->size);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return btf__add_enum64(subset, name, type->size, btf_kflag(type));
	case BTF_KIND_PTR:
		return btf__add_ptr(subset, 0);
	case BTF_KIND_ARRAY:
		return add_array(copier, btf_array(type), depth);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return add_record(copier, type, depth);
	case BTF_KIND_TYPEDEF:
		return btf__add_typedef(subset, name, copy_type(copier, type->type, depth));
	default:
		return btf_is_mod(type) ? copy_type(copier, type->type, depth) : -1;
	}
}

static int copy_type(struct copier *copier, uint32_t id, int depth)
{
	const int *known = table_find(&copier->new_ids, &id);

	if (known || id == 0)
		return known ? *known : 0;
	if (id >= copier->types.count || depth == MAX_NESTING)
		return -1;

	int new_id = add_type(copier, copier->types.items[id], depth + 1);
	*(int *)table_insert(&copier->new_ids, &id, NULL) = new_id;
	return new_id;
}
// NOLINTEND(misc-no-recursion)

static bool can_start_relocation(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_typedef(type));
}

/* CO-RE ignores what follows three underscores. */
static struct name essential_name(const char *text)
{
	const char *flavor = strstr(text, "___");
	struct name name = { 0 };

	memcpy(name.text, text, MIN(flavor ? (size_t)(flavor - text) : strlen(text), NAME_BYTES));
	return name;
}

/* Rules out nearly all of the kernel's names before their length is even known. */
static uint8_t sieve_slot(struct cursor text)
{
	uint8_t first = cursor_u8(&text);

	return first ? first * 31 + cursor_u8(&text) : 0;
}

static bool copy_wanted(struct copier *copier, const struct btf *wanted)
{
	struct table names = TABLE_OF(struct name, bool);
	bool sieve[UINT8_MAX + 1] = { 0 };
	bool copied = true;

	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		const struct btf_type *type = btf__type_by_id(wanted, id);
		struct name name = essential_name(btf__name_by_offset(wanted, type->name_off));

		if (!can_start_relocation(type))
			continue;
		table_insert(&names, &name, NULL);
		sieve[sieve_slot(cursor_over(name.text, NAME_BYTES))] = true;
	}
	for (uint32_t id = 1; id < copier->types.count && copied; id++) {
		const struct btf_type *type = copier->types.items[id];
		if (!can_start_relocation(type) ||
		    !sieve[sieve_slot(cursor_from(copier->strings, type->name_off))])
			continue;

		struct name name = essential_name(string_at(copier, type->name_off));
		copied = !table_find(&names, &name) || copy_type(copier, id, 0) >= 0;
	}
	table_done(&names);
	return copied;
}

struct btf *btf_subset_new(struct cursor whole, const struct btf *wanted)
{
	AUTO(btf__free) struct btf *subset = btf__new_empty();
	struct copier copier = { .new_ids = TABLE_OF(uint32_t, int), .subset = subset };
	bool copied = subset && index_types(&copier, whole) && copy_wanted(&copier, wanted);

	vector_done(&copier.types);
	table_done(&copier.new_ids);
	return copied ? TAKE(subset) : NULL;
}

/* The kernel lets its BTF be mapped from 6.16 on. Before, a read gives a page at a time. */
static void *map_or_read(int fd, size_t size)
{
	uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes != MAP_FAILED)
		return bytes;

	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		     -1, 0);
	for (size_t done = 0; bytes != MAP_FAILED && done < size;) {
		ssize_t got = read(fd, bytes + done, size - done);

		if (got <= 0) {
			munmap(bytes, size);
			return MAP_FAILED;
		}
		done += (size_t)got;
	}
	return bytes;
}

bool btf_subset_write(const char *path, const struct btf *wanted, int fd)
{
	AUTO(close) int whole_fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;

	if (whole_fd < 0 || fstat(whole_fd, &st) < 0)
		return false;

	void *whole = map_or_read(whole_fd, st.st_size);
	if (whole == MAP_FAILED)
		return false;

	AUTO(btf__free) struct btf *subset = btf_subset_new(cursor_over(whole, st.st_size), wanted);
	munmap(whole, st.st_size);

	uint32_t size;
	const void *bytes = subset ? btf__raw_data(subset, &size) : NULL;
	return bytes && write(fd, bytes, size) == (ssize_t)size;
}
