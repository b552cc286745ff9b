/* A CoreCLR with a section of each kind, and samples of it. */
#pragma once

#include "base/clock.h"
#include "fake_image.h"
#include "runtime/dotnet/frames.h"

#define FAKE_PAGE (4 * KIB)
#define FAKE_HEAP (FAKE_BASE + 5 * FAKE_PAGE)
#define FAKE_FREEABLE_HEAP (FAKE_HEAP + FAKE_PAGE)
#define FAKE_PRECOMPILED (FAKE_HEAP + 2 * FAKE_PAGE)
#define FAKE_STUBS (FAKE_HEAP + 3 * FAKE_PAGE)
#define FAKE_NO_SECTION (FAKE_HEAP + 4 * FAKE_PAGE)
#define FAKE_STACK 0x7f0000000000ULL
#define FAKE_BUCKETS 5

/* Each function is this long: push rbx; call; nops; pop rbx; ret. */
#define FAKE_CODE_BYTES 16
#define FAKE_AFTER_CALL 6
#define FAKE_AT_RETURN 15

struct fake_clr {
	struct fake_memory memory;
	struct dotnet_frames frames;
	struct unwinder *unwinder;
	uint64_t fragments; /* where the first is pointed to */
	uint64_t nibbles[2], precompiled, buckets;
	uint64_t module; /* of a mapped image */
	bool was_remapped;
	char names[256];
};

static inline uint64_t fake_module(struct fake_clr *clr, bool is_mapped)
{
	struct fake_memory *memory = &clr->memory;
	uint64_t module = fake_alloc(memory, 80);

	fake_put(memory, module, 8, module + 24);
	fake_put(memory, module + 24, 8, module + 32);
	fake_put(memory, module + 32, 8, module + 40);
	fake_put(memory, module + 48, 8, fake_image(memory, is_mapped));
	fake_put(memory, module + 60, 4, is_mapped);
	return module;
}

static inline uint64_t fake_emitted_module(struct fake_clr *clr)
{
	struct fake_memory *memory = &clr->memory;
	uint64_t module = fake_alloc(memory, 32), buffer = fake_alloc(memory, 824);
	bool is_apart = clr->frames.codes.vm.layout.version == 8;

	fake_put(memory, module, 8, module + 24);
	fake_put(memory, module + 8, 8, buffer);
	fake_put(memory, buffer, 4, 800);
	if (is_apart)
		fake_put(memory, buffer + 16, 8, buffer + 24);
	fake_metadata(memory, buffer + (is_apart ? 24 : 4), 2);
	return module;
}

/* Its type lies just after it. */
static inline uint64_t fake_method(struct fake_clr *clr, uint64_t module, enum fake_type type,
				   enum fake_method row)
{
	struct fake_memory *memory = &clr->memory;
	uint64_t chunk = fake_alloc(memory, 48), method = chunk + 40,
		 table = fake_alloc(memory, 96);

	fake_put(memory, chunk, 8, table);
	fake_put(memory, method, 4, row | 0xf000 | 2 << 16);
	fake_put(memory, table + 8, 4, type << (clr->frames.codes.vm.layout.version == 8 ? 16 : 8));
	fake_put(memory, table + 24, 8, module);
	return method;
}

/* Its name lies 16 bytes on. */
static inline uint64_t fake_dynamic_method(struct fake_clr *clr, const char *name)
{
	uint64_t method = fake_alloc(&clr->memory, 16 + strlen(name) + 1);

	fake_put(&clr->memory, method + 6, 2, 7);
	fake_text(&clr->memory, fake_put(&clr->memory, method + 8, 8, method + 16), name);
	return method;
}

static inline void fake_function(struct fake_clr *clr, uint64_t entry, uint64_t start)
{
	uint64_t offset = start % FAKE_PAGE, unwind_info = FAKE_PAGE - 8;

	memcpy(fake_at(&clr->memory, start),
	       "\x53\xe8\0\0\0\0\x90\x90\x90\x90\x90\x90\x90\x90\x5b\xc3", FAKE_CODE_BYTES);
	fake_put(&clr->memory, start - offset + unwind_info, 6, 0x300100010101);
	fake_put(&clr->memory, entry, 8, offset | (offset + FAKE_CODE_BYTES) << 32);
	fake_put(&clr->memory, entry + 8, 4, unwind_info);
}

