/*
 * What the unwinder needs to know of an instruction set. The functions read a binary's untrusted
 * code, and serve where it has no CFI.
 */
#pragma once

#include "unwind/code_reader.h"
#include "unwind/registers.h"
#include "unwind/stack_memory.h"

/* Where a frame stands: at an instruction that was interrupted, or at a return address. */
struct code_site {
	struct binary *binary;
	uint64_t elf_vaddr;
	bool is_return;
};

/* Within the instruction that ran. A call may be the last one of its function. */
static inline uint64_t code_site_instruction(struct code_site site)
{
	return site.elf_vaddr - site.is_return;
}

enum clone_side {
	CLONE_SIDE_NONE,
	CLONE_SIDE_EITHER, /* just after the system call, which returns 0 in the child */
	CLONE_SIDE_CHILD,
};

enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_INDIRECT,
};

struct go_rule;
struct trace_move;
struct trace_path;
struct traced_rule;

struct architecture {
	enum abi abi;
	uint8_t word_size;
	uint8_t address_bits; /* the most that code in user space has */
	uint8_t sp, fp, pc, syscall_result; /* DWARF numbers; pc is the highest in a sample */
	uint8_t link_register; /* where a call leaves the return address; 0 if it pushes it */
	uint32_t preserved; /* a bit for each register that a function restores, but for sp */

	/* These two go with a link register. The bits of a return address that are no signature. */
	uint64_t (*code_address_mask)(void);

	/* Whether the function at start_vaddr points fp at a record of its own before the site. */
	bool (*sets_frame_pointer)(uint64_t start_vaddr, struct code_site site);

	/* Mends rules that are known to be wrong. May be NULL. */
	void (*correct_rules)(struct code_site site, struct cfi_row *row);

	/* The call that ends at that address. */
	enum call_kind (*call_before)(const struct architecture *arch,
				      const struct code_reader *code, uint64_t address);

	/* Whether that call is to start_vaddr, or to a few instructions that jump there. */
	bool (*calls_into)(const struct architecture *arch, struct code_site site,
			   uint64_t start_vaddr);

	/* Whether the code from start_vaddr up to the site calls a function of that name. */
	bool (*calls_function)(const struct architecture *arch, uint64_t start_vaddr,
			       struct code_site site, const char *name);

	/* Whether the code from start_vaddr runs to the site without a branch. */
	bool (*runs_straight_to)(const struct architecture *arch, uint64_t start_vaddr,
				 struct code_site site);

	enum clone_side (*clone_side)(const struct architecture *arch, struct code_site site);

	/* Whether it is where Boost's fibers, and those made like them, would return to. */
	bool (*is_fiber_exit)(struct code_site site);

	/* The rules at the code that signal handlers return to. False for any other code. */
	bool (*sigreturn_rules)(const struct architecture *arch, struct code_site site,
				struct cfi_row *row);

	/* Takes a trace over one instruction. */
	struct trace_move (*advance)(const struct architecture *arch,
				     const struct code_reader *code, struct trace_path *path);

	/* Works a rule out by traces. start_vaddr is that of the site's function, or 0. */
	bool (*infer_rule)(const struct architecture *arch, struct code_reader *code,
			   uint64_t start_vaddr, struct code_site site, struct traced_rule *rule);

	/* Turns registers into the caller's, given what Go's table says. */
	bool (*leave_go_frame)(const struct architecture *arch, struct go_rule rule, bool is_return,
			       struct stack_memory *stack, struct registers *registers);

	/* What sp was in a Go function before it moved it, by its frame pointer; 0 without one. */
	uint64_t (*go_sp_by_frame_pointer)(const struct architecture *arch, int32_t sp_delta,
					   const struct registers *registers);
};

static inline enum call_kind code_site_call(const struct architecture *arch, struct code_site site)
{
	const struct code_reader code = code_reader_of(site.binary);

	return arch->call_before(arch, &code, site.elf_vaddr);
}

extern const struct architecture architecture_x86_64, architecture_i386, architecture_arm64;

static inline const struct architecture *architecture_of(enum abi abi)
{
	if (abi == ABI_ARM64)
		return &architecture_arm64;
	return abi == ABI_I386 ? &architecture_i386 : &architecture_x86_64;
}
