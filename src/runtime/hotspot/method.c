#include "runtime/hotspot/method.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "runtime/hotspot/state.h"
#include "runtime/hotspot/unsigned5.h"

#define SYMBOL_BYTES 512
#define MAX_LINE_TABLE_BYTES (32 * KIB)
#define HAS_LINE_TABLE 1
#define LONG_LINE_STEP 0xff
#define WORD 8

/* An agent that redefines a class frees methods too, and no counter shows that. */
#define MAX_VOUCHED_NS (500 * NS_PER_MS)

struct cached_method {
	struct hotspot_method method;
	struct live_entry entry;
	int major;
	uint32_t line_table_bytes;
	uint8_t line_table[]; /* as the JVM codes it; the strings follow */
};

/* Java writes a character beyond U+FFFF as two of three bytes each. Returns the new length. */
static size_t join_surrogates(uint8_t *text, size_t len)
{
	size_t kept = 0;

	for (size_t i = 0; i < len; i++) {
		const uint8_t *at = text + i;

		if (len - i < 6 || at[0] != 0xed || at[1] >> 4 != 0xa || at[3] != 0xed ||
		    at[4] >> 4 != 0xb) {
			text[kept++] = *at;
			continue;
		}

		uint32_t point = 0x10000 + ((at[1] & 0xFU) << 16 | (at[2] & 0x3FU) << 10 |
					    (at[4] & 0xFU) << 6 | (at[5] & 0x3FU));
		text[kept++] = (uint8_t)(0xf0 | point >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			text[kept++] = (uint8_t)(0x80 | (point >> shift & 0x3f));
		i += 5;
	}
	return kept;
}

/* A Symbol is never empty and holds no zero byte, which tells it from most other memory. */
static void read_symbol(struct hotspot_vm *vm, uint64_t symbol, char text[SYMBOL_BYTES])
{
	size_t len = hotspot_field(vm, symbol, HS_SYMBOL_LENGTH);

	len = MIN(len, SYMBOL_BYTES - 1);
	live_reader_copy(&vm->reader, symbol + vm->layout.value[HS_SYMBOL_BODY], text, len);
	if (!len || memchr(text, 0, len))
		vm->reader.failed = true;
	len = join_surrogates((uint8_t *)text, len);
	utf8_make_printable(text, len);
	text[len] = '\0';
}

/* Drops what differs from run to run: a hidden class's address, and a lambda's serial number. */
static void tidy_class_name(char *name)
{
	char *address = strstr(name, "+0x") ?: strstr(name, "/0x");
	if (address && !address[3 + strspn(address + 3, "0123456789abcdef")])
		*address = '\0';

	char *serial = strstr(name, "$$Lambda$");
	if (serial) {
		serial += strlen("$$Lambda");
		if (!serial[1 + strspn(serial + 1, "0123456789/")])
			*serial = '\0';
	}
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static uint64_t pool_slot(struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	if (!index || index >= hotspot_field(vm, pool, HS_POOL_LENGTH))
		vm->reader.failed = true;
	return pool + vm->layout.value[HS_POOL_SIZEOF] + index * WORD;
}

/* False at the end of the table. */
static bool next_line(struct cursor *table, int major, uint32_t *bci, uint32_t *line)
{
	uint8_t step = cursor_u8(table);

	if (step == LONG_LINE_STEP) {
		uint32_t bci_step = hotspot_unsigned5(table, major);
		uint32_t line_step = hotspot_unsigned5(table, major);

		*bci += bci_step >> 1 ^ -(bci_step & 1);
		*line += line_step >> 1 ^ -(line_step & 1);
	} else {
		*bci += step >> 3;
		*line += step & 7;
	}
	return step && !table->failed;
}

/* The table follows the bytecodes. Returns its length. */
static size_t read_line_table(struct hotspot_vm *vm, uint64_t constant, uint64_t address,
			      uint8_t table[MAX_LINE_TABLE_BYTES])
{
	uint64_t end = constant + hotspot_field(vm, constant, HS_CONST_WORDS) * WORD;

	if (address > end)
		vm->reader.failed = true;
	if (!(hotspot_field(vm, constant, HS_CONST_FLAGS) & HAS_LINE_TABLE))
		return 0;

	size_t len = MIN(end - address, MAX_LINE_TABLE_BYTES);
	struct cursor rest = cursor_over(table, len);
	uint32_t bci = 0, line = 0;

	live_reader_copy(&vm->reader, address, table, len);
	while (next_line(&rest, vm->facts.major, &bci, &line))
		continue;
	return len - rest.left;
}

/* Where a Symbol has two bytes of its hash, apart from the reference count, which changes. */
static uint64_t symbol_hash_offset(const struct hotspot_vm *vm)
{
	return vm->facts.major >= 15 ? 2 : 4;
}

struct names {
	char method[2 * SYMBOL_BYTES];
	char file[SYMBOL_BYTES]; /* may be empty */
};

static void read_names(struct hotspot_vm *vm, struct live_entry *entry, uint64_t constant,
		       struct names *names)
{
	struct live_reader *reader = &vm->reader;
	uint64_t pool = live_witness_field(vm, entry, constant, HS_CONST_POOL);
	uint64_t name_index = live_witness_field(vm, entry, constant, HS_CONST_NAME);
	uint64_t klass = live_witness_field(vm, entry, pool, HS_POOL_HOLDER);
	uint64_t name = live_entry_witness(entry, reader, pool_slot(vm, pool, name_index), WORD);
	uint64_t class_name = live_witness_field(vm, entry, klass, HS_KLASS_NAME);

	/* Even a Symbol's address is used again, but each has a random hash. */
	live_entry_witness(entry, reader, class_name + symbol_hash_offset(vm), 2);
	read_symbol(vm, class_name, names->method);
	tidy_class_name(names->method);

	char *dot = names->method + strlen(names->method);
	*dot = '.';
	read_symbol(vm, name, dot + 1);

	uint64_t file_index = hotspot_field(vm, pool, HS_POOL_SOURCE_FILE)
				      ?: hotspot_field(vm, klass, HS_KLASS_SOURCE_FILE);
	names->file[0] = '\0';
	if (reader->failed || !file_index)
		return;
	/* The pool of a method that the JVM made up lacks the name. */
	read_symbol(vm, live_reader_word(reader, pool_slot(vm, pool, file_index)), names->file);
	if (reader->failed)
		names->file[0] = '\0';
	reader->failed = false;
}

static struct cached_method *read_method(struct hotspot_vm *vm, uint64_t address)
{
	struct cached_method head = { .entry.checked_ns = vm->cache.now_ns,
				      .major = vm->facts.major };
	AUTO(free) uint8_t *lines = xmalloc(MAX_LINE_TABLE_BYTES);
	struct names names;

	vm->reader.failed = address % WORD;

	uint64_t constant = live_witness_field(vm, &head.entry, address, HS_METHOD_CONST);
	read_names(vm, &head.entry, constant, &names);
	head.method.bytecodes = constant + vm->layout.value[HS_CONST_SIZEOF];
	head.method.bytecode_count = (uint16_t)hotspot_field(vm, constant, HS_CONST_CODE_BYTES);
	head.line_table_bytes = (uint32_t)read_line_table(
		vm, constant, head.method.bytecodes + head.method.bytecode_count, lines);
	if (vm->reader.failed)
		return NULL;

	size_t name_size = strlen(names.method) + 1, file_size = strlen(names.file) + 1;
	struct cached_method *cached = live_cache_alloc(
		&vm->cache, sizeof(head) + head.line_table_bytes + name_size + file_size);
	if (!cached)
		return NULL;
	*cached = head;

	char *strings = mempcpy(cached->line_table, lines, head.line_table_bytes);
	cached->method.name = memcpy(strings, names.method, name_size);
	if (names.file[0])
		cached->method.file = memcpy(strings + name_size, names.file, file_size);
	return cached;
}

/*
 * Whether the JVM is known to have unloaded nothing since the method last ran. That it passed a
 * check since is not enough: an unloaded method does too, until its memory is used again.
 */
static bool needs_no_check(const struct hotspot_vm *vm, const struct live_entry *entry)
{
	return vm->unloads.counter_count && !vm->cache.is_unloading &&
	       vm->unloads.polled_ns >= vm->cache.sample_ns &&
	       vm->unloads.last.code_ns < entry->in_use_ns && !entry->stale_ns &&
	       vm->cache.sample_ns - entry->checked_ns < MAX_VOUCHED_NS;
}

const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address)
{
	struct cached_method **slot = table_find(&vm->methods, &address);

	if (slot && needs_no_check(vm, &(*slot)->entry))
		return &(*slot)->method;
	if (slot) {
		enum live_verdict verdict = live_cache_consult(&vm->cache, &(*slot)->entry);

		if (verdict != LIVE_READ_AGAIN)
			return verdict == LIVE_USE ? &(*slot)->method : NULL;
	}

	struct cached_method *cached = read_method(vm, address);
	if (!cached)
		return NULL;
	slot = table_insert(&vm->methods, &address, NULL);
	*slot = cached;
	cached->entry.in_use_ns = vm->cache.sample_ns;
	cached->entry.since_ns = hotspot_unloads_poll(vm).methods_ns;
	return vm->cache.sample_ns < cached->entry.since_ns ? NULL : &cached->method;
}

const struct hotspot_method *hotspot_method_of_code(struct hotspot_vm *vm, uint64_t address,
						    const struct hotspot_method **known)
{
	if (!*known || CONTAINER_OF(*known, struct cached_method, method)->entry.stale_ns)
		*known = hotspot_method_at(vm, address);
	return *known;
}

int hotspot_method_bci(const struct hotspot_method *method, uint64_t bcp)
{
	uint64_t bci = bcp - method->bytecodes;

	/* During a collection, JDK 8 keeps the index itself in the slot. */
	if (CONTAINER_OF(method, struct cached_method, method)->major == 8 &&
	    bcp < method->bytecode_count)
		return (int)bcp;
	return bci < method->bytecode_count ? (int)bci : -1;
}

uint32_t hotspot_method_line(const struct hotspot_method *method, int bci)
{
	const struct cached_method *cached = CONTAINER_OF(method, struct cached_method, method);
	struct cursor table = cursor_over(cached->line_table, cached->line_table_bytes);
	uint32_t wanted = (uint32_t)MAX(bci, 0), start = 0, line = 0, best_start = 0, best = 0;

	/* The entries are in no order. */
	while (next_line(&table, cached->major, &start, &line)) {
		if (start == wanted)
			return line;
		if (start < wanted && start >= best_start) {
			best_start = start;
			best = line;
		}
	}
	return best;
}