static inline void fake_mark_start(struct fake_clr *clr, uint64_t start, uint64_t header)
{
	uint64_t offset = start % FAKE_PAGE, index = offset / 32;
	uint64_t word = clr->nibbles[start >= FAKE_FREEABLE_HEAP] + index / 8 * 4;

	*fake_at(&clr->memory, word + 3 - index % 8 / 2) |= (1 + offset % 32 / 4)
							    << (index % 2 ? 0 : 4);
	fake_put(&clr->memory, start - 8, 8, header);
}

/* In either heap: a body, and then a funclet. Returns start. */
static inline uint64_t fake_compile(struct fake_clr *clr, uint64_t start, uint64_t method)
{
	uint64_t header = fake_alloc(&clr->memory, 64);

	fake_put(&clr->memory, fake_put(&clr->memory, header + 24, 8, method), 4, 2);
	fake_function(clr, header + 36, start);
	fake_function(clr, header + 48, start + FAKE_CODE_BYTES);
	fake_mark_start(clr, start, header);
	return start;
}

/* In rising order. method is 0 for a funclet. Each finds its first bucket taken. */
static inline uint64_t fake_precompile(struct fake_clr *clr, uint64_t start, uint64_t method)
{
	struct fake_memory *memory = &clr->memory;
	uint64_t count = (*fake_at(memory, clr->precompiled + 88))++;
	uint64_t hash = (start >> 2) + 1 + ((start >> 5) + 1) % (FAKE_BUCKETS - 1);
	uint64_t slot = clr->buckets + 64 * (1 + hash % FAKE_BUCKETS) + 8 * (1 + count % 3);

	fake_function(clr, clr->precompiled + 128 + 12 * count, start);
	if (method) {
		fake_put(memory, clr->buckets + 64 * (1 + (start >> 2) % FAKE_BUCKETS) + 32, 8,
			 1ULL << 63);
		fake_put(memory, slot, 8, start);
		fake_put(memory, slot + 32, 8, method >> 1);
	}
	return start;
}

static inline uint64_t fake_section(struct fake_clr *clr, uint64_t start, uint32_t flags)
{
	struct fake_memory *memory = &clr->memory;
	uint64_t fragment = fake_alloc(memory, 32), section = fake_alloc(memory, 96);

	memcpy(fake_at(memory, fragment), fake_at(memory, clr->fragments), 8);
	fake_put(memory, clr->fragments, 8, fragment | (flags & 1));
	fake_put(memory, fake_put(memory, fragment + 8, 8, start), 8, start + FAKE_PAGE);
	fake_put(memory, fragment + 24, 8, section);
	fake_put(memory, fake_put(memory, section, 8, start), 8, start + FAKE_PAGE);
	fake_put(memory, section + 16, 4, flags);
	fake_put(memory, section + 32, 8, clr->module);
	fake_put(memory, section + 40, 8, section + 48);

	uint64_t nibbles = fake_alloc(memory, 64);
	fake_put(memory, fake_put(memory, section + 48 + 32, 8, start), 8, nibbles);
	return nibbles;
}

