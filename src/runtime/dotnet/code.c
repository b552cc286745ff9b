#include "runtime/dotnet/code.h"

#include "base/clock.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/method.h"
#include "runtime/dotnet/unwind.h"

#define MAX_SECTIONS 4096
/* Bounds the time that one sample can cost. A later walk of the same stack gets further. */
#define MAX_MISSES_PER_WALK 1024

static const struct dotnet_code unproven_stub;

size_t dotnet_codes_clear(struct dotnet_codes *codes)
{
	size_t bytes = codes->vm.cache.bytes;

	vector_done(&codes->by_address);
	vector_done(&codes->sections);
	table_done(&codes->vm.metadata);
	codes->vm.metadata = TABLE_OF(uint64_t, struct dotnet_metadata);
	live_cache_clear(&codes->vm.cache);
	return bytes;
}

static bool find_section(struct dotnet_codes *codes, uint64_t pc,
			 struct dotnet_known_section *found)
{
	vector_for_each(known, &codes->sections) {
		if (pc >= known->section.start && pc < known->section.end) {
			*found = *known;
			return true;
		}
	}
	if (!dotnet_section_find(&codes->vm.reader, codes->section_map, pc, &found->section))
		return false;
	/* It may lie where a collectible assembly has been. */
	found->since_ns = dotnet_codes_may_be_freed(codes) ? clock_now_ns() : 0;
	if (!found->section.is_freeable && codes->sections.count < MAX_SECTIONS)
		vector_push(&codes->sections, *found);
	return true;
}

/* With copies of all that it points to, and of the proof. NULL if there is no room. */
static struct dotnet_code *keep(struct dotnet_vm *vm, const struct dotnet_code *code)
{
	size_t proof_bytes = code->proof_count * sizeof(struct live_entry);
	size_t name_bytes = code->name ? strlen(code->name) + 1 : 0;
	struct dotnet_code *kept = live_cache_alloc(
		&vm->cache, sizeof(*code) + proof_bytes + code->unwind_info.left + name_bytes);
	if (!kept)
		return NULL;

	uint8_t *unwind_info = (uint8_t *)kept->proof + proof_bytes;

	*kept = *code;
	memcpy(kept->proof, vm->proof.entries, proof_bytes);
	kept->unwind_info.pos = memcpy(unwind_info, code->unwind_info.pos, code->unwind_info.left);
	if (code->name)
		kept->name = memcpy(unwind_info + code->unwind_info.left, code->name, name_bytes);
	return kept;
}

static struct dotnet_code *read_code(struct dotnet_codes *codes,
				     const struct dotnet_known_section *known,
				     const struct dotnet_function *function)
{
	struct dotnet_vm *vm = &codes->vm;
	uint8_t unwind_info[DOTNET_MAX_UNWIND_BYTES];
	struct dotnet_code code = { *function, .unwind_info.pos = unwind_info,
				    .is_freeable = known->section.is_freeable };
	struct dotnet_method method = { 0 };

	if (code.function.unwind_info) {
		code.unwind_info.left = dotnet_unwind_info_size(
			(uint32_t)live_reader_uint(&vm->reader, code.function.unwind_info, 4));
		dotnet_read_bytes(vm, code.function.unwind_info, unwind_info,
				  code.unwind_info.left);
	}
	if (vm->reader.failed)
		return NULL;
	if (code.function.method)
		method = dotnet_method_read(vm, code.function.method, code.is_freeable);

	AUTO(free) char *name = method.name;
	if (vm->reader.failed && live_reader_is_hindered(&vm->reader))
		return NULL;
	code.proof_count = code.is_freeable || method.is_emitted ? vm->proof.count : 0;
	code.name = code.proof_count && vm->proof.is_cut ? NULL : name;
	code.needs_no_mapping = code.is_freeable && method.is_dynamic;
	code.since_ns = code.is_freeable ? clock_now_ns() : known->since_ns;
	codes->has_collectible |= code.is_freeable && !method.is_dynamic;

	struct dotnet_code *kept = keep(vm, &code);
	if (kept)
		live_ranges_put(
			&codes->by_address,
			(struct live_range){ kept->function.start, kept->function.end, kept },
			NULL);
	return kept;
}

static enum live_verdict consult(struct dotnet_codes *codes, struct dotnet_code *code)
{
	enum live_verdict worst = LIVE_USE;

	for (size_t i = 0; i < code->proof_count; i++) {
		struct live_entry *entry = &code->proof[i];

		/* Code that stays needs its proof once, since its metadata may have been moving. */
		if (!code->is_freeable && entry->checked_ns)
			continue;

		enum live_verdict verdict = live_cache_consult(&codes->vm.cache, entry);
		if (verdict != LIVE_USE && worst != LIVE_READ_AGAIN)
			worst = verdict;
	}
	codes->has_freed |= code->is_freeable && worst != LIVE_USE;
	return worst;
}

/* An assembly is freed with the mappings of its code, so a new mapping would tell. */
static bool was_there(const struct dotnet_codes *codes, const struct code_map *map,
		      const struct dotnet_code *code, uint64_t pc)
{
	uint64_t sample_ns = codes->vm.cache.sample_ns;

	if (sample_ns >= code->since_ns || codes->is_stack_current)
		return true;
	return !code->needs_no_mapping && map->was_remapped &&
	       !map->was_remapped(map->context, pc, sample_ns, code->since_ns);
}

enum dotnet_finding dotnet_code_at(struct dotnet_codes *codes, const struct code_map *map,
				   uint64_t pc, const struct dotnet_code **found)
{
	struct dotnet_code *code = live_ranges_find(&codes->by_address, pc);
	enum live_verdict verdict = code ? consult(codes, code) : LIVE_READ_AGAIN;

	if (verdict == LIVE_IN_DOUBT)
		return DOTNET_GONE;
	if (verdict == LIVE_READ_AGAIN) {
		struct dotnet_known_section known;
		struct dotnet_function function;

		dotnet_proof_begin(&codes->vm);
		if (!find_section(codes, pc, &known))
			return codes->vm.reader.failed ? DOTNET_GONE : DOTNET_IN_NO_SECTION;
		if (++codes->misses > MAX_MISSES_PER_WALK)
			return DOTNET_GONE;
		if (!dotnet_function_find(&codes->vm, &known.section, pc, &function)) {
			codes->has_freed |= known.section.is_freeable &&
					    !live_reader_is_hindered(&codes->vm.reader);
			return DOTNET_GONE;
		}
		if (known.section.is_freeable && !function.unwind_info) {
			*found = &unproven_stub;
			return DOTNET_MAY_BE_NEWER;
		}
		code = read_code(codes, &known, &function);
		if (!code)
			return DOTNET_GONE;
		consult(codes, code);
	}
	*found = code;
	return was_there(codes, map, code, pc) ? DOTNET_FOUND : DOTNET_MAY_BE_NEWER;
}

bool dotnet_codes_confirm(struct dotnet_codes *codes)
{
	struct live_cache *cache = &codes->vm.cache;

	codes->misses = 0;
	/* Only for the check: otherwise no sample could share the pages of the last. */
	cache->is_unloading = codes->has_freed;

	bool holds = live_cache_confirm(cache, &codes->vm.reader);

	cache->is_unloading = false;
	return holds;
}
