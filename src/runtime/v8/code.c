#include "runtime/v8/code.h"

#include <string.h>

#include "base/clock.h"

#define CHUNK_BYTES (256 * KIB) /* the heap's; no ordinary object spans two */
#define PAGE_BYTES (4 * KIB)
#define ALIGNMENT 16
#define BARREN_NS (10 * NS_PER_S)
#define REREAD_NS NS_PER_S
#define MAX_CANDIDATES 64
#define MAX_INLININGS 4096

#define INSTRUCTIONS_CODE 8
#define CODE_INSTRUCTIONS 32
#define WRAPPER_SHARED 8
#define KIND_MASK 15
#define KIND_REGEXP 3 /* where its frames have no marker */

struct packed_inlining {
	uint64_t call;
	int32_t literal, unused;
};

void v8_codes_clear(struct v8_codes *codes)
{
	vector_done(&codes->by_address);
}

/* From version 11, the instructions are an object of their own. 0 unless the two agree. */
static uint64_t code_of(struct v8_heap *heap, uint64_t instructions)
{
	if (heap->layout.instructions_type == heap->layout.code_type)
		return instructions;

	uint64_t code = v8_field(heap, instructions, INSTRUCTIONS_CODE);
	return v8_type_of(heap, code) == heap->layout.code_type &&
			       v8_field(heap, code, CODE_INSTRUCTIONS) == instructions
		       ? code
		       : 0;
}

/* The nearest object of instructions that starts before pc, or 0. */
static uint64_t seek_instructions(struct v8_codes *codes, uint64_t pc)
{
	struct v8_heap *heap = codes->functions->heap;
	size_t candidates = 0;

	for (uint64_t at = pc - pc % ALIGNMENT; at % CHUNK_BYTES && candidates < MAX_CANDIDATES;
	     at -= ALIGNMENT) {
		heap->reader.failed = false;

		uint64_t map = live_reader_word(&heap->reader, at);
		if (heap->reader.failed)
			break;
		if (codes->instructions_map ? map != codes->instructions_map
					    : !v8_is_pointer(map) || map >> 48)
			continue;
		candidates++;
		if (v8_type_of(heap, at + 1) == heap->layout.instructions_type &&
		    code_of(heap, at + 1)) {
			codes->instructions_map = map;
			return at + 1;
		}
	}
	return 0;
}

static const struct v8_function *function_of(struct v8_codes *codes, uint64_t object, pid_t tid)
{
	struct v8_heap *heap = codes->functions->heap;

	heap->reader.failed = false;
	if (v8_is_pointer(object) && v8_type_of(heap, object) != heap->layout.shared_type)
		object = v8_field(heap, object, WRAPPER_SHARED);
	return v8_function_at(codes->functions, object, tid);
}

static void read_optimized(struct v8_codes *codes, struct v8_code *code, uint64_t data,
			   uint64_t positions, pid_t tid)
{
	struct v8_heap *heap = codes->functions->heap;
	const struct v8_layout *layout = &heap->layout;
	uint64_t shared = v8_array_item(heap, data, layout->deoptimization_shared);
	uint64_t literals = v8_array_item(heap, data, layout->deoptimization_literals);
	uint64_t list = v8_array_item(heap, data, layout->deoptimization_shared + 1);
	size_t size = 0;
	AUTO(free) uint8_t *bytes = list ? v8_array_bytes(heap, list, &size) : NULL;
	size_t count = bytes ? MIN(size / sizeof(struct packed_inlining), MAX_INLININGS) : 0;
	struct v8_inlining *inlinings =
		count ? live_cache_alloc(&heap->cache, count * sizeof(*inlinings)) : NULL;

	if (count || codes->wants_lines)
		code->positions = v8_positions_of_table(heap, positions, codes->wants_lines);
	code->function = function_of(codes, shared, tid);
	code->inlinings = inlinings;
	for (; inlinings && code->inlining_count < count; code->inlining_count++) {
		struct packed_inlining packed;

		memcpy(&packed, bytes + code->inlining_count * sizeof(packed), sizeof(packed));
		heap->reader.failed = false;
		*inlinings++ = (struct v8_inlining){
			v8_position_unpack(packed.call),
			/* One that is inlined into itself has no literal. */
			packed.literal < 0 ? code->function
					   : function_of(codes,
							 v8_array_item(heap, literals,
								       (uint32_t)packed.literal),
							 tid),
		};
	}
}

static size_t count_known_functions(const struct v8_code *code)
{
	size_t count = code->function != NULL;

	for (size_t i = 0; code->inlinings && i < code->inlining_count; i++)
		count += code->inlinings[i].function != NULL;
	return count;
}

/* Perhaps only because one was being moved. */
static bool lacks_a_function(const struct v8_code *code)
{
	return count_known_functions(code) <= (code->inlinings ? code->inlining_count : 0);
}

