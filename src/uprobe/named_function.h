/* The subject of -e uprobe:FILE:FUNCTION. */
#pragma once

#include "uprobe/subject.h"

/* It owns the strings, but for the function. */
struct named_function {
	char *file; /* as in uprobe/file_search.h */
	const char *function; /* as in uprobe/function.h */
	char *first_folder; /* to seek a bare name in, or NULL */
	char *name;
};

/* The subject borrows `named`. command may be NULL. */
struct uprobe_subject named_function_init(struct named_function *named, const char *file,
					  size_t file_len, const char *function,
					  const char *command);
void named_function_done(struct named_function *named);
