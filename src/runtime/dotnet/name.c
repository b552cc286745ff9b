#include "runtime/dotnet/name.h"

#define METHOD_NAME 8
#define TYPE_NAME 4
#define TYPE_VISIBILITY_MASK 7
#define TYPE_FIRST_NESTED_VISIBILITY 2
#define MAX_NESTING 16

struct part {
	char text[DOTNET_NAME_PART_SIZE];
};

/* By the index that lies at that address. */
static struct part read_part(struct dotnet_vm *vm, const struct dotnet_metadata *metadata,
			     uint64_t address)
{
	uint64_t index = dotnet_read(vm, address, metadata->string_size);
	struct part part;

	vm->reader.failed |= index >= metadata->strings.size;
	dotnet_read_string(vm, metadata->strings.address + index, part.text, sizeof(part.text));
	return part;
}

static uint64_t first_method(struct dotnet_vm *vm, const struct dotnet_metadata *metadata,
			     uint64_t type)
{
	uint64_t row = dotnet_table_row(&metadata->types, type);

	return row ? live_reader_uint(&vm->reader,
				      row + metadata->types.row_size - metadata->method_size,
				      metadata->method_size)
		   : metadata->methods.row_count + 1ULL;
}

/* 0 if there is none. */
static uint64_t enclosing_type(struct dotnet_vm *vm, const struct dotnet_metadata *metadata,
			       uint64_t type)
{
	uint64_t low = 0, high = metadata->nestings.row_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;
		uint64_t row = dotnet_table_row(&metadata->nestings, middle + 1);
		uint64_t nested = live_reader_uint(&vm->reader, row, metadata->type_size);

		if (nested == type)
			return dotnet_read(vm, row + metadata->type_size, metadata->type_size);
		if (nested < type)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* "List`1" becomes "List". */
static void drop_arity(char *type)
{
	char *mark = strrchr(type, '`');

	if (mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")])
		*mark = '\0';
}

/*
 * C# moves the body of an async method or an iterator to MoveNext() of a type "<Total>d__3", or
 * "<Total>d" for a lambda. Returns the method's own name, or NULL for any other type.
 */
static char *method_of_state_machine(const char *type)
{
	const char *end = strrchr(type, '>');

	if (type[0] != '<' || !end || end == type + 1 ||
	    (strcmp(end, ">d") != 0 && strncmp(end, ">d__", strlen(">d__")) != 0))
		return NULL;

	char *name = xstrndup(type + 1, (size_t)(end - type) - 1);
	/* Those of an interface's name, as in "IShop-Total". */
	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
		*dash = '.';
	return name;
}

static void prepend(char **name, const char *part)
{
	AUTO(free) char *rest = *name;

	*name = part[0] ? xasprintf("%s.%s", part, rest) : TAKE(rest);
}

char *dotnet_name(struct dotnet_vm *vm, const struct dotnet_metadata *metadata, uint64_t type,
		  uint64_t method)
{
	uint64_t row = dotnet_table_row(&metadata->methods, method);

	if (!row ||
	    (metadata->has_method_lists && (method < first_method(vm, metadata, type) ||
					    method >= first_method(vm, metadata, type + 1))))
		return NULL;

	AUTO(free) char *name = xstrdup(read_part(vm, metadata, row + METHOD_NAME).text);
	for (int depth = 0; depth < MAX_NESTING; depth++) {
		row = dotnet_table_row(&metadata->types, type);
		if (!row || !name[0])
			break;

		bool is_nested = (dotnet_read(vm, row, 1) & TYPE_VISIBILITY_MASK) >=
				 TYPE_FIRST_NESTED_VISIBILITY;
		struct part part = read_part(vm, metadata, row + TYPE_NAME);

		drop_arity(part.text);

		char *own = !depth && strcmp(name, "MoveNext") == 0
				    ? method_of_state_machine(part.text)
				    : NULL;
		if (own) {
			free(name);
			name = own;
		} else {
			prepend(&name, part.text);
		}
		if (!is_nested) {
			part = read_part(vm, metadata, row + TYPE_NAME + metadata->string_size);
			prepend(&name, part.text);
			return vm->reader.failed ? NULL : TAKE(name);
		}
		type = enclosing_type(vm, metadata, type);
	}
	return NULL;
}
