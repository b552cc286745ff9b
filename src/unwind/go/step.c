#include "unwind/go/step.h"

#define MAX_RECORD_DISTANCE 1024 /* from sp, in the functions that start a stack */

/* The start of runtime.g, as bpf/go_stack.h adds it to the sample of a thread that is on g0. */
struct goroutine {
	uint64_t stack_low, stack_high;
	uint64_t unused[5];
	uint64_t saved_sp, saved_pc;
	/* Only with a link register, which is saved in one of two places, by version. */
	uint64_t more_unused[2];
	uint64_t saved_lr[2];
};

struct step {
	struct go_stepper *stepper;
	const struct architecture *arch;
	struct go_rule rule;
	struct registers *registers;
	struct position *position;
};

static uint64_t saved_link_register(struct walk *walk, const struct goroutine *g)
{
	for (size_t i = 0; i < ARRAY_SIZE(g->saved_lr); i++)
		if (g->saved_lr[i] &&
		    walk_locate(walk, g->saved_lr[i], true).frame.code.kind == CODE_BINARY)
			return g->saved_lr[i];
	return 0;
}

static void find_goroutine(struct go_stepper *stepper)
{
	const struct sample *sample = stepper->walk->sample;

	for (size_t i = 0; i < sample->piece_count && !stepper->searched_sample; i++) {
		size_t size = sample->pieces[i].size;
		struct goroutine g = { 0 };

		if (size != sizeof(g) && size != offsetof(struct goroutine, more_unused))
			continue;
		memcpy(&g, sample->pieces[i].bytes, size);
		if (g.stack_low <= g.saved_sp && g.saved_sp < g.stack_high) {
			stepper->goroutine_sp = g.saved_sp;
			stepper->goroutine_pc = g.saved_pc;
			stepper->goroutine_lr = saved_link_register(stepper->walk, &g);
			break;
		}
	}
	stepper->searched_sample = true;
}

/* Whether the call before caller is to the function at callee. */
static bool is_called_from(const struct architecture *arch, const struct position *callee,
			   const struct position *caller)
{
	struct binary *binary = callee->frame.code.binary;

	return caller->frame.code.kind == CODE_BINARY && caller->frame.code.binary == binary &&
	       arch->calls_into(
		       arch, position_site(caller),
		       binary_function_at(binary, callee->frame.code.elf_vaddr).start_vaddr);
}

/* Where sp may have been moved, a caller counts only if it is seen to call this very function. */
static bool accept(struct step *step, const struct registers *caller, bool needs_proof)
{
	struct position position = walk_locate(step->stepper->walk, caller->values[step->arch->pc],
					       step->rule.role != GO_INJECTED);

	if (position.frame.code.kind == CODE_UNMAPPED ||
	    (needs_proof && !is_called_from(step->arch, step->position, &position)))
		return false;
	*step->registers = *caller;
	*step->position = position;
	return true;
}

/* Steps as if the function had never moved sp from there, but for its own frame. */
static bool try_from_sp(struct step *step, uint64_t sp, bool needs_proof)
{
	struct registers caller = *step->registers;

	registers_set(&caller, step->arch->sp, sp);
	return step->arch->leave_go_frame(step->arch, step->rule, step->position->is_return,
					  step->stepper->stack, &caller) &&
	       accept(step, &caller, needs_proof);
}

static bool try_saved_goroutine(struct step *step)
{
	struct go_stepper *stepper = step->stepper;
	struct registers caller = { 0 };

	find_goroutine(stepper);
	if (!stepper->goroutine_sp)
		return false;

	/* morestack saves its caller's registers, and the others their own. */
	registers_set(&caller, step->arch->sp, stepper->goroutine_sp);
	registers_set(&caller, step->arch->pc, stepper->goroutine_pc);
	if (step->arch->link_register && stepper->goroutine_lr)
		registers_set(&caller, step->arch->link_register, stepper->goroutine_lr);
	if (step->rule.role == GO_GROWS_STACK ? !accept(step, &caller, true)
					      : !try_from_sp(step, stepper->goroutine_sp, true))
		return false;
	stepper->goroutine_sp = 0;
	return true;
}

/* A new thread inherits the link register, which then seems to prove its parent's caller. */
static bool has_left_its_stack(const struct step *step)
{
	uint64_t sp = step->registers->values[step->arch->sp];
	uint64_t fp = step->registers->values[step->arch->fp];

	return step->arch->link_register && MAX(sp, fp) - MIN(sp, fp) > MAX_RECORD_DISTANCE;
}

static enum go_outcome step_after_sp_write(struct step *step)
{
	const struct architecture *arch = step->arch;
	enum go_role role = step->rule.role;
	bool is_return = step->position->is_return;
	uint64_t sp = step->registers->values[arch->sp];
	uint64_t own_sp = arch->go_sp_by_frame_pointer(arch, step->rule.sp_delta, step->registers);

	if (role == GO_STARTS_STACK)
		return !is_return && !has_left_its_stack(step) && try_from_sp(step, sp, true)
			       ? GO_STEPPED
			       : GO_REACHED_OUTERMOST;
	if (own_sp == sp)
		return try_from_sp(step, sp, false) ? GO_STEPPED : GO_FAILED;

	/* Its frame on the goroutine's stack lies just below where that called out to C. */
	if (role == GO_CALLS_BACK && is_return) {
		struct registers below = *step->registers;

		if (arch->leave_go_frame(arch, step->rule, true, step->stepper->stack, &below))
			step->stepper->goroutine_sp = below.values[arch->sp];
		step->stepper->searched_sample = true;
	}

	/* The saved sp comes first: unlike a frame pointer on g0, it follows a stack that moves. */
	if ((role == GO_LEAVES_GOROUTINE || role == GO_GROWS_STACK) && try_saved_goroutine(step))
		return GO_STEPPED;
	if (role == GO_GROWS_STACK && is_return)
		return GO_REACHED_OUTERMOST;
	if ((own_sp && try_from_sp(step, own_sp, true)) ||
	    ((!is_return || !own_sp) && try_from_sp(step, sp, true)))
		return GO_STEPPED;
	return GO_FAILED;
}

enum go_outcome go_step(struct go_stepper *stepper, struct go_rule rule,
			struct registers *registers, struct position *position)
{
	struct step step = { stepper, stepper->walk->arch, rule, registers, position };

	if (rule.role >= GO_WRITES_SP)
		return step_after_sp_write(&step);
	return try_from_sp(&step, registers->values[step.arch->sp], false) ? GO_STEPPED : GO_FAILED;
}
