/*
 * A JVM's memory in miniature, laid out as JDK 17's or 25's is on x86-64. It has one compiled
 * method, HashMap.put, with HashMap.hash inlined into it.
 */
#pragma once

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "proc/remote_memory.h"
#include "runtime/hotspot/code.h"

#define FAKE_BASE UINT64_C(0x7f0000000000)
#define FAKE_BYTES (32 * KIB)
#define FAKE_HEAP (FAKE_BASE + 24 * KIB)
#define FAKE_CALL_STUB (FAKE_HEAP + 256)
#define FAKE_BLOCK (FAKE_HEAP + 1024)
#define FAKE_CODE (FAKE_BLOCK + 512)
#define FAKE_PLAIN_CALL (FAKE_CODE + 40)
#define FAKE_INLINED_CALL (FAKE_CODE + 80)

struct fake_jvm {
	struct remote_memory memory;
	int major, error;
	size_t reads, used;
	uint64_t exports, call_stub_variable, major_variable, counters_variable;
	uint64_t put, hash, klass, nmethod, compile_id, scope_data;
	uint8_t bytes[FAKE_BYTES];
};

/* Offsets in JDK 17 and in 25, or -1. A static field's is among the variables. */
static const struct fake_field {
	const char *type, *name, *declared;
	int in_17, in_25;
	bool is_static;
} fake_fields[] = {
	{ "Abstract_VM_Version", "_vm_major_version", "int", 0, 0, true },
	{ "Abstract_VM_Version", "_s_vm_release", "const char*", 8, 8, true },
	{ "StubRoutines", "_call_stub_return_address", "address", 16, 16, true },
	{ "AbstractInterpreter", "_code", "StubQueue*", 24, 24, true },
	{ "CodeCache", "_heaps", "GrowableArray<CodeHeap*>*", 32, 32, true },
	{ "PerfMemory", "_prologue", "PerfDataPrologue*", 48, 48, true },
	{ "StubQueue", "_stub_buffer", "address", 8, 8, false },
	{ "StubQueue", "_buffer_limit", "int", 20, 20, false },
	{ "StubQueue", "_queue_end", "int", 28, 28, false },
	{ "GrowableArrayBase", "_len", "int", 0, 0, false },
	{ "GrowableArray<int>", "_data", "int*", 8, 8, false },
	{ "CodeHeap", "_memory", "VirtualSpace", 8, 0, false },
	{ "CodeHeap", "_segmap", "VirtualSpace", 120, 112, false },
	{ "CodeHeap", "_log2_segment_size", "int", 256, 248, false },
	{ "VirtualSpace", "_low_boundary", "char*", 0, 0, false },
	{ "VirtualSpace", "_high_boundary", "char*", 8, 8, false },
	{ "VirtualSpace", "_high", "char*", 24, 24, false },
	{ "HeapBlock::Header", "_used", "bool", 8, 4, false },
	{ "CodeBlob", "_name", "const char*", 96, 8, false },
	{ "CodeBlob", "_size", "int", 12, 24, false },
	{ "CodeBlob", "_frame_size", "int", 28, 44, false },
	{ "CodeBlob", "_frame_complete_offset", "int", 20, -1, false },
	{ "CodeBlob", "_frame_complete_offset", "int16_t", -1, 54, false },
	{ "CodeBlob", "_code_begin", "address", 32, -1, false },
	{ "CodeBlob", "_code_offset", "int", -1, 36, false },
	{ "CodeBlob", "_data_offset", "int", 24, 40, false },
	{ "CodeBlob", "_mutable_data", "address", -1, 16, false },
	{ "CodeBlob", "_mutable_data_size", "int", -1, 48, false },
	{ "CodeBlob", "_relocation_size", "int", -1, 28, false },
	{ "CompiledMethod", "_method", "Method*", 112, -1, false },
	{ "CompiledMethod", "_scopes_data_begin", "address", 120, -1, false },
	{ "CompiledMethod", "_deopt_handler_begin", "address", 128, -1, false },
	{ "nmethod", "_method", "Method*", -1, 80, false },
	{ "nmethod", "_compile_id", "int", 304, 212, false },
	{ "nmethod", "_entry_point", "address", 216, -1, false },
	{ "nmethod", "_entry_offset", "u2", -1, 152, false },
	{ "nmethod", "_verified_entry_point", "address", 224, -1, false },
	{ "nmethod", "_verified_entry_offset", "u2", -1, 154, false },
	{ "nmethod", "_osr_entry_point", "address", 232, 144, false },
	{ "nmethod", "_entry_bci", "int", 192, 156, false },
	{ "nmethod", "_stub_offset", "int", 252, 168, false },
	{ "nmethod", "_deopt_handler_offset", "int", -1, 176, false },
	{ "nmethod", "_orig_pc_offset", "int", 300, 208, false },
	{ "nmethod", "_metadata_offset", "int", 260, -1, false },
	{ "nmethod", "_scopes_data_offset", "int", -1, 200, false },
	{ "nmethod", "_scopes_pcs_offset", "int", 268, 196, false },
	{ "nmethod", "_dependencies_offset", "int", 272, -1, false },
	{ "nmethod", "_immutable_data", "address", -1, 96, false },
	{ "nmethod", "_immutable_data_size", "int", -1, 160, false },
	{ "PcDesc", "_pc_offset", "int", 0, 0, false },
	{ "PcDesc", "_scope_decode_offset", "int", 4, 4, false },
	{ "Method", "_constMethod", "ConstMethod*", 8, 8, false },
	{ "ConstMethod", "_constants", "ConstantPool*", 8, 8, false },
	{ "ConstMethod", "_constMethod_size", "int", 24, 24, false },
	{ "ConstMethod", "_flags", "u2", 28, -1, false },
	{ "ConstMethod", "_flags._flags", "u4", -1, 28, false },
	{ "ConstMethod", "_code_size", "u2", 32, 34, false },
	{ "ConstMethod", "_name_index", "u2", 34, 36, false },
	{ "ConstantPool", "_pool_holder", "InstanceKlass*", 24, 24, false },
	{ "ConstantPool", "_length", "int", 60, 60, false },
	{ "ConstantPool", "_source_file_name_index", "u2", 54, 54, false },
	{ "Klass", "_name", "Symbol*", 24, 24, false },
	{ "Symbol", "_length", "u2", 4, 4, false },
	{ "Symbol", "_body", "", 6, 6, false },
};

