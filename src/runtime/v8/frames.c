#include "runtime/v8/frames.h"

#define MIN_BUILTINS_BYTES (512 * KIB)
#define MAX_BUILTINS_BYTES (32 * MIB)
#define MAX_MARKER 126
#define MAX_INLINED_DEPTH 64
/* How far above sp a builtin without a frame may have its return address. */
#define RETURN_ADDRESS_WORDS 4

/* Where the interpreter has its bytecode and its offset, by DWARF's numbers. */
static const struct {
	unsigned int bytecode, offset;
} interpreter_registers[] = { [ABI_X86_64] = { 12, 9 }, [ABI_ARM64] = { 20, 19 } };

/* Even in a stripped file, they are the one long stretch of code that has no unwind rules. */
static void seek_builtins(struct v8_frames *frames, struct runtime_step *step)
{
	const struct code_location *code = &step->position.frame.code;
	enum rule_kind kind = rule_cache_rule(&step->walk->unwinder->rules, step->walk->arch,
					      position_site(&step->position))
				      ->kind;
	uint64_t start = kind == RULE_MISSING || kind == RULE_INFERRED
				 ? binary_cfi_gap_at(code->binary, code->elf_vaddr)
				 : 0;
	uint64_t inside = MIN_BUILTINS_BYTES, outside = MAX_BUILTINS_BYTES;

	if (!start || binary_cfi_gap_at(code->binary, start + inside) != start)
		return;
	while (outside - inside > 1) {
		uint64_t middle = (inside + outside) / 2;

		*(binary_cfi_gap_at(code->binary, start + middle) == start ? &inside : &outside) =
			middle;
	}
	frames->builtins_vaddr = start;
	frames->builtins_bytes = outside;
}

static bool is_builtin(struct v8_frames *frames, struct runtime_step *step)
{
	const struct code_location *code = &step->position.frame.code;

	if (code->kind != CODE_BINARY || code->binary != frames->engine)
		return false;
	if (!frames->builtins_bytes)
		seek_builtins(frames, step);
	return code->elf_vaddr - frames->builtins_vaddr < frames->builtins_bytes;
}

