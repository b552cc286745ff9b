/*
 * Built against one CPython's headers and with runtime/cpython/layout.c, it prints each offset of
 * ours beside the true one. From 3.13, ours come from the start of a _PyRuntime on stdin; or, with
 * an argument, from a made-up one in which all members differ, so that none can pass for another.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "runtime/cpython/layout.h"

#if defined(Py_GIL_DISABLED) && PY_MINOR_VERSION >= 14
#define COPIES_BYTECODE 1
#endif

static struct python_abi abi, unchecked;

#define SHOW(field, truth)                                              \
	do {                                                            \
		printf(#field " %u %zu\n", abi.field, (size_t)(truth)); \
		unchecked.field = 0;                                    \
	} while (0)

#if PY_MINOR_VERSION >= 13
static _Py_DebugOffsets offsets;
static bool is_made_up;

#define MEMBER(field, type, member, word) \
	SHOW(field, is_made_up ? offsets.word : offsetof(type, member))
#define ASCII_SIZE (is_made_up ? offsets.unicode_object.asciiobject_size : sizeof(PyASCIIObject))

static void make_up_offsets(void)
{
	for (uint64_t at = 0; at < sizeof(offsets); at += sizeof(at))
		memcpy((char *)&offsets + at, &at, sizeof(at));
	memcpy(offsets.cookie, "xdebugpy", sizeof(offsets.cookie));
	offsets.version = PY_VERSION_HEX;
#ifdef Py_GIL_DISABLED
	offsets.free_threaded = 1;
#else
	offsets.free_threaded = 0;
#endif
	offsets.runtime_state.size = offsets.interpreter_state.size = offsets.thread_state.size =
		offsets.interpreter_frame.size = offsets.code_object.size = offsets.pyobject.size =
			offsets.type_object.size = offsets.bytes_object.size =
				offsets.unicode_object.size = sizeof(offsets);
}

static bool get_ours(bool makes_up)
{
	_Static_assert(sizeof(offsets) <= PYTHON_DEBUG_OFFSETS_BYTES, "all are read");
	_Static_assert(offsetof(_PyRuntimeState, debug_offsets) == 0, "they come first");

	is_made_up = makes_up;
	if (is_made_up)
		make_up_offsets();
	else if (fread(&offsets, sizeof(offsets), 1, stdin) != 1)
		return false;
	return python_layout_from_debug_offsets(PY_MINOR_VERSION,
						cursor_over(&offsets, sizeof(offsets)), &abi);
}
#else
#define MEMBER(field, type, member, word) SHOW(field, offsetof(type, member))
#define ASCII_SIZE sizeof(PyASCIIObject)

static bool get_ours(bool makes_up)
{
#if PY_MINOR_VERSION >= 11
	size_t code_size = offsetof(PyCodeObject, co_code_adaptive);
#else
	size_t code_size = sizeof(PyCodeObject);
#endif
	return python_layout_from_table(PY_MINOR_VERSION, code_size, &abi);
}
#endif

static void show_threads(void)
{
	MEMBER(runtime_interpreters, _PyRuntimeState, interpreters.head,
	       runtime_state.interpreters_head);
	MEMBER(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if PY_MINOR_VERSION >= 11
	MEMBER(interpreter_threads, PyInterpreterState, threads.head,
	       interpreter_state.threads_head);
#else
	SHOW(interpreter_threads, offsetof(PyInterpreterState, tstate_head));
#endif
	MEMBER(thread_next, PyThreadState, next, thread_state.next);
	MEMBER(thread_interpreter, PyThreadState, interp, thread_state.interp);
	MEMBER(thread_id, PyThreadState, thread_id, thread_state.thread_id);
#if PY_MINOR_VERSION >= 13
	MEMBER(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#elif PY_MINOR_VERSION >= 11
	SHOW(thread_cframe, offsetof(PyThreadState, cframe));
	SHOW(cframe_frame, offsetof(_PyCFrame, current_frame));
	SHOW(cframe_previous, offsetof(_PyCFrame, previous));
#else
	SHOW(thread_frame, offsetof(PyThreadState, frame));
#endif
#if PY_MINOR_VERSION == 10
	SHOW(thread_cframe, offsetof(PyThreadState, cframe));
	SHOW(cframe_previous, offsetof(CFrame, previous));
#endif
}

static void show_frames(void)
{
#if PY_MINOR_VERSION >= 13
	MEMBER(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
	MEMBER(frame_code, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
	MEMBER(frame_instruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#elif PY_MINOR_VERSION >= 11
	SHOW(frame_previous, offsetof(_PyInterpreterFrame, previous));
	SHOW(frame_code, offsetof(_PyInterpreterFrame, f_code));
	SHOW(frame_instruction, offsetof(_PyInterpreterFrame, prev_instr));
#else
	SHOW(frame_previous, offsetof(PyFrameObject, f_back));
	SHOW(frame_code, offsetof(PyFrameObject, f_code));
	SHOW(frame_instruction, offsetof(PyFrameObject, f_lasti));
#endif
#if PY_MINOR_VERSION >= 12
	MEMBER(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#elif PY_MINOR_VERSION == 11
	SHOW(frame_is_entry, offsetof(_PyInterpreterFrame, is_entry));
#endif
#ifdef COPIES_BYTECODE
	MEMBER(frame_bytecode_copy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
#endif
}

static void show_code(void)
{
	MEMBER(code_filename, PyCodeObject, co_filename, code_object.filename);
	MEMBER(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if PY_MINOR_VERSION >= 11
	MEMBER(code_name, PyCodeObject, co_qualname, code_object.qualname);
	MEMBER(code_bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#else
	SHOW(code_name, offsetof(PyCodeObject, co_name));
#endif
#if PY_MINOR_VERSION >= 10
	MEMBER(code_line_table, PyCodeObject, co_linetable, code_object.linetable);
#else
	SHOW(code_line_table, offsetof(PyCodeObject, co_lnotab));
#endif
#ifdef COPIES_BYTECODE
	MEMBER(code_bytecode_copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
#endif
}

static void show_objects(void)
{
	static PyASCIIObject string;
	uint32_t state;

	string.state.kind = 1;
	memcpy(&state, &string.state, sizeof(state));

	MEMBER(object_type, PyObject, ob_type, pyobject.ob_type);
	MEMBER(type_flags, PyTypeObject, tp_flags, type_object.tp_flags);
	MEMBER(bytes_size, PyBytesObject, ob_base.ob_size, bytes_object.ob_size);
	MEMBER(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
	MEMBER(string_length, PyASCIIObject, length, unicode_object.length);
	MEMBER(string_state, PyASCIIObject, state, unicode_object.state);
	SHOW(string_kind_bit, __builtin_ctz(state));
	SHOW(string_ascii_data, ASCII_SIZE);
	SHOW(string_compact_data,
	     ASCII_SIZE + sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject));
}

int main(int argc, char **argv)
{
	if (!get_ours(argc > 1))
		return 1;
	unchecked = abi;
	SHOW(minor_version, PY_MINOR_VERSION);
	show_threads();
	show_frames();
	show_code();
	show_objects();

	size_t unchecked_bytes = 0;
	for (size_t i = 0; i < sizeof(unchecked); i++)
		unchecked_bytes += ((const char *)&unchecked)[i] != 0;
	printf("unchecked_bytes %zu 0\n", unchecked_bytes);
	return 0;
}
