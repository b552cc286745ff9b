#include "runtime/dotnet/frames.h"

#include <errno.h>

#include "runtime/dotnet/unwind.h"
#include "unwind/x86/decode.h"
#include "unwind/x86/writes.h"

#define STUB_NAME ".NET stub"
#define MAX_STUB_PUSHES 2
#define MAX_STUB_INSTRUCTIONS 12
#define PAGE_BYTES (4 * KIB)
#define DIRECT_CALL 0xe8
#define DIRECT_CALL_BYTES 5

struct window {
	struct live_reader *reader;
	uint8_t bytes[X86_MAX_INSTRUCTION_BYTES];
};

static struct cursor read_window(void *context, uint64_t address, size_t max_len)
{
	struct window *window = context;
	size_t len = MIN(max_len, sizeof(window->bytes));

	window->reader->failed = false;
	live_reader_copy(window->reader, address, window->bytes, len);
	return cursor_over(window->bytes, window->reader->failed ? 0 : len);
}

static bool may_hold_code(void *context, uint64_t address)
{
	return true;
}

static bool follows_call(struct dotnet_frames *frames, const struct runtime_step *step, uint64_t pc)
{
	struct window window = { .reader = &frames->codes.vm.reader };
	const struct code_reader code = { read_window, may_hold_code, .context = &window };

	return step->walk->arch->call_before(step->walk->arch, &code, pc) != CALL_NONE;
}

static uint64_t pc_of(const struct runtime_step *step)
{
	return step->position.frame.address + step->position.is_return;
}

/* The bytes from pc on that BPF has seen, which it does only for the innermost frame. */
static struct cursor sampled_code(const struct runtime_step *step)
{
	const struct sample *sample = step->walk->sample;
	uint64_t pc = pc_of(step);

	if (!sample->code_word || pc != sample->registers[step->walk->arch->pc])
		return (struct cursor){ 0 };
	return cursor_from(cursor_over(&sample->code_word, sizeof(uint64_t)), pc % 8);
}

/* Whether the instructions that are there now fit the sample. */
static bool looks_the_same(struct dotnet_frames *frames, const struct runtime_step *step)
{
	struct live_reader *reader = &frames->codes.vm.reader;

	if (step->position.is_return)
		return follows_call(frames, step, pc_of(step));
	reader->failed = false;

	uint64_t word = live_reader_word(reader, pc_of(step) & ~7ULL);
	return sampled_code(step).left ? word == step->walk->sample->code_word : !reader->failed;
}

static enum runtime_outcome stop(struct runtime_step *step, enum truncation truncation)
{
	step->truncation = truncation;
	return RUNTIME_STOPPED;
}

static bool add_frame(struct runtime_step *step, enum frame_kind kind, const char *name)
{
	struct position position = step->position;

	position.frame.kind = kind;
	position.frame.name = name;
	if (step->stack)
		position.frame.sp = step->registers->values[step->walk->arch->sp];
	return walk_add_frame(step->walk, &position);
}

/*
 * A method calls its own finally blocks, which is no call that the program has made. And the frame
 * record of code that has replaced other code on the stack has that code in place of the caller.
 */
static bool add_method(struct dotnet_frames *frames, struct runtime_step *step,
		       const struct dotnet_code *code)
{
	const struct unwinder *unwinder = step->walk->unwinder;
	const struct dotnet_code *callee = frames->last_code;
	bool is_own = callee && unwinder->frames.count == frames->last_depth &&
		      code->function.method && callee->function.method == code->function.method;
	const char *name = code->name;

	if (is_own && !step->stack && dotnet_unwind_inherits_frame(callee->unwind_info))
		name = NULL;
	if (!(is_own && callee->function.is_funclet) &&
	    !add_frame(step, name ? FRAME_DOTNET : FRAME_NATIVE, name))
		return false;
	frames->last_code = code;
	frames->last_depth = unwinder->frames.count;
	return true;
}

