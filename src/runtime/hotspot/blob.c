/* Reads the header of one CodeBlob, whose fields have moved and shrunk between releases. */
#include "base/utf8.h"
#include "runtime/hotspot/state.h"

#define NAME_BYTES 96
#define MAX_BLOB_BYTES (64 * MIB)
#define MAX_FRAME_WORDS (1 << 20)
#define WORD 8

static enum hotspot_code_kind kind_of(const char *name)
{
	static const struct {
		const char *name;
		enum hotspot_code_kind kind;
	} kinds[] = {
		{ "nmethod", HOTSPOT_COMPILED },
		{ "native nmethod", HOTSPOT_NATIVE_WRAPPER },
		{ "Interpreter", HOTSPOT_INTERPRETER },
		{ "vtable chunks", HOTSPOT_VTABLE_STUBS },
		{ "I2C/C2I adapters", HOTSPOT_ADAPTER },
		{ "MethodHandles adapters", HOTSPOT_ADAPTER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(name, kinds[i].name) == 0)
			return kinds[i].kind;
	}
	return HOTSPOT_STUB;
}

/* A field that is a pointer in some releases, and in others an offset from base. */
static uint64_t place(struct hotspot_vm *vm, uint64_t blob, enum hotspot_item item, uint64_t base)
{
	return hotspot_field(vm, blob, item) + (vm->layout.width[item] == WORD ? 0 : base);
}

static uint64_t if_within(const struct hotspot_code *code, uint64_t address)
{
	return address >= code->start && address <= code->end ? address : 0;
}

static struct remote_span between(uint64_t start, uint64_t end)
{
	return (struct remote_span){ start, end > start ? end - start : 0 };
}

/* JDK 23 moved the scopes out of the code cache, and 25 the metadata. */
static void locate_tables(struct hotspot_vm *vm, uint64_t address, struct hotspot_blob *blob)
{
	if (!hotspot_has(vm, HS_NM_IMMUTABLE)) {
		uint64_t scopes = place(vm, address, HS_NM_SCOPES, address);
		uint64_t pcs = place(vm, address, HS_NM_PCS, address);

		blob->metadata = between(place(vm, address, HS_NM_METADATA, address), scopes);
		blob->scope_data = between(scopes, pcs);
		blob->pcs = between(pcs, place(vm, address, HS_NM_DEPENDENCIES, address));
		return;
	}

	uint64_t data = hotspot_field(vm, address, HS_NM_IMMUTABLE);
	uint64_t scopes = place(vm, address, HS_NM_SCOPES, data);
	blob->pcs = between(place(vm, address, HS_NM_PCS, data), scopes);
	blob->scope_data = between(scopes, place(vm, address, HS_NM_IMMUTABLE_BYTES, data));
	if (hotspot_has(vm, HS_BLOB_MUTABLE)) {
		data = hotspot_field(vm, address, HS_BLOB_MUTABLE);
		blob->metadata = between(place(vm, address, HS_BLOB_RELOCATION_BYTES, data),
					 place(vm, address, HS_BLOB_MUTABLE_BYTES, data));
	} else {
		blob->metadata = between(place(vm, address, HS_NM_METADATA, blob->code.end),
					 place(vm, address, HS_BLOB_BYTES, address));
	}
}

static void read_nmethod(struct hotspot_vm *vm, uint64_t address, struct hotspot_blob *blob)
{
	struct hotspot_code *code = &blob->code;

	live_witness_field(vm, &blob->entry, address, HS_NM_COMPILE_ID);
	blob->method_address = hotspot_field(vm, address, HS_NM_METHOD);
	code->verified_entry =
		if_within(code, place(vm, address, HS_NM_VERIFIED_ENTRY, code->start));
	code->stubs = if_within(code, place(vm, address, HS_NM_STUBS, address));
	if (code->kind != HOTSPOT_COMPILED)
		return;

	if ((int32_t)hotspot_field(vm, address, HS_NM_ENTRY_BCI) >= 0)
		code->osr_entry = if_within(code, hotspot_field(vm, address, HS_NM_OSR_ENTRY));
	code->deopt_handler = if_within(code, place(vm, address, HS_NM_DEOPT, address));
	code->deopt_mh_handler = if_within(code, place(vm, address, HS_NM_DEOPT_MH, address));
	code->orig_pc_offset = (int32_t)hotspot_field(vm, address, HS_NM_ORIG_PC);
	locate_tables(vm, address, blob);
}

static void read_frame(struct hotspot_vm *vm, uint64_t address, struct hotspot_code *code)
{
	uint64_t words = hotspot_field(vm, address, HS_BLOB_FRAME_WORDS);
	uint64_t complete = hotspot_field(vm, address, HS_BLOB_FRAME_COMPLETE);
	bool never_complete = complete >> (8 * vm->layout.width[HS_BLOB_FRAME_COMPLETE] - 1);

	code->frame_bytes = words <= MAX_FRAME_WORDS ? (uint32_t)words * WORD : 0;
	code->frame_complete = never_complete ? 0 : if_within(code, code->start + complete);
}

struct hotspot_blob *hotspot_blob_read(struct hotspot_vm *vm, uint64_t block, uint64_t pc)
{
	uint64_t address = block + vm->layout.value[HS_BLOCK_SIZEOF];
	struct hotspot_blob head = { .entry.checked_ns = vm->cache.now_ns };
	struct hotspot_code *code = &head.code;
	char name[NAME_BYTES];

	vm->reader.failed = false;
	if (!live_witness_field(vm, &head.entry, block, HS_BLOCK_USED))
		return NULL;

	uint64_t size = live_witness_field(vm, &head.entry, address, HS_BLOB_BYTES);
	uint64_t name_address = live_witness_field(vm, &head.entry, address, HS_BLOB_NAME);
	code->start = place(vm, address, HS_BLOB_CODE, address);
	code->end = place(vm, address, HS_BLOB_DATA, address);
	if (size > MAX_BLOB_BYTES || code->start <= address || code->start >= code->end ||
	    code->end - address > size)
		return NULL;

	live_reader_string(&vm->reader, name_address, name, sizeof(name));
	utf8_make_printable(name, strlen(name));
	code->kind = kind_of(name);
	read_frame(vm, address, code);
	if (code->kind == HOTSPOT_COMPILED || code->kind == HOTSPOT_NATIVE_WRAPPER)
		read_nmethod(vm, address, &head);
	if (code->kind == HOTSPOT_INTERPRETER) {
		/* It is there for good, but its header may still count the room that it gave up. */
		head.entry.witness_count = 0;
		code->end = MIN(code->end, vm->facts.interpreter_high);
	}
	if (vm->reader.failed || code->start >= code->end ||
	    (pc && (pc < code->start || pc >= code->end)))
		return NULL;

	size_t name_size = strlen(name) + 1;
	struct hotspot_blob *blob = live_cache_alloc(&vm->cache, sizeof(*blob) + name_size);
	if (blob) {
		*blob = head;
		blob->code.serial = ++vm->blobs_read;
		blob->code.name = memcpy(blob + 1, name, name_size);
	}
	return blob;
}