static const struct {
	const char *name;
	uint64_t value;
} fake_exports[] = {
	{ "Structs", 0 },
	{ "Types", 0 },
	{ "StructEntryArrayStride", 48 },
	{ "StructEntryTypeNameOffset", 0 },
	{ "StructEntryFieldNameOffset", 8 },
	{ "StructEntryTypeStringOffset", 16 },
	{ "StructEntryIsStaticOffset", 24 },
	{ "StructEntryOffsetOffset", 32 },
	{ "StructEntryAddressOffset", 40 },
	{ "TypeEntryArrayStride", 16 },
	{ "TypeEntryTypeNameOffset", 0 },
	{ "TypeEntrySizeOffset", 8 },
};

static inline uint64_t fake_pick(const struct fake_jvm *jvm, uint64_t in_17, uint64_t in_25)
{
	return jvm->major == 17 ? in_17 : in_25;
}

static inline void fake_write(struct fake_jvm *jvm, uint64_t address, const void *bytes, size_t len)
{
	memcpy(jvm->bytes + (address - FAKE_BASE), bytes, len);
}

static inline void fake_set(struct fake_jvm *jvm, uint64_t address, size_t size, uint64_t value)
{
	fake_write(jvm, address, &value, size);
}

static inline uint64_t fake_alloc(struct fake_jvm *jvm, size_t size)
{
	uint64_t address = FAKE_BASE + jvm->used;

	jvm->used += (size + 7) / 8 * 8;
	return address;
}

