/*
 * Tells bytes that are not to be had just now from bytes that are wrong. A parser reads straight
 * through, as with a cursor, and its scope then has the reason that it should return. What was
 * made of a failed read must not be cached. Scopes belong to a thread, and nest.
 */
#pragma once

struct read_scope {
	struct read_scope *outer;
	int rc; /* 0; -ENOMEM if the memory budget has refused a read; else -EIO */
};

/* Declares one, open until the end of the block. */
#define READ_SCOPE(name)                                                   \
	__attribute__((cleanup(read_scope_close))) struct read_scope name; \
	read_scope_open(&(name))

void read_scope_open(struct read_scope *scope);
void read_scope_close(struct read_scope *scope);

/* For the reader that has failed. */
void read_scope_fail(int rc);
