/* Finds the tables that names need in a module's metadata, as of ECMA-335 II.24. Untrusted. */
#pragma once

#include "runtime/dotnet/image.h"

struct dotnet_table {
	uint64_t address;
	uint32_t row_count, row_size;
};

struct dotnet_metadata {
	struct dotnet_span strings;
	struct dotnet_table types, methods, nestings;
	uint8_t string_size, type_size, method_size; /* of an index */
	bool has_method_lists; /* a type's methods are a run of rows, unless they were emitted */
};

bool dotnet_metadata_read(struct live_reader *reader, struct dotnet_span whole,
			  struct dotnet_metadata *metadata);

/* Rows count from 1. 0 if there is no such row. */
static inline uint64_t dotnet_table_row(const struct dotnet_table *table, uint64_t number)
{
	return number - 1 < table->row_count ? table->address + (number - 1) * table->row_size : 0;
}
