/* The headers in the user's file, which are secret: no error quotes them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"

struct push_headers {
	char **items; /* "Name: value"; as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

int push_headers_read(const char *path, struct push_headers *headers, struct error *err);
void auto_push_headers_done(struct push_headers *headers);

/* Whether text holds a piece of a value, as an error page that echoes the request would. */
bool push_headers_show_in(const struct push_headers *headers, const char *text);
