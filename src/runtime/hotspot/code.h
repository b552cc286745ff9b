/* A JVM's generated code. See vm.h for how long the answers last. */
#pragma once

#include "runtime/hotspot/method.h"

#define HOTSPOT_MAX_SCOPES 64

enum hotspot_code_kind {
	HOTSPOT_INTERPRETER,
	HOTSPOT_COMPILED, /* by C1, C2 or JVMCI */
	HOTSPOT_NATIVE_WRAPPER, /* of a JNI method, or a method handle's intrinsic */
	HOTSPOT_VTABLE_STUBS, /* these never have a frame */
	HOTSPOT_ADAPTER, /* between interpreted and compiled code, or of method handles */
	HOTSPOT_STUB, /* any other: it has a frame of a known size if frame_bytes > 0 */
};

/* One blob of the code cache. Addresses are 0 where there is no such thing. */
struct hotspot_code {
	enum hotspot_code_kind kind;
	const char *name; /* the blob's own: "nmethod", "vtable chunks", "StubRoutines (2)" */
	uint64_t serial; /* from 1: no other code of this VM has had it */
	uint64_t start, end; /* of its instructions */
	uint32_t frame_bytes; /* with the return address */
	uint64_t frame_complete; /* where the prologue has ended */

	/* Of compiled methods and native wrappers only: */
	const struct hotspot_method *method; /* NULL if it cannot be read */
	uint64_t verified_entry, osr_entry;
	uint64_t stubs; /* where the method's body ends and its out-of-line stubs begin */
	uint64_t deopt_handler, deopt_mh_handler; /* a deoptimized frame's return address */
	int32_t orig_pc_offset; /* from such a frame's sp to its true pc */
};

/* NULL if pc is in no blob's instructions. Costs nothing for a pc outside the code cache. */
const struct hotspot_code *hotspot_code_at(struct hotspot_vm *vm, uint64_t pc);

/* Has the known code at these addresses checked by the next hotspot_vm_check_foreseen(). */
void hotspot_code_foresee(struct hotspot_vm *vm, const uint64_t *pcs, size_t count,
			  uint64_t sample_ns);

/* The instructions at all such places are then read at once, by the second. */
void hotspot_code_foresee_leaf(struct hotspot_vm *vm, uint64_t pc);
void hotspot_code_read_foreseen(struct hotspot_vm *vm);

/* A stub's own name within a blob of many ("jbyte_arraycopy"), else the blob's. */
const char *hotspot_code_name_at(struct hotspot_vm *vm, const struct hotspot_code *code,
				 uint64_t pc);

/* Whether pc is where the interpreter goes on when a Java method returns, and not the VM. */
bool hotspot_interpreter_awaits_method(struct hotspot_vm *vm, uint64_t pc);

/* Copies instructions, through a cache. False unless all lie in the blob and can be read. */
bool hotspot_code_read(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t address,
		       void *out, size_t len);

struct hotspot_scope {
	const struct hotspot_method *method; /* NULL if it cannot be read */
	int bci; /* negative at the method's entry */
};

/*
 * The methods at pc, innermost first and last the one that was compiled. Returns their number.
 * With is_return_address that is 0 unless the JVM has recorded a call at just that pc (a native
 * wrapper always matches). Without, the next record counts, or else the compiled method alone.
 */
size_t hotspot_code_scopes(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t pc,
			   bool is_return_address, struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES]);

/*
 * The same where the next record says little, as at a call to a stub: only the methods that the
 * records before and after pc have in common, since any other may never have been there.
 */
size_t hotspot_code_scopes_around(struct hotspot_vm *vm, const struct hotspot_code *code,
				  uint64_t pc, bool is_return_address,
				  struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES]);

/* The address of the first debug record beyond pc, or 0. */
uint64_t hotspot_code_record_after(struct hotspot_vm *vm, const struct hotspot_code *code,
				   uint64_t pc);

/*
 * Visits every blob, in order of address within each heap, until visit returns false. It calls
 * begin and confirm itself, and code is good during the visit only. Returns 0 or -errno.
 */
int hotspot_code_for_each(struct hotspot_vm *vm,
			  bool (*visit)(void *context, const struct hotspot_code *code),
			  void *context);
