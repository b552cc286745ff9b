/*
 * The names of the routines that share one blob: array copies, checksums, ciphers. The JVM lists
 * them from StubCodeDesc::_list, which its tables do not give away. If the library has no symbols
 * either, the linker may have put that next to the variables of StubRoutines, and only that list
 * leads to the call stub.
 */
#include "base/utf8.h"
#include "runtime/hotspot/state.h"

#define SEARCH_BYTES (8 * KIB)
#define MAX_STUBS 2048
#define NAME_BYTES 80
#define WORD 8
#define DESC_NAME 16 /* after the next one's address and a group's name */

struct stub {
	uint64_t start, end;
	char name[NAME_BYTES];
};

struct hotspot_stub_table {
	size_t count;
	struct stub stubs[];
};

static bool is_generated(const struct hotspot_vm *vm, uint64_t address)
{
	return address >= vm->facts.code_low && address < vm->facts.code_high;
}

/* JDK 26 has "Stub Generator dpow_stub", and 27 "dpow_stub (stub gen)", for what was "dpow". */
static void tidy_name(char *name)
{
	static const char prefix[] = "Stub Generator ";
	char *suffix = strstr(name, "_stub (stub gen)");

	if (strncmp(name, prefix, strlen(prefix)) == 0) {
		memmove(name, name + strlen(prefix), strlen(name) - strlen(prefix) + 1);
		suffix = strrchr(name, '_');
	}
	if (suffix && strncmp(suffix, "_stub", strlen("_stub")) == 0)
		*suffix = '\0';
}

/* Moves *desc on to the next. The end is 0 while a routine is being generated. */
static bool read_stub(struct hotspot_vm *vm, uint64_t *desc, struct stub *stub)
{
	uint64_t bounds = *desc + DESC_NAME + (vm->facts.major == 8 ? 2 * WORD : WORD);

	if (!*desc || *desc % WORD || is_generated(vm, *desc))
		return false;
	vm->reader.failed = false;
	stub->start = live_reader_word(&vm->reader, bounds);
	stub->end = live_reader_word(&vm->reader, bounds + WORD);
	if (!is_generated(vm, stub->start))
		return false;
	live_reader_string(&vm->reader, live_reader_word(&vm->reader, *desc + DESC_NAME),
			   stub->name, sizeof(stub->name));
	tidy_name(stub->name);
	utf8_make_printable(stub->name, strlen(stub->name));
	*desc = live_reader_word(&vm->reader, *desc);
	return !vm->reader.failed;
}

static bool holds(const struct stub *stub, uint64_t pc)
{
	return pc >= stub->start && pc < stub->end;
}

/* Returns the address of the variable, or 0. */
static uint64_t find_list(struct hotspot_vm *vm)
{
	uint64_t middle = vm->layout.value[HS_CALL_STUB_RETURN];
	size_t allowance = 2 * (size_t)MAX_STUBS;

	for (uint64_t step = 2; step < 2 * SEARCH_BYTES / WORD && !vm->reader.outage; step++) {
		uint64_t variable = step % 2 ? middle + step / 2 * WORD : middle - step / 2 * WORD;
		struct stub stub;

		vm->reader.failed = false;
		for (uint64_t desc = live_reader_word(&vm->reader, variable);
		     allowance && read_stub(vm, &desc, &stub); allowance--) {
			if (holds(&stub, vm->facts.call_stub_return) &&
			    strcmp(stub.name, "call_stub") == 0)
				return variable;
		}
	}
	return 0;
}

static struct hotspot_stub_table *read_table(struct hotspot_vm *vm, const struct hotspot_code *code)
{
	VECTOR(struct stub) stubs = { 0 };
	struct stub stub;

	if (!vm->stub_list && !vm->has_sought_stub_list)
		vm->stub_list = find_list(vm);
	vm->has_sought_stub_list = true;
	vm->reader.failed = false;

	uint64_t desc = live_reader_word(&vm->reader, vm->stub_list);
	for (size_t i = 0; i < MAX_STUBS && read_stub(vm, &desc, &stub); i++) {
		if (stub.start >= code->start && stub.start < code->end && stub.name[0])
			vector_push(&stubs, stub);
	}

	struct hotspot_stub_table *table =
		live_cache_alloc(&vm->cache, sizeof(*table) + stubs.count * sizeof(stub));
	for (size_t i = 0; table && i < stubs.count; i++)
		table->stubs[table->count++] = stubs.items[i];
	vector_done(&stubs);
	return table;
}

const char *hotspot_code_name_at(struct hotspot_vm *vm, const struct hotspot_code *code,
				 uint64_t pc)
{
	struct hotspot_blob *blob = CONTAINER_OF(code, struct hotspot_blob, code);

	if (!strstr(code->name, "StubRoutines") && !strstr(code->name, "MethodHandles"))
		return code->name;
	if (!blob->stubs)
		blob->stubs = read_table(vm, code);
	for (size_t i = 0; blob->stubs && i < blob->stubs->count; i++) {
		if (holds(&blob->stubs->stubs[i], pc))
			return blob->stubs->stubs[i].name;
	}
	return code->name;
}