/* They are in the order of their frame pointers. */
static const struct script_frame *note_at(const struct script_stack *notes, uint64_t fp)
{
	size_t low = 0, high = notes->frame_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (notes->frames[middle].stack_address == fp)
			return &notes->frames[middle];
		if (notes->frames[middle].stack_address < fp)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

/* 0 if it is not in the sample, or has not been pushed yet. */
static uint64_t slot(struct runtime_step *step, uint64_t fp, int offset)
{
	uint64_t address = fp + (uint64_t)offset, word = 0;

	if (address >= step->registers->values[step->walk->arch->sp])
		stack_memory_read(step->stack, address, sizeof(word), &word);
	return word;
}

/* name is NULL for code that is not known to be V8's. */
static bool add_by_kind(struct runtime_step *step, const char *name)
{
	struct position position = step->position;

	position.frame.kind = name ? FRAME_JIT : FRAME_NATIVE;
	position.frame.name = name;
	position.frame.is_vague = name;
	return walk_add_frame(step->walk, &position);
}

static bool add_function(struct runtime_step *step, const struct v8_function *function,
			 enum frame_kind kind, uint32_t line)
{
	struct position position = { .frame = { .address = step->position.frame.address,
						.code.kind = CODE_ANONYMOUS,
						.sp = step->position.frame.sp,
						.kind = kind,
						.line = line,
						.shows_file = true } };

	if (function) {
		position.frame.name = function->name;
		position.frame.file = function->script ? function->script->name : NULL;
	}
	return walk_add_frame(step->walk, &position);
}

static bool add_compiled(struct runtime_step *step, const struct v8_function *function,
			 const struct v8_code *code, uint64_t pc, bool wants_lines)
{
	const struct v8_position *at = v8_positions_find(code->positions, pc - code->start);

	for (int depth = 0; at && (size_t)at->inlining < code->inlining_count; depth++) {
		const struct v8_inlining *inlining = &code->inlinings[at->inlining];
		const struct v8_function *inlined = inlining->function;

		if (depth == MAX_INLINED_DEPTH ||
		    !add_function(step, inlined, FRAME_INLINED,
				  inlined && wants_lines ? v8_function_line(inlined, at->position)
							 : 0))
			return false;
		at = &inlining->call;
	}
	return add_function(step, function, FRAME_JS,
			    wants_lines && at && at->inlining < 0
				    ? v8_function_line(function, at->position)
				    : 0);
}

static uint32_t interpreted_line(struct v8_frames *frames, struct runtime_step *step,
				 struct v8_function *function, uint64_t fp)
{
	enum abi abi = step->walk->arch->abi;
	const uint64_t *values = step->registers->values;
	uint64_t bytecode = slot(step, fp, V8_FRAME_BYTECODE);
	uint64_t saved = slot(step, fp, V8_FRAME_BYTECODE_OFFSET), offset = saved >> 32;

	if (!frames->codes->wants_lines || !v8_is_pointer(bytecode) || (uint32_t)saved)
		return 0;
	/* It is saved only for a call. */
	if (!step->position.is_return && values[interpreter_registers[abi].bytecode] == bytecode)
		offset = values[interpreter_registers[abi].offset];
	return v8_function_line_in_bytecode(frames->codes->functions->heap, function, bytecode,
					    offset);
}

static bool is_of(const struct v8_code *code, const struct v8_function *function)
{
	return code && (code->is_baseline || code->function == function);
}

/* The place in a function's code from which it has called a builtin that has no frame; or 0. */
static uint64_t find_call(struct v8_frames *frames, struct runtime_step *step,
			  const struct v8_function *function, uint64_t fp)
{
	const struct architecture *arch = step->walk->arch;
	uint64_t sp = step->registers->values[arch->sp];

	for (int i = 0; i < RETURN_ADDRESS_WORDS && sp + 8ULL * i < fp; i++) {
		uint64_t word = arch->link_register ? step->registers->values[arch->link_register]
						    : slot(step, sp, 8 * i);
		uint64_t pc = (word & step->walk->code_address_mask) - 1;

		if (is_of(v8_known_code_at(frames->codes, pc), function))
			return pc;
	}
	return 0;
}

static bool add_javascript(struct v8_frames *frames, struct runtime_step *step,
			   struct v8_function *function, const struct v8_code *code, uint64_t fp)
{
	uint64_t pc = step->position.frame.address;

	/* Unless the function is that builtin itself. */
	if (!code && !step->position.is_return && function->script) {
		if (!add_by_kind(step, "V8 builtin"))
			return false;
		pc = find_call(frames, step, function, fp);
		code = v8_known_code_at(frames->codes, pc);
	}
	if (is_of(code, function))
		return add_compiled(step, function, code, pc, frames->codes->wants_lines);
	/* In other code, that is in its prologue or epilogue, and the frame is its caller's. */
	return add_function(step, function, FRAME_JS,
			    code ? 0 : interpreted_line(frames, step, function, fp));
}

static bool add_frames(struct v8_frames *frames, struct runtime_step *step, uint64_t fp,
		       bool is_generated)
{
	const struct sample *sample = step->walk->sample;
	struct v8_functions *functions = frames->codes->functions;
	const struct v8_layout *layout = &functions->heap->layout;
	const struct script_frame *note = note_at(&sample->script, fp);
	uint64_t marker = slot(step, fp, V8_FRAME_MARKER);

	if (!note && marker && marker <= MAX_MARKER && marker % 2 == 0)
		return add_by_kind(step, !is_generated			   ? "V8 builtin"
					 : marker == layout->wasm_marker   ? "WebAssembly"
					 : marker == layout->regexp_marker ? "RegExp"
									   : "V8 builtin");

	const struct v8_code *code =
		is_generated ? v8_code_at(frames->codes, step->position.frame.address, sample->tid)
			     : NULL;
	if (code && code->is_regexp)
		return add_by_kind(step, "RegExp");
	if (!note)
		return add_by_kind(step,
				   is_generated || v8_is_pointer(marker) ? NULL : "V8 builtin");

	struct v8_function *function =
		v8_function_of_note(functions, (struct v8_note){ note->code_key, note->position,
								 note->detail, sample->tid });
	/* It may be the function's own code, which could not be read just now. */
	bool is_unread = is_generated && !code &&
			 !v8_codes_has_none_at(frames->codes, step->position.frame.address);

	return function && !is_unread ? add_javascript(frames, step, function, code, fp)
				      : add_function(step, function, FRAME_JS, 0);
}

enum runtime_outcome v8_frames_step(struct v8_frames *frames, struct runtime_step *step)
{
	const struct architecture *arch = step->walk->arch;
	bool is_generated = step->position.frame.code.kind == CODE_ANONYMOUS;
	uint64_t fp;

	if (!step->stack || arch->word_size != 8 || !(is_generated || is_builtin(frames, step)) ||
	    !registers_get(step->registers, arch->fp, &fp) ||
	    fp < step->registers->values[arch->sp])
		return RUNTIME_DECLINED;
	step->position.frame.sp = step->registers->values[arch->sp];
	if (add_frames(frames, step, fp, is_generated))
		return RUNTIME_HAS_RECORD;
	step->truncation = TRUNCATION_DEPTH_LIMIT;
	return RUNTIME_STOPPED;
}