static int unwind(struct dotnet_frames *frames, struct runtime_step *step,
		  const struct dotnet_code *code)
{
	const struct dotnet_function *function = &code->function;
	struct live_reader *reader = &frames->codes.vm.reader;
	uint64_t pc = pc_of(step), offset = pc - function->start;
	int rc = -ENOENT;

	if (!step->position.is_return && dotnet_unwind_may_be_epilogue(sampled_code(step))) {
		uint8_t bytes[DOTNET_MAX_EPILOGUE_BYTES];
		size_t len = MIN(sizeof(bytes), function->end - pc);

		reader->failed = false;
		live_reader_copy(reader, pc, bytes, len);
		if (reader->failed)
			return -ESRCH;
		rc = dotnet_unwind_epilogue(cursor_over(bytes, len), offset,
					    function->end - function->start, step->stack,
					    step->registers);
	}
	return rc == -ENOENT ? dotnet_unwind_by_codes(code->unwind_info, offset, step->stack,
						      step->registers)
			     : rc;
}

static enum runtime_outcome leave_function(struct dotnet_frames *frames, struct runtime_step *step,
					   const struct dotnet_code *code)
{
	const struct architecture *arch = step->walk->arch;
	uint64_t old_sp = step->registers->values[arch->sp];
	int rc = unwind(frames, step, code);

	if (rc == -ENODATA)
		return stop(step, stack_memory_miss_reason(step->stack));
	if (rc < 0 || step->registers->values[arch->sp] <= old_sp)
		return stop(step, TRUNCATION_RUNTIME);

	/* To halt a thread, the collector puts a function of its own in place of the caller. */
	struct position caller = walk_locate(step->walk, step->registers->values[arch->pc], true);
	if (caller.frame.code.kind == CODE_BINARY &&
	    !(walk_traits(step->walk, &caller) & (SITE_RETURNED_TO | SITE_UNREADABLE)))
		return stop(step, TRUNCATION_RUNTIME);
	return RUNTIME_STEPPED;
}

static bool is_return_address(struct dotnet_frames *frames, struct runtime_step *step,
			      uint64_t word)
{
	struct position position = walk_locate(step->walk, word, true);

	return walk_traits(step->walk, &position) & SITE_RETURNED_TO &&
	       (position.frame.code.kind == CODE_BINARY || follows_call(frames, step, word));
}

/* A stub has no unwind codes. Nearly all just jump on, and some first push a word or two. */
static enum runtime_outcome step_in_stub(struct dotnet_frames *frames, struct runtime_step *step)
{
	if (step->stack && step->position.is_return)
		return RUNTIME_DECLINED;
	if (!add_frame(step, FRAME_JIT, STUB_NAME))
		return stop(step, TRUNCATION_DEPTH_LIMIT);
	if (!step->stack)
		return RUNTIME_STEPPED;

	uint64_t *sp = &step->registers->values[step->walk->arch->sp], word;
	for (int i = 0; i <= MAX_STUB_PUSHES; i++, *sp += sizeof(word)) {
		if (stack_memory_read(step->stack, *sp, sizeof(word), &word) &&
		    is_return_address(frames, step, word) &&
		    dotnet_unwind_return(step->stack, step->registers) == 0) {
			step->walk->guessed = true;
			return RUNTIME_STEPPED;
		}
	}
	return stop(step, TRUNCATION_RUNTIME);
}

static uint64_t top_of_stack(struct runtime_step *step)
{
	uint64_t word = 0;

	stack_memory_read(step->stack, step->registers->values[step->walk->arch->sp], sizeof(word),
			  &word);
	return word;
}

/*
 * The collector's write barriers are copied to a page that no section holds. No other such code is
 * called directly by a method.
 */
static bool find_barriers(struct dotnet_frames *frames, struct runtime_step *step)
{
	struct live_reader *reader = &frames->codes.vm.reader;
	uint64_t page = pc_of(step) / PAGE_BYTES, back = top_of_stack(step);
	const struct dotnet_code *caller;

	if (frames->barrier_page || step->position.is_return)
		return false;
	reader->failed = false;

	uint64_t call = live_reader_uint(reader, back - DIRECT_CALL_BYTES, DIRECT_CALL_BYTES);
	if ((uint8_t)call != DIRECT_CALL ||
	    (back + (uint64_t)(int32_t)(call >> 8)) / PAGE_BYTES != page ||
	    dotnet_code_at(&frames->codes, step->walk->code, back - 1, &caller) != DOTNET_FOUND ||
	    caller->is_freeable)
		return false;
	frames->barrier_page = page;
	return true;
}

