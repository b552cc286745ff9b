#include "runtime/hotspot/counters.h"

#include "runtime/hotspot/state.h"

#define WORD UINT64_C(8)
#define PAGE_BYTES (4 * KIB)
#define NAME_BYTES 40
#define MAX_COUNTERS 1024

/* Offsets in the hsperfdata format, which is the same in every release. */
#define PROLOGUE_FIRST_ENTRY 24
#define PROLOGUE_ENTRY_COUNT 28
#define ENTRY_LENGTH 0
#define ENTRY_NAME 4
#define ENTRY_DATA 16

/* A PerfData object starts with its vtable and its name. A later word leads to its entry. */
#define OBJECT_NAME 8
#define OBJECT_WORDS 8

/* libjvm.so has half a megabyte of variables, and its vtables lie just below them. */
#define MAX_VARIABLE_DISTANCE MIB
#define MAX_VTABLE_DISTANCE (4 * MIB)
#define LOWEST_ADDRESS (64 * KIB)
#define ADDRESS_BITS 48

struct addresses {
	uint64_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

static bool reads_as(struct live_reader *reader, uint64_t address, const char *name)
{
	char text[NAME_BYTES];

	live_reader_string(reader, address, text, sizeof(text));
	return !reader->failed && strcmp(text, name) == 0;
}

static uint64_t value_if_named(struct live_reader *reader, uint64_t entry, const char *name)
{
	uint64_t value = entry + live_reader_uint(reader, entry + ENTRY_DATA, 4);
	uint64_t text = entry + live_reader_uint(reader, entry + ENTRY_NAME, 4);

	return reads_as(reader, text, name) ? value : 0;
}

uint64_t hotspot_counter_in_perf_data(struct hotspot_vm *vm, const char *name)
{
	struct live_reader *reader = &vm->reader;

	reader->failed = false;

	uint64_t prologue = hotspot_field(vm, 0, HS_PERF_PROLOGUE);
	if (!prologue)
		return 0;

	uint64_t entry = prologue + live_reader_uint(reader, prologue + PROLOGUE_FIRST_ENTRY, 4);
	uint64_t count = live_reader_uint(reader, prologue + PROLOGUE_ENTRY_COUNT, 4);
	for (size_t i = 0; i < MIN(count, MAX_COUNTERS) && !reader->failed; i++) {
		uint64_t value = value_if_named(reader, entry, name);

		if (value)
			return value;
		entry += live_reader_uint(reader, entry + ENTRY_LENGTH, 4);
	}
	return 0;
}

static bool is_within(uint64_t address, uint64_t middle, uint64_t distance)
{
	return address - middle + distance < 2 * distance;
}

static bool may_be_object(const struct hotspot_vm *vm, uint64_t address)
{
	return address >= LOWEST_ADDRESS && address >> ADDRESS_BITS == 0 && address % WORD == 0 &&
	       (address < vm->layout.lowest_variable || address > vm->layout.highest_variable) &&
	       (address < vm->facts.code_low || address >= vm->facts.code_high);
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Sorted, so that each page is read once. */
static struct addresses objects_of_variables(struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t middle = layout->value[HS_CALL_STUB_RETURN];
	uint64_t low = MAX(layout->lowest_variable, middle - MIN(middle, MAX_VARIABLE_DISTANCE));
	uint64_t high = MIN(layout->highest_variable, middle + MAX_VARIABLE_DISTANCE);
	struct addresses objects = { 0 };

	for (uint64_t page = low / PAGE_BYTES; page <= high / PAGE_BYTES; page++) {
		uint64_t words[PAGE_BYTES / WORD];

		vm->reader.failed = false;
		live_reader_copy(&vm->reader, page * PAGE_BYTES, words, sizeof(words));
		for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
			if (may_be_object(vm, words[i]))
				vector_push(&objects, words[i]);
		}
	}
	vector_sort(&objects, compare_addresses);
	return objects;
}

static uint64_t value_of_object(struct live_reader *reader, uint64_t object, const char *name)
{
	if (!reads_as(reader, live_reader_word(reader, object + OBJECT_NAME), name))
		return 0;
	for (uint64_t at = OBJECT_NAME + WORD; at < OBJECT_WORDS * WORD; at += WORD) {
		reader->failed = false;

		uint64_t entry = live_reader_word(reader, object + at);
		uint64_t value = value_if_named(reader, entry, name);
		/* The object has the value's address too, which rules out a chance match. */
		if (value && live_reader_word(reader, object + at + WORD) == value)
			return value;
	}
	return 0;
}

/* Neither the JVM's tables nor a stripped library tell which variable leads to it. */
uint64_t hotspot_counter_on_heap(struct hotspot_vm *vm, const char *name)
{
	struct live_reader *reader = &vm->reader;
	struct addresses objects = objects_of_variables(vm);
	uint64_t value = 0, unreadable_page = 0;

	for (size_t i = 0; i < objects.count && !value && !reader->outage; i++) {
		uint64_t object = objects.items[i];

		if (object / PAGE_BYTES == unreadable_page)
			continue;
		reader->failed = false;

		uint64_t vtable = live_reader_word(reader, object);
		if (reader->failed)
			unreadable_page = object / PAGE_BYTES;
		else if (is_within(vtable, vm->layout.value[HS_CALL_STUB_RETURN],
				   MAX_VTABLE_DISTANCE))
			value = value_of_object(reader, object, name);
	}
	vector_done(&objects);
	return value;
}
