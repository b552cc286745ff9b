/*
 * The tables that pprof and OTLP have in common: strings, mappings, functions and locations. They
 * hold only what has been asked for. Ids run from 1 without gaps, and string 0 is "".
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/intern.h"
#include "profile/profile.h"

struct proto_mapping {
	uint64_t start, end, file_offset;
	uint32_t path, build_id;
};

struct proto_function {
	uint32_t name, system_name, file, start_line;
};

struct proto_line {
	uint32_t function_id, line;
};

/* Interned as bytes, so it has no padding. */
struct proto_location {
	uint32_t mapping_id, address[2];
	uint32_t kind; /* of the outermost frame */
	struct proto_line lines[]; /* outermost first */
};

/* pprof's readers, ours included, may refuse more. Further frames get another location. */
#define PROTO_MAX_LINES 1024

struct proto_tables {
	const struct profile *profile;
	struct intern strings, functions, locations;
	VECTOR(struct proto_mapping) mappings;
	VECTOR(uint32_t) stack; /* location ids, leaf first */

	uint32_t *id_of_mapping;
	struct proto_frame *frames; /* by frame id */
	struct proto_location *scratch;
};

void proto_tables_init(struct proto_tables *tables, const struct profile *profile);
void proto_tables_done(struct proto_tables *tables);

/* The index of text, made printable. NULL counts as "". */
uint32_t proto_tables_string(struct proto_tables *tables, const char *text);

/* Takes the profile's id of it, and gives the table's. */
uint32_t proto_tables_add_mapping(struct proto_tables *tables, uint32_t mapping_id);

/* Adds what the stack needs, and leaves its locations in tables->stack. */
void proto_tables_add_stack(struct proto_tables *tables, struct stack stack);

const struct proto_location *proto_tables_location(const struct proto_tables *tables, uint32_t id,
						   size_t *line_count);
uint64_t proto_location_address(const struct proto_location *location);

/* The values of a stack's samples: negative for count_before, and several if one cannot hold it. */
#define PROTO_MAX_VALUES 6
size_t proto_values(struct stack stack, int64_t values[PROTO_MAX_VALUES]);

void proto_write(const ProtobufCMessage *message, FILE *out);
