/*
 * A file that is written whole or not at all, and belongs to the user who ran sudo.
 *
 * It has no name until it is complete, so neither a failure nor a kill leaves anything behind,
 * and an earlier file at the path stays intact. Devices and pipes are written in place. Since
 * root writes it, a symbolic link is followed only if it is root's or the user's own.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/error.h"

struct output_file;

/* Checks that path can be written, and changes nothing there. "-" is stdout. Never blocks. */
int output_file_open(const char *path, struct output_file **out, struct error *err);

/* The same, but only the owner and the group may read the new file. */
int output_file_open_private(const char *path, struct output_file **out, struct error *err);

/* Discards what was not committed. */
void output_file_free(struct output_file *file);
DEFINE_AUTO(struct output_file *, output_file_free)

/* The stream to write to, which the file owns. Waits until a named pipe has a reader. */
int output_file_begin(struct output_file *file, FILE **stream, struct error *err);

/* Closes the stream, and gives the file its name. Returns -EPIPE if the reader has gone. */
int output_file_commit(struct output_file *file, struct error *err);

/* The path, or "stdout". */
const char *output_file_name(const struct output_file *file);

bool output_file_is_stdout(const struct output_file *file);

/* Whether one would overwrite the other, or be mixed with it. */
bool output_file_collides(const struct output_file *a, const struct output_file *b);

/* Whether it is a pipe that nobody will read any more. */
bool output_file_is_abandoned(const struct output_file *file);
