/*
 * The variables of libjvm.so that its tables for debuggers leave out, by its symbol table. The
 * JDK's build keeps that table even when it strips the library. BPF compiles this too.
 */
#pragma once

#include "bpf/script/records.h"

/* X(our name, its symbol) */
#define FOR_EACH_HOTSPOT_VARIABLE(X)                                            \
	X(MARKING_EPOCH, "_ZN9CodeCache9_gc_epochE")                            \
	X(SWEEPS, "_ZN14NMethodSweeper11_traversalsE")                          \
	X(STUB_LIST, "_ZN12StubCodeDesc5_listE")                                \
	X(CURRENT_THREAD, "_ZN6Thread12_thr_currentE") /* in the TLS block */   \
	X(RETURN_BARRIER, "_ZN12StubRoutines19_cont_returnBarrierE")            \
	X(ENTRY_RETURN, "_ZN17ContinuationEntry10_return_pcE")                  \
	X(HAS_NARROW_OOPS, "UseCompressedOops")                                 \
	X(NARROW_BASE, "_ZN14CompressedOops5_baseE")                            \
	X(NARROW_SHIFT, "_ZN14CompressedOops6_shiftE")                          \
	X(NARROW_BASE_AND_SHIFT, "_ZN14CompressedOops11_narrow_oopE")           \
	X(STALE_COLORS, "ZPointerLoadBadMask")                                  \
	X(STALE_VIEWS, "XAddressBadMask") /* of ZGC without generations */      \
	/* These hold the offsets of Java fields, which depend on the flags. */ \
	X(TAIL_FIELD, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE")       \
	X(OWNER_FIELD, "_ZN26jdk_internal_vm_StackChunk12_cont_offsetE")        \
	X(PARENT_FIELD, "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE")     \
	X(SP_FIELD, "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE")             \
	X(BOTTOM_FIELD, "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE")     \
	X(SIZE_FIELD, "_ZN26jdk_internal_vm_StackChunk12_size_offsetE")         \
	X(ARGUMENTS_FIELD, "_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE") \
	X(STACK_FIELD, "_ZN23InstanceStackChunkKlass16_offset_of_stackE")

enum hotspot_variable {
#define X(name, symbol) HOTSPOT_##name,
	FOR_EACH_HOTSPOT_VARIABLE(X)
#undef X
	HOTSPOT_VARIABLE_COUNT
};

struct hotspot_variables {
	struct script_tls tls;
	__u32 vaddrs[HOTSPOT_VARIABLE_COUNT]; /* 0 if the file lacks it */
	__u32 has_virtual_threads; /* and all that is needed to read them */
};

/*
 * What the sampler notes of a thread that runs a virtual thread, as the script frames of its
 * sample: the entry frame, the barrier, and then each chunk of frozen frames, innermost first. The
 * outcome is whole if there are no more than those.
 */
enum hotspot_note {
	HOTSPOT_NOTE_ENTRY, /* the key is the entry frame's pc, and the stack address its sp */
	HOTSPOT_NOTE_BARRIER, /* the key is the return address that stands for the frozen frames */
	HOTSPOT_NOTE_CHUNK, /* the key is its first frame's sp, and the position its length in bytes
			     */
};