/* Whether the code from pc on leads straight to an indirect jump, and leaves the stack alone. */
static bool jumps_on(struct live_reader *reader, uint64_t pc)
{
	struct window window = { .reader = reader };
	struct x86_instruction instruction;

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS; i++, pc += instruction.length) {
		if (!x86_decode(read_window(&window, pc, SIZE_MAX), true, &instruction))
			return false;
		if (instruction.flow != X86_FLOW_NEXT && instruction.flow != X86_FLOW_BRANCH)
			return instruction.flow == X86_FLOW_JUMP_INDIRECT;

		bool pushes_or_pops = !instruction.map && instruction.opcode >> 4 == 5;
		if (pushes_or_pops || x86_written_registers(&instruction) & 1 << X86_SP)
			return false;
	}
	return false;
}

/*
 * Nor does a section hold the stubs that count calls or shuffle arguments. A guess by the frame
 * pointer would skip the method that has called them.
 */
static bool is_stray_stub(struct dotnet_frames *frames, struct runtime_step *step)
{
	const struct dotnet_code *caller;

	if (step->position.is_return || !jumps_on(&frames->codes.vm.reader, pc_of(step)))
		return false;

	enum dotnet_finding finding =
		dotnet_code_at(&frames->codes, step->walk->code, top_of_stack(step) - 1, &caller);
	return finding == DOTNET_FOUND || finding == DOTNET_MAY_BE_NEWER;
}

/* Managed code need not keep a frame pointer, so a guess from here could skip a caller. */
static enum runtime_outcome end_in_lost_code(struct runtime_step *step)
{
	return stop(step, add_frame(step, FRAME_NATIVE, NULL) ? TRUNCATION_RUNTIME
							      : TRUNCATION_DEPTH_LIMIT);
}

enum runtime_outcome dotnet_frames_step(struct dotnet_frames *frames, struct runtime_step *step)
{
	const struct user_frame *frame = &step->position.frame;
	const struct dotnet_code *code = NULL;

	/* An image within a program's own file, or one that has been deleted, counts as gone. */
	if (frame->code.kind != CODE_ANONYMOUS && frame->code.kind != CODE_FILE_GONE)
		return RUNTIME_DECLINED;
	if (frames->barrier_page && frame->address / PAGE_BYTES == frames->barrier_page)
		return step_in_stub(frames, step);

	enum dotnet_finding finding =
		dotnet_code_at(&frames->codes, step->walk->code, frame->address, &code);

	if (finding != DOTNET_FOUND && !step->stack)
		return RUNTIME_DECLINED;

	/* Code in no section is another JIT's, unless its section has been freed. */
	bool is_in_doubt =
		finding == DOTNET_MAY_BE_NEWER ||
		(finding == DOTNET_IN_NO_SECTION && dotnet_codes_may_be_freed(&frames->codes));
	if (finding == DOTNET_GONE || (is_in_doubt && !looks_the_same(frames, step)))
		return end_in_lost_code(step);
	if (finding == DOTNET_IN_NO_SECTION)
		return find_barriers(frames, step) || is_stray_stub(frames, step)
			       ? step_in_stub(frames, step)
			       : RUNTIME_DECLINED;
	if (!code->unwind_info.left)
		return step_in_stub(frames, step);

	step->walk->guessed |= finding != DOTNET_FOUND;
	if (finding == DOTNET_FOUND ? !add_method(frames, step, code)
				    : !add_frame(step, FRAME_NATIVE, NULL))
		return stop(step, TRUNCATION_DEPTH_LIMIT);
	return step->stack ? leave_function(frames, step, code) : RUNTIME_STEPPED;
}

bool dotnet_frames_confirm(struct dotnet_frames *frames)
{
	frames->last_code = NULL;
	return dotnet_codes_confirm(&frames->codes);
}
