/* Where one build of HotSpot keeps what we read, by its gHotSpotVM* tables. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "runtime/live/reader.h"

/*
 * X(our name, whether every JVM that we know has it, its names between spaces). A name is a
 * field's, which gives its offset or for a static one its address; or a type's, which gives its
 * size.
 */
#define FOR_EACH_HOTSPOT_ITEM(X)                                                              \
	X(VM_MAJOR, true, "Abstract_VM_Version::_vm_major_version")                           \
	X(VM_RELEASE, true, "Abstract_VM_Version::_s_vm_release")                             \
	X(VM_INFO, false, "Abstract_VM_Version::_s_internal_vm_info_string")                  \
	X(CALL_STUB_RETURN, true, "StubRoutines::_call_stub_return_address")                  \
	X(INTERPRETER_QUEUE, true, "AbstractInterpreter::_code")                              \
	X(QUEUE_BUFFER, true, "StubQueue::_stub_buffer")                                      \
	X(QUEUE_LIMIT, true, "StubQueue::_buffer_limit")                                      \
	X(QUEUE_END, true, "StubQueue::_queue_end")                                           \
	X(CODELET_BYTES, false, "InterpreterCodelet::_size")                                  \
	X(CODELET_DESCRIPTION, false, "InterpreterCodelet::_description")                     \
	X(PERF_PROLOGUE, false, "PerfMemory::_prologue")                                      \
	X(JAVA_HEAP, false, "Universe::_collectedHeap")                                       \
	X(COLLECTIONS, false, "CollectedHeap::_total_collections")                            \
	X(ONLY_HEAP, false, "CodeCache::_heap")                                               \
	X(HEAPS, false, "CodeCache::_heaps")                                                  \
	X(ARRAY_LEN, false, "GrowableArrayBase::_len GenericGrowableArray::_len")             \
	X(ARRAY_DATA, false, "GrowableArray<int>::_data")                                     \
	X(HEAP_MEMORY, true, "CodeHeap::_memory")                                             \
	X(HEAP_SEGMENT_MAP, true, "CodeHeap::_segmap")                                        \
	X(HEAP_SEGMENT_SHIFT, true, "CodeHeap::_log2_segment_size")                           \
	X(SPACE_LOW, true, "VirtualSpace::_low_boundary")                                     \
	X(SPACE_HIGH, true, "VirtualSpace::_high_boundary")                                   \
	X(SPACE_COMMITTED, true, "VirtualSpace::_high")                                       \
	X(BLOCK_SIZEOF, true, "HeapBlock")                                                    \
	X(BLOCK_USED, true, "HeapBlock::Header::_used")                                       \
	X(BLOB_NAME, true, "CodeBlob::_name")                                                 \
	X(BLOB_BYTES, true, "CodeBlob::_size")                                                \
	X(BLOB_FRAME_WORDS, true, "CodeBlob::_frame_size")                                    \
	X(BLOB_FRAME_COMPLETE, true, "CodeBlob::_frame_complete_offset")                      \
	X(BLOB_CODE, true, "CodeBlob::_code_begin CodeBlob::_code_offset")                    \
	X(BLOB_DATA, true, "CodeBlob::_data_offset")                                          \
	X(BLOB_MUTABLE, false, "CodeBlob::_mutable_data")                                     \
	X(BLOB_MUTABLE_BYTES, false, "CodeBlob::_mutable_data_size")                          \
	X(BLOB_RELOCATION_BYTES, false, "CodeBlob::_relocation_size")                         \
	X(NM_METHOD, true, "nmethod::_method CompiledMethod::_method")                        \
	X(NM_COMPILE_ID, true, "nmethod::_compile_id")                                        \
	X(NM_VERIFIED_ENTRY, true,                                                            \
	  "nmethod::_verified_entry_point nmethod::_verified_entry_offset")                   \
	X(NM_OSR_ENTRY, true, "nmethod::_osr_entry_point")                                    \
	X(NM_ENTRY_BCI, true, "nmethod::_entry_bci")                                          \
	X(NM_STUBS, true, "nmethod::_stub_offset")                                            \
	X(NM_DEOPT, true,                                                                     \
	  "nmethod::_deoptimize_offset CompiledMethod::_deopt_handler_begin "                 \
	  "nmethod::_deopt_handler_offset nmethod::_deopt_handler_entry_offset")              \
	X(NM_DEOPT_MH, false,                                                                 \
	  "nmethod::_deoptimize_mh_offset CompiledMethod::_deopt_mh_handler_begin "           \
	  "nmethod::_deopt_mh_handler_offset")                                                \
	X(NM_ORIG_PC, true, "nmethod::_orig_pc_offset")                                       \
	X(NM_METADATA, false, "nmethod::_metadata_offset")                                    \
	X(NM_SCOPES, true, "nmethod::_scopes_data_offset CompiledMethod::_scopes_data_begin") \
	X(NM_PCS, true, "nmethod::_scopes_pcs_offset")                                        \
	X(NM_DEPENDENCIES, false, "nmethod::_dependencies_offset")                            \
	X(NM_IMMUTABLE, false, "nmethod::_immutable_data")                                    \
	X(NM_IMMUTABLE_BYTES, false, "nmethod::_immutable_data_size")                         \
	X(PC_SIZEOF, true, "PcDesc")                                                          \
	X(PC_OFFSET, true, "PcDesc::_pc_offset")                                              \
	X(PC_SCOPE, true, "PcDesc::_scope_decode_offset")                                     \
	X(METHOD_CONST, true, "Method::_constMethod")                                         \
	X(CONST_SIZEOF, true, "ConstMethod")                                                  \
	X(CONST_POOL, true, "ConstMethod::_constants")                                        \
	X(CONST_WORDS, true, "ConstMethod::_constMethod_size")                                \
	X(CONST_FLAGS, true, "ConstMethod::_flags ConstMethod::_flags._flags")                \
	X(CONST_CODE_BYTES, true, "ConstMethod::_code_size")                                  \
	X(CONST_NAME, true, "ConstMethod::_name_index")                                       \
	X(POOL_SIZEOF, true, "ConstantPool")                                                  \
	X(POOL_HOLDER, true, "ConstantPool::_pool_holder")                                    \
	X(POOL_LENGTH, true, "ConstantPool::_length")                                         \
	X(POOL_SOURCE_FILE, false, "ConstantPool::_source_file_name_index")                   \
	X(KLASS_SOURCE_FILE, false, "InstanceKlass::_source_file_name_index")                 \
	X(KLASS_NAME, true, "Klass::_name")                                                   \
	X(SYMBOL_LENGTH, true, "Symbol::_length")                                             \
	X(SYMBOL_BODY, true, "Symbol::_body Symbol::_body[0]")

enum hotspot_item {
#define X(name, required, names) HS_##name,
	FOR_EACH_HOTSPOT_ITEM(X)
#undef X
	HS_ITEM_COUNT
};

struct hotspot_layout {
	uint64_t value[HS_ITEM_COUNT];
	uint8_t width[HS_ITEM_COUNT]; /* of a field, in bytes; 0 if the JVM lacks the item */
	uint64_t lowest_variable, highest_variable; /* of all the static fields in the tables */
};

/* Returns -ENOTSUP if there are no tables, or -EAGAIN if they cannot be read yet. */
int hotspot_layout_read(struct hotspot_layout *layout, struct live_reader *reader,
			struct hotspot_exports exports);

bool hotspot_layout_is_complete(const struct hotspot_layout *layout);