static inline uint64_t fake_copy(struct fake_jvm *jvm, const void *bytes, size_t len)
{
	uint64_t address = fake_alloc(jvm, len);

	fake_write(jvm, address, bytes, len);
	return address;
}

#define FAKE_WORDS(jvm, ...) \
	fake_copy(jvm, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static inline uint64_t fake_string(struct fake_jvm *jvm, const char *text)
{
	return fake_copy(jvm, text, strlen(text) + 1);
}

static inline uint64_t fake_symbol(struct fake_jvm *jvm, const char *text)
{
	uint64_t symbol = fake_alloc(jvm, 6 + strlen(text));

	fake_set(jvm, symbol + 2, 2, jvm->used);
	fake_set(jvm, symbol + 4, 2, strlen(text));
	fake_write(jvm, symbol + 6, text, strlen(text));
	return symbol;
}

/* It has 20 bytecodes: line 612 starts at 0, 613 at 5, and 600 at 12. */
static inline uint64_t fake_method(struct fake_jvm *jvm, uint64_t klass, const char *name)
{
	static const uint8_t lines_17[] = { 0xff, 0, 200, 16, 5 << 3 | 1, 0xff, 14, 25, 0 };
	static const uint8_t lines_25[] = { 0xff, 1, 201, 17, 5 << 3 | 1, 0xff, 15, 26, 0 };
	uint64_t pool = fake_alloc(jvm, 96), constant = fake_alloc(jvm, 96);

	fake_set(jvm, pool + 24, 8, klass);
	fake_set(jvm, pool + 54, 2, 2);
	fake_set(jvm, pool + 60, 4, 3);
	fake_set(jvm, pool + 80, 8, fake_symbol(jvm, name));
	fake_set(jvm, pool + 88, 8, fake_symbol(jvm, "HashMap.java"));
	fake_set(jvm, constant + 8, 8, pool);
	fake_set(jvm, constant + 24, 4, 12);
	fake_set(jvm, constant + 28, 2, 1);
	fake_set(jvm, constant + fake_pick(jvm, 32, 34), 4, 20 | 1 << 16);
	fake_write(jvm, constant + fake_pick(jvm, 48, 56) + 20,
		   jvm->major == 17 ? lines_17 : lines_25, sizeof(lines_17));
	return FAKE_WORDS(jvm, 0, constant);
}

static inline void fake_name_class(struct fake_jvm *jvm, const char *name)
{
	fake_set(jvm, jvm->klass + 24, 8, fake_symbol(jvm, name));
}

static inline void fake_tables(struct fake_jvm *jvm, uint64_t variables)
{
	uint64_t fields = fake_alloc(jvm, 48 * (ARRAY_SIZE(fake_fields) + 1)), at = fields;

	for (size_t i = 0; i < ARRAY_SIZE(fake_fields); i++) {
		const struct fake_field *field = &fake_fields[i];
		int offset = jvm->major == 17 ? field->in_17 : field->in_25;

		if (offset < 0)
			continue;
		fake_set(jvm, at, 8, fake_string(jvm, field->type));
		fake_set(jvm, at + 8, 8, fake_string(jvm, field->name));
		fake_set(jvm, at + 16, 8, fake_string(jvm, field->declared));
		fake_set(jvm, at + 24, 4, field->is_static);
		fake_set(jvm, at + 32, 8, field->is_static ? 0 : offset);
		fake_set(jvm, at + 40, 8, field->is_static ? variables + offset : 0);
		at += 48;
	}

	uint64_t types =
		FAKE_WORDS(jvm, fake_string(jvm, "HeapBlock"), fake_pick(jvm, 16, 8),
			   fake_string(jvm, "ConstMethod"), fake_pick(jvm, 48, 56),
			   fake_string(jvm, "ConstantPool"), 72, fake_string(jvm, "PcDesc"), 16, 0);
	uint64_t tables[] = { fields, types };

	jvm->exports = fake_alloc(jvm, 8 * ARRAY_SIZE(fake_exports));
	for (size_t i = 0; i < ARRAY_SIZE(fake_exports); i++)
		fake_set(jvm, jvm->exports + 8 * i, 8, i < 2 ? tables[i] : fake_exports[i].value);
}

/* Returns the list of heaps. Its one heap has two blocks, of 8 and of 16 segments. */
static inline uint64_t fake_heap(struct fake_jvm *jvm)
{
	uint64_t heap = fake_alloc(jvm, 344), memory = heap + fake_pick(jvm, 8, 0);
	uint8_t segments[32];

	for (size_t i = 0; i < sizeof(segments); i++)
		segments[i] = i < 8 ? i : i < 24 ? MIN(i - 8, 3) : 0xff;
	fake_set(jvm, memory, 8, FAKE_HEAP);
	fake_set(jvm, memory + 8, 8, FAKE_HEAP + 4096);
	fake_set(jvm, memory + 24, 8, FAKE_HEAP + 4096);
	fake_set(jvm, memory + 112, 8, fake_copy(jvm, segments, sizeof(segments)));
	fake_set(jvm, memory + 248, 4, 7);

	uint64_t data = FAKE_WORDS(jvm, heap);
	return FAKE_WORDS(jvm, 1, data);
}

/* With 256 bytes of instructions, a prologue of 12 and a frame of 48. */
static inline uint64_t fake_blob(struct fake_jvm *jvm, uint64_t block, const char *name,
				 uint64_t code)
{
	uint64_t blob = block + fake_pick(jvm, 16, 8);

	fake_set(jvm, block + fake_pick(jvm, 8, 4), 1, 1);
	fake_set(jvm, blob + fake_pick(jvm, 96, 8), 8, fake_string(jvm, name));
	fake_set(jvm, blob + fake_pick(jvm, 12, 24), 4, 1000);
	fake_set(jvm, blob + fake_pick(jvm, 20, 54), 2, 12);
	fake_set(jvm, blob + fake_pick(jvm, 28, 44), 4, 6);
	fake_set(jvm, blob + fake_pick(jvm, 32, 36), fake_pick(jvm, 8, 4),
		 fake_pick(jvm, code, code - blob));
	fake_set(jvm, blob + fake_pick(jvm, 24, 40), 4, code + 256 - blob);
	return blob;
}

static inline void fake_nmethod(struct fake_jvm *jvm)
{
	/* After a byte of padding: put at bci 3; put at 5; and hash at 12, called from there, with
	 * locals. */
	uint8_t scopes[16] = { 0, 0, 1, 4, 0, 1, 6, 4, 2, 13, 1 };
	const int32_t pcs[][4] = { { -1, 0 }, { 40, 1 }, { 80, 7 }, { 257, 0 } };
	uint64_t blob = fake_blob(jvm, FAKE_BLOCK, "nmethod", FAKE_CODE), data = FAKE_CODE + 256;

	jvm->nmethod = blob;
	jvm->compile_id = blob + fake_pick(jvm, 304, 212);
	jvm->scope_data = data + fake_pick(jvm, 16, 80);
	for (size_t i = 0; i < sizeof(scopes); i++)
		scopes[i] += jvm->major != 17;
	fake_set(jvm, jvm->compile_id, 4, 1);
	fake_set(jvm, blob + fake_pick(jvm, 112, 80), 8, jvm->put);
	fake_set(jvm, data, 8, jvm->put);
	fake_set(jvm, data + 8, 8, jvm->hash);
	fake_write(jvm, jvm->scope_data, scopes, sizeof(scopes));
	fake_write(jvm, data + fake_pick(jvm, 32, 16), pcs, sizeof(pcs));
	if (jvm->major == 17) {
		fake_set(jvm, blob + 128, 8, FAKE_CODE + 240);
		fake_set(jvm, blob + 260, 4, data - blob);
		fake_set(jvm, blob + 120, 8, jvm->scope_data);
		fake_set(jvm, blob + 268, 4, data + 32 - blob);
		fake_set(jvm, blob + 272, 4, data + 96 - blob);
	} else {
		fake_set(jvm, blob + 176, 4, FAKE_CODE + 240 - blob);
		fake_set(jvm, blob + 16, 8, data - 8);
		fake_set(jvm, blob + 28, 4, 8);
		fake_set(jvm, blob + 48, 4, 24);
		fake_set(jvm, blob + 96, 8, data + 16);
		fake_set(jvm, blob + 200, 4, 64);
		fake_set(jvm, blob + 160, 4, 80);
	}
}

static inline int fake_read(struct remote_memory *memory, const struct remote_span *spans,
			    size_t count, void *out)
{
	struct fake_jvm *jvm = CONTAINER_OF(memory, struct fake_jvm, memory);

	jvm->reads++;
	for (size_t i = 0; !jvm->error && i < count; i++) {
		uint64_t offset = spans[i].address - FAKE_BASE;

		if (offset > FAKE_BYTES || spans[i].len > FAKE_BYTES - offset)
			return -EFAULT;
		out = mempcpy(out, jvm->bytes + offset, spans[i].len);
	}
	return jvm->error;
}

static inline void fake_leave(struct remote_memory *memory)
{
}

/* As with -XX:+UsePerfData. Returns the address of the number of unloaded classes. */
static inline uint64_t fake_count_unloads(struct fake_jvm *jvm)
{
	uint64_t prologue = FAKE_WORDS(jvm, 0, 0, 0, 32 | UINT64_C(1) << 32);

	(void)FAKE_WORDS(jvm, 64 | UINT64_C(32) << 32, 0, 24);

	uint64_t counter = FAKE_WORDS(jvm, 0);
	fake_string(jvm, "java.cls.unloadedClasses");
	fake_set(jvm, jvm->counters_variable, 8, prologue);
	return counter;
}

/* The caller frees it, after any VM that reads it. */
static inline struct fake_jvm *fake_jvm_new(int major)
{
	struct fake_jvm *jvm = xzalloc(sizeof(*jvm));

	jvm->memory = (struct remote_memory){ fake_read, fake_leave };
	jvm->major = major;

	uint64_t queue =
		FAKE_WORDS(jvm, 0, FAKE_HEAP + 3072, UINT64_C(64) << 32, UINT64_C(64) << 32);
	uint64_t stub = FAKE_WORDS(jvm, 0, 0, fake_string(jvm, "call_stub"), FAKE_CALL_STUB,
				   FAKE_CALL_STUB + 64);
	uint64_t variables = FAKE_WORDS(jvm, major, fake_string(jvm, "1.2.3+4\033[m"),
					FAKE_CALL_STUB + 32, queue, fake_heap(jvm), stub, 0);
	jvm->counters_variable = variables + 48;
	jvm->major_variable = variables;
	jvm->call_stub_variable = variables + 16;
	fake_tables(jvm, variables);
	jvm->klass = fake_alloc(jvm, 32);
	fake_name_class(jvm, "java/util/HashMap");
	jvm->put = fake_method(jvm, jvm->klass, "put");
	jvm->hash = fake_method(jvm, jvm->klass, "hash");
	fake_blob(jvm, FAKE_HEAP, "StubRoutines (1)", FAKE_CALL_STUB);
	fake_nmethod(jvm);
	return jvm;
}

static inline uint64_t fake_find_export(void *context, const char *name)
{
	const struct fake_jvm *jvm = context;

	for (size_t i = 0; jvm->exports && i < ARRAY_SIZE(fake_exports); i++) {
		if (strcmp(name + strlen("gHotSpotVM"), fake_exports[i].name) == 0)
			return jvm->exports + 8 * i;
	}
	return 0;
}

static inline int fake_jvm_open(struct fake_jvm *jvm, struct hotspot_vm **vm)
{
	return hotspot_vm_open_memory(
		&jvm->memory, (struct hotspot_exports){ fake_find_export, .context = jvm }, vm);
}
