/* The offsets in PHP's structures. BPF compiles this too. */
#pragma once

#include <linux/types.h>

/* In the call_info of a zend_execute_data: the type of This, and flags above that. */
#define PHP_CALL_TOP (1 << 17)
#define PHP_IS_OBJECT 8

/* In zend_function, which starts with its type. */
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4

#define PHP_CLASS_NAME 8
#define PHP_STRING_TYPE 4 /* in the low four bits there */
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define PHP_IS_STRING 6
#define PHP_OPLINE_BYTES 32
#define PHP_OPLINE_LINE 24

/* Those that differ between versions. */
struct php_layout {
	__u64 globals_vaddr; /* of executor_globals */
	__u16 version; /* 802 for 8.2 */
	__u16 globals_frame; /* current_execute_data */
	__u16 function_opline_count, function_oplines; /* last and opcodes */
	__u16 function_file; /* line_start follows it */
	__u16 generator_frame, generator_parent; /* execute_data and node.parent */
};
