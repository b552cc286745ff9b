#include "runtime/luajit/native_frames.h"

#include "runtime/script/compiled.h"

#define MAX_TRACE_FRAME_BYTES (2 * KIB)
#define ARM64_ENTRY_RECORD 192
#define X86_SEQUENCE_BYTES 10

static const char frame_name[] = "LuaJIT VM";

/* The innermost of the runs' entries from sp on, or 0. */
static uint64_t entry_from(const struct script_stack *script, uint64_t sp)
{
	for (size_t i = 0; i < script->frame_count; i++) {
		if (script->frames[i].is_entry && script->frames[i].stack_address >= sp)
			return script->frames[i].stack_address;
	}
	return 0;
}

/* Other generated code, such as PCRE's, may have been called from the trace. */
static bool is_in_trace(const struct runtime_step *step, uint64_t sp)
{
	const struct script_stack *script = &step->walk->sample->script;
	uint64_t anchor;

	return script->frame_count &&
	       registers_get(step->registers, LUAJIT_ANCHOR_REGISTER, &anchor) &&
	       script->frames[0].detail == luajit_trace_detail(anchor) &&
	       entry_from(script, 0) - sp <= MAX_TRACE_FRAME_BYTES;
}

/* By the interpreter's rule, for a whole frame at that address. */
static bool leave_entry(struct runtime_step *step, struct code_site site, uint64_t entry,
			struct registers *caller)
{
	struct walk *walk = step->walk;
	const struct site_rule *rule = rule_cache_rule(&walk->unwinder->rules, walk->arch, site);

	*caller = *step->registers;
	registers_set(caller, walk->arch->sp, entry);
	return entry && rule->kind == RULE_COMPACT &&
	       frame_rule_apply_compact(walk->arch, &rule->compact, step->stack, caller) == 0 &&
	       caller->values[walk->arch->sp] > entry;
}

/* x86-64: how far above sp the return address is while the frame is not whole; or -1. */
static int partial_frame_bytes(const struct runtime_step *step, uint64_t sp)
{
	/* push rbp, rbx, r15, r14; sub rsp, 40. An FFI callback has pushed rbp elsewhere. */
	static const char prologue[] = "\x55\x53\x41\x57\x41\x56\x48\x83\xec\x28";
	static const char epilogue[] = "\x48\x83\xc4\x28\x41\x5e\x41\x5f\x5b\x5d";
	static const struct {
		const char *code;
		uint8_t offset, frame_bytes;
	} places[] = {
		{ prologue, 1, 8 },  { prologue, 2, 16 }, { prologue, 4, 24 }, { prologue, 6, 32 },
		{ epilogue, 4, 32 }, { epilogue, 6, 24 }, { epilogue, 8, 16 }, { epilogue, 9, 8 },
	};
	const struct code_location *at = &step->position.frame.code;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		struct cursor code = binary_code_from(
			at->binary, at->elf_vaddr - places[i].offset + 1, X86_SEQUENCE_BYTES - 1);

		if (code.left == X86_SEQUENCE_BYTES - 1 &&
		    memcmp(code.pos, places[i].code + 1, code.left) == 0)
			return places[i].frame_bytes;
	}
	/* A whole frame is aligned. So this is a helper, or a first or last instruction. */
	return sp % 16 ? 0 : -1;
}

static bool leave_partial_frame(struct runtime_step *step, uint64_t sp, uint64_t bytes,
				struct registers *caller)
{
	const struct architecture *arch = step->walk->arch;
	uint64_t pc, fp;

	*caller = *step->registers;
	if (!stack_memory_read(step->stack, sp + bytes, 8, &pc))
		return false;
	if (bytes && stack_memory_read(step->stack, sp + bytes - 8, 8, &fp))
		registers_set(caller, arch->fp, fp);
	registers_set(caller, arch->sp, sp + bytes + 8);
	registers_set(caller, arch->pc, pc);
	return true;
}

static bool follows_call(struct walk *walk, const struct registers *caller)
{
	struct position position = walk_locate(walk, caller->values[walk->arch->pc], true);

	return position.frame.code.kind == CODE_BINARY &&
	       walk_traits(walk, &position) & SITE_RETURNED_TO;
}

/* For a frame of the interpreter whose sp is not that of a run's entry. */
static bool leave_unusual_frame(struct runtime_step *step, struct code_site site, uint64_t sp,
				uint64_t entry, struct registers *caller)
{
	struct walk *walk = step->walk;
	bool is_innermost = !step->position.is_return;

	if (HAS_LINK_REGISTER) {
		/* The rule goes by fp, which a prologue sets late. */
		uint64_t recorded = step->registers->values[walk->arch->fp] - ARM64_ENTRY_RECORD;

		return (!is_innermost || recorded == sp || recorded == entry) &&
		       leave_entry(step, site, sp, caller);
	}
	if (is_innermost && (entry - sp == 8 || is_in_trace(step, sp)))
		return leave_entry(step, site, entry, caller);

	int bytes = is_innermost ? partial_frame_bytes(step, sp) : -1;
	if (bytes >= 0)
		return leave_partial_frame(step, sp, (uint64_t)bytes, caller) &&
		       follows_call(walk, caller);
	/* An entry without Lua frames; or else the registers of a trace, saved on the way out. */
	return (leave_entry(step, site, sp, caller) && follows_call(walk, caller)) ||
	       (entry - sp <= MAX_TRACE_FRAME_BYTES && leave_entry(step, site, entry, caller));
}

enum runtime_outcome luajit_step_native(struct runtime_step *step, struct binary *binary,
					const struct luajit_layout *layout)
{
	const struct code_location *code = &step->position.frame.code;
	bool is_interpreter =
		code->kind == CODE_BINARY && code->binary == binary &&
		code->elf_vaddr - layout->interpreter_vaddr < layout->interpreter_bytes;

	if (!step->stack || (!is_interpreter && code->kind != CODE_ANONYMOUS))
		return RUNTIME_DECLINED;

	struct walk *walk = step->walk;
	const struct architecture *arch = walk->arch;
	uint64_t sp = step->registers->values[arch->sp];

	if (!is_interpreter && !is_in_trace(step, sp))
		return RUNTIME_DECLINED;

	const struct code_site site = { binary, layout->interpreter_vaddr, false };
	uint64_t entry = entry_from(&walk->sample->script, sp);
	struct registers caller = *step->registers;
	bool was_guessed = walk->guessed;

	step->stack->missed_address = 0;

	bool has_caller = is_interpreter && entry != sp
				  ? leave_unusual_frame(step, site, sp, entry, &caller)
				  : leave_entry(step, site, entry, &caller);

	if (compiled_code_leave(step, frame_name, caller.values[arch->sp],
				caller.values[arch->pc]) == RUNTIME_STOPPED)
		return RUNTIME_STOPPED;
	walk->guessed = was_guessed || entry != sp;
	*step->registers = caller;
	if (has_caller)
		return RUNTIME_STEPPED;
	step->truncation = step->stack->missed_address ? stack_memory_miss_reason(step->stack)
						       : TRUNCATION_RUNTIME;
	return RUNTIME_STOPPED;
}

enum loop_role luajit_native_role(void *shared, const struct sample *sample,
				  const struct user_stack_trace *native, size_t index)
{
	return native->frames[index].name == frame_name ? LOOP_ROLE_LOOP : LOOP_ROLE_NONE;
}