static void place(struct v8_codes *codes, struct v8_code *code)
{
	live_ranges_put(&codes->by_address, (struct live_range){ code->start, code->end, code },
			NULL);
}

static struct v8_code *read_code(struct v8_codes *codes, uint64_t pc, pid_t tid)
{
	struct v8_heap *heap = codes->functions->heap;
	const struct v8_layout *layout = &heap->layout;
	struct live_reader *reader = &heap->reader;
	uint64_t instructions = seek_instructions(codes, pc);
	if (!instructions)
		return NULL;

	uint64_t object = code_of(heap, instructions) - 1;
	struct v8_code code = { .entry.checked_ns = heap->cache.now_ns,
				.start = instructions - 1 + layout->instructions_start };

	live_entry_witness(&code.entry, reader, instructions - 1, 8);
	live_entry_witness(&code.entry, reader, instructions - 1 + INSTRUCTIONS_CODE, 8);

	uint64_t data =
		live_entry_witness(&code.entry, reader, object + layout->code_deoptimization, 8);
	uint64_t positions = live_reader_word(reader, object + layout->code_positions);
	uint64_t kind = live_reader_uint(reader, object + layout->code_flags, 1) & KIND_MASK;

	code.end =
		code.start + live_entry_witness(&code.entry, reader, object + layout->code_size, 4);
	if (reader->failed || pc < code.start || pc >= code.end)
		return NULL;
	code.is_regexp = !layout->regexp_marker && kind == KIND_REGEXP;
	code.is_baseline = kind == layout->baseline_kind;
	if (kind > layout->baseline_kind) {
		read_optimized(codes, &code, data, positions, tid);
		code.reread_ns = lacks_a_function(&code) ? heap->cache.now_ns + REREAD_NS : 0;
	} else if (code.is_baseline && codes->bytecode_sizes.is_known &&
		   v8_type_of(heap, data) == layout->bytecode_type) {
		code.positions =
			v8_positions_of_baseline(heap, positions, data, &codes->bytecode_sizes);
	}

	return v8_keep(heap, &code, sizeof(code));
}

/* The better of two readings of the same code. Each try doubles the pause before the next. */
static struct v8_code *reread(struct v8_codes *codes, struct v8_code *code, uint64_t pc, pid_t tid)
{
	struct v8_code *again = read_code(codes, pc, tid);

	if (again && again->function && live_entries_agree(&again->entry, &code->entry) &&
	    count_known_functions(again) > count_known_functions(code)) {
		place(codes, again);
		return again;
	}
	code->reread_ns = codes->functions->heap->cache.now_ns + (REREAD_NS << ++code->rereads);
	return code;
}

void v8_codes_foresee(struct v8_codes *codes, uint64_t pc, uint64_t sample_ns)
{
	struct v8_code *code = live_ranges_find(&codes->by_address, pc);

	if (code && !code->entry.stale_ns && code->entry.checked_ns < sample_ns)
		live_cache_recheck(&codes->functions->heap->cache, &code->entry);
}

const struct v8_code *v8_known_code_at(struct v8_codes *codes, uint64_t pc)
{
	struct v8_code *code = live_ranges_find(&codes->by_address, pc);

	return code && live_cache_consult(&codes->functions->heap->cache, &code->entry) == LIVE_USE
		       ? code
		       : NULL;
}

const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t pc, pid_t tid)
{
	struct v8_heap *heap = codes->functions->heap;
	struct live_cache *cache = &heap->cache;
	struct v8_code *code = live_ranges_find(&codes->by_address, pc);
	enum live_verdict verdict =
		code ? live_cache_consult(cache, &code->entry) : LIVE_READ_AGAIN;

	if (verdict == LIVE_USE && code->reread_ns && code->reread_ns <= cache->now_ns)
		return reread(codes, code, pc, tid);
	if (verdict != LIVE_READ_AGAIN)
		return verdict == LIVE_USE ? code : NULL;
	if (v8_codes_has_none_at(codes, pc))
		return NULL;
	code = read_code(codes, pc, tid);
	if (code) {
		place(codes, code);
	} else if (!cache->is_full && !live_reader_is_hindered(&heap->reader)) {
		codes->barren[pc / PAGE_BYTES % V8_BARREN_SLOTS] =
			(struct v8_barren_page){ pc / PAGE_BYTES, cache->now_ns + BARREN_NS };
	}
	return code;
}

bool v8_codes_has_none_at(const struct v8_codes *codes, uint64_t pc)
{
	const struct v8_barren_page *barren = &codes->barren[pc / PAGE_BYTES % V8_BARREN_SLOTS];

	return barren->page == pc / PAGE_BYTES &&
	       codes->functions->heap->cache.now_ns < barren->until_ns;
}
