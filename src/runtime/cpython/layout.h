/*
 * Where a version of CPython keeps what the walk of its frames needs, in a 64-bit build. Up to
 * 3.12 that comes from tables. Later versions say it themselves, in the _Py_DebugOffsets with
 * which _PyRuntime begins; those are untrusted.
 */
#pragma once

#include "base/cursor.h"
#include "runtime/cpython/abi.h"

#define PYTHON_OLDEST_MINOR 9
#define PYTHON_NEWEST_MINOR 15
#define PYTHON_FIRST_MINOR_WITH_DEBUG_OFFSETS 13
#define PYTHON_DEBUG_OFFSETS_BYTES 1024 /* more than any version has */

/*
 * Both fill all but runtime_vaddr, and are false for a version or build that they do not know.
 * code_size is PyCode_Type's tp_basicsize, which gives away a build with other structures.
 */
bool python_layout_from_table(unsigned int minor, uint64_t code_size, struct python_abi *abi);
bool python_layout_from_debug_offsets(unsigned int minor, struct cursor runtime,
				      struct python_abi *abi);
