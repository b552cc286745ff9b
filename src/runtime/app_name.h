/*
 * What a process is for, from its command line. That may hold secrets, so a word is taken only
 * where the interpreter's own rules make it the program: never an option's value, code or an
 * argument.
 */
#pragma once

#include <stddef.h>

#define APP_NAME_SIZE 128

/*
 * The script, module, jar or main class that an interpreter runs, and else `executable`: a file's
 * name without its folder, or that of the link by which it was started. words is len bytes as in
 * /proc/PID/cmdline, and then a NUL.
 */
void app_name_of(const char *executable, const char *comm, const char *words, size_t len,
		 char name[APP_NAME_SIZE]);
