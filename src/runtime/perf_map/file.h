/*
 * One program's /tmp/perf-PID.map: found inside its root, checked, and followed as it grows.
 *
 * The program controls the file and the path to it, so all I/O is in jobs. Once found, the file
 * and its folder are held open, and can be read after the container has gone. One thread reads;
 * any thread may call the other functions, none of which blocks.
 */
#pragma once

#include "runtime/perf_map/map.h"

struct perf_map_writer {
	pid_t pid;
	uint64_t alive_ns; /* a time at which it had that pid */
};

struct perf_map_file;

struct perf_map_file *perf_map_file_new(struct perf_map_writer writer);
void perf_map_file_release(struct perf_map_file *file);

/*
 * What was written before the program began, or after it ended, is another's. File times are
 * coarse: with after_jit or has_successor, one that is too close to call is the other's.
 */
void perf_map_file_set_begin(struct perf_map_file *file, uint64_t time_ns, bool after_jit);
void perf_map_file_set_end(struct perf_map_file *file, uint64_t time_ns, bool has_successor);

/* The program has generated code, so its /tmp is worth holding even while it has no map. */
void perf_map_file_expect(struct perf_map_file *file);
bool perf_map_file_is_expected(const struct perf_map_file *file);

/* Starts to look for the file, and to note how long it is by now. */
void perf_map_file_look(struct perf_map_file *file);

/* What the looks so far have shown. */
bool perf_map_file_was_found(const struct perf_map_file *file);
bool perf_map_file_is_orphaned(const struct perf_map_file *file);

/* Why a file that is there is not read, to follow "it is", or NULL. */
const char *perf_map_file_objection(const struct perf_map_file *file);

/* Adds what is new to map, or all of it if from_start. After -ETIMEDOUT, map is not to be used. */
int perf_map_file_read(struct perf_map_file *file, struct perf_map *map, bool from_start);