static inline struct fake_clr *fake_clr_new(uint16_t version)
{
	struct fake_clr *clr = xzalloc(sizeof(*clr));
	struct fake_memory *memory = &clr->memory;
	struct dotnet_codes *codes = &clr->frames.codes;
	uint64_t slot = fake_alloc(memory, 48);

	memory->interface = (struct remote_memory){ fake_read, fake_keep };
	codes->vm.layout = (struct dotnet_layout){ version,
						   .module_emitted = 8,
						   .module_precompiled = 16,
						   .precompiled_entry_points = 112,
						   .hash_buckets = 8,
						   .dynamic_name = 8 };
	live_reader_init(&codes->vm.reader, &memory->interface);
	dotnet_codes_clear(codes);
	/* Of each level of the map, only one slot is there. */
	for (int shift = 49; shift >= 17; shift -= 8, slot += 8)
		fake_put(memory, slot, 8, slot + 8 - 8 * (FAKE_BASE >> shift & 255));
	memcpy(&codes->section_map, memory->bytes, 8);
	clr->fragments = slot;
	clr->module = fake_module(clr, true);
	clr->precompiled = fake_alloc(memory, 224);
	clr->buckets = fake_alloc(memory, 64ULL * (1 + FAKE_BUCKETS));
	fake_put(memory, clr->module + 16, 8, clr->precompiled);
	fake_put(memory, clr->precompiled + 40, 8, clr->precompiled);
	fake_put(memory, clr->precompiled + 80, 8, clr->precompiled + 128);
	fake_put(memory, clr->precompiled + 120, 8, clr->buckets);
	fake_put(memory, clr->buckets, 8, FAKE_BUCKETS);
	clr->nibbles[0] = fake_section(clr, FAKE_HEAP, 2);
	clr->nibbles[1] = fake_section(clr, FAKE_FREEABLE_HEAP, 3);
	fake_section(clr, FAKE_PRECOMPILED, 0);
	fake_section(clr, FAKE_STUBS, 4);
	return clr;
}

static inline void fake_clr_free(struct fake_clr *clr)
{
	dotnet_codes_clear(&clr->frames.codes);
	live_reader_done(&clr->frames.codes.vm.reader);
	unwinder_free(clr->unwinder);
	free(clr);
}
DEFINE_AUTO(struct fake_clr *, fake_clr_free)

static inline struct code_location fake_locate(void *context, uint64_t address)
{
	bool is_code = address >= FAKE_HEAP && address < FAKE_BASE + FAKE_BYTES;

	return (struct code_location){ .kind = is_code ? CODE_ANONYMOUS : CODE_UNMAPPED };
}

static inline bool fake_was_remapped(void *clr, uint64_t address, uint64_t from_ns,
				     uint64_t until_ns)
{
	return ((struct fake_clr *)clr)->was_remapped;
}

static inline enum runtime_outcome fake_step(void *frames, struct runtime_step *step)
{
	return dotnet_frames_step(frames, step);
}

/* The innermost frame first, as "A < B"; "?" has no name, and "!" marks a truncation by .NET. */
static inline const char *fake_walk(struct fake_clr *clr, uint64_t time_ns, uint64_t pc,
				    const uint64_t *stack, size_t count)
{
	struct dotnet_vm *vm = &clr->frames.codes.vm;
	const struct stack_piece piece = { FAKE_STACK, 8 * count, (const uint8_t *)stack };
	const struct sample sample = { .user_stack = USER_STACK_COPIED,
				       .registers = { [7] = FAKE_STACK, [16] = pc },
				       .pieces = &piece,
				       .piece_count = 1 };
	const struct code_map map = { fake_locate, clr, .was_remapped = fake_was_remapped };
	const struct runtime_stepper stepper = { fake_step, &clr->frames, true };
	struct user_stack_trace trace;
	int walks = 0;

	clr->unwinder = clr->unwinder ?: unwinder_new();
	live_cache_begin(&vm->cache, &vm->reader, time_ns);
	do
		trace = unwinder_walk(clr->unwinder, &sample, &map, &stepper);
	while (!dotnet_frames_confirm(&clr->frames) && ++walks < 3);

	AUTO(fclose) FILE *out = fmemopen(clr->names, sizeof(clr->names) - 1, "w");
	for (size_t i = 0; i < trace.count && trace.frames[i].code.kind != CODE_UNMAPPED; i++)
		fprintf(out, "%s%s", i ? " < " : "", trace.frames[i].name ?: "?");
	fputs(trace.truncation == TRUNCATION_RUNTIME ? "!" : "", out);
	return clr->names;
}
