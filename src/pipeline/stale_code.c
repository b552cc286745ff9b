#include "pipeline/stale_code.h"

#include "base/hash.h"

#define WORD_BYTES 8
/* Debuggers and uprobes put these over instructions. */
#define X86_BREAKPOINT 0xcc
#define ARM64_BREAKPOINT 0xd4200000
#define ARM64_BREAKPOINT_MASK 0xffe0001f

static uint64_t proof_of(const struct process *process, const struct sample *sample,
			 const struct code_location *code, bool is_by_bytes)
{
	const uint64_t state[] = { (uint64_t)process->pid,  process->start_time_ns,
				   process->mappings_added, sample->code_pages,
				   code->mapping_start,	    is_by_bytes };

	return hash_bytes(state, sizeof(state));
}

static bool has_proof(const struct stale_code *stale, uint64_t proof)
{
	return stale->proofs[proof % STALE_CODE_PROOFS] == proof;
}

static void keep_proof(struct stale_code *stale, uint64_t proof)
{
	stale->proofs[proof % STALE_CODE_PROOFS] = proof;
}

static bool is_breakpoint(const struct sample *sample, size_t index)
{
	if (sample->abi != ABI_ARM64)
		return (uint8_t)(sample->code_word >> 8 * index) == X86_BREAKPOINT;
	return (sample->code_word >> 32 * (index / 4) & ARM64_BREAKPOINT_MASK) == ARM64_BREAKPOINT;
}

/* What cannot be read gets the benefit of the doubt. */
static bool has_bytes_of_file(const struct sample *sample, const struct user_frame *frame)
{
	struct cursor file =
		binary_code_from(frame->code.binary,
				 frame->code.elf_vaddr - frame->address % WORD_BYTES, WORD_BYTES);

	for (size_t i = 0; file.left; i++) {
		if (cursor_u8(&file) != (uint8_t)(sample->code_word >> 8 * i) &&
		    !is_breakpoint(sample, i))
			return false;
	}
	return true;
}

static size_t frames_to_check(const struct user_stack_trace *trace)
{
	return trace->count + trace->has_refused_frame;
}

/* Signals leave frames that no call precedes, so one frame in the mapping is enough. */
static bool has_any_call(const struct sample *sample, const struct user_stack_trace *trace,
			 size_t first)
{
	for (size_t i = first; i < frames_to_check(trace); i++) {
		const struct code_location *code = &trace->frames[i].code;

		if (code->kind == CODE_BINARY &&
		    code->mapping_start == trace->frames[first].code.mapping_start &&
		    unwinder_may_be_caller(sample->abi, code))
			return true;
	}
	return false;
}

/* The program itself and the vDSO are never closed. */
static bool is_in_library(const struct process *process, const struct code_location *code)
{
	return code->kind == CODE_BINARY && code->binary != process->vdso &&
	       (!process->executable || code->path_hash != process->executable->path_hash);
}

/* Any instruction of a copy that is not proved may differ, so each proves only itself. */
static bool has_changed(struct stale_code *stale, const struct process *process,
			const struct sample *sample, const struct user_frame *frame)
{
	if (frame->code.kind != CODE_BINARY || !sample->code_word ||
	    !(frame->code.may_change ||
	      text_watch_has_doubt(&process->text_watch, process->space, sample)))
		return false;

	const uint64_t state[] = { binary_id(frame->code.binary),
				   frame->code.elf_vaddr / WORD_BYTES, sample->code_word };
	uint64_t proof = hash_bytes(state, sizeof(state));

	if (!has_proof(stale, proof) && !has_bytes_of_file(sample, frame))
		return true;
	keep_proof(stale, proof);
	return false;
}

struct stale_finding stale_code_find(struct stale_code *stale, const struct process *process,
				     const struct sample *sample,
				     const struct user_stack_trace *trace)
{
	struct stale_finding finding = { .sound_frames = SIZE_MAX };

	if (trace->count && has_changed(stale, process, sample, trace->frames))
		return (struct stale_finding){ .sound_frames = 0 };
	if (!address_space_may_lack_code(process->space, sample))
		return finding;
	for (size_t i = 0; i < frames_to_check(trace); i++) {
		const struct user_frame *frame = &trace->frames[i];

		if ((i && frame->code.mapping_start == frame[-1].code.mapping_start) ||
		    !is_in_library(process, &frame->code))
			continue;

		bool has_bytes = !i && sample->code_word;
		uint64_t proof = proof_of(process, sample, &frame->code, has_bytes);

		if (has_proof(stale, proof))
			continue;
		if (!i && !has_bytes)
			finding.has_doubt = true;
		else if (i ? has_any_call(sample, trace, i) : has_bytes_of_file(sample, frame))
			keep_proof(stale, proof);
		else
			return (struct stale_finding){ i, true };
	}
	return finding;
}

void stale_code_trust(struct stale_code *stale, const struct process *process,
		      const struct sample *sample, const struct user_stack_trace *trace)
{
	for (size_t i = 0; i < frames_to_check(trace); i++) {
		if (is_in_library(process, &trace->frames[i].code))
			keep_proof(stale, proof_of(process, sample, &trace->frames[i].code, false));
	}
}
