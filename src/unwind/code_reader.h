/* Instructions by their address: a binary's, or those in a process. They are untrusted. */
#pragma once

#include "binary/binary.h"

struct code_reader {
	/* Up to max_len bytes, good until the next call. A failed cursor where there is no code. */
	struct cursor (*read)(void *context, uint64_t address, size_t max_len);
	bool (*holds)(void *context, uint64_t address); /* tells that, and reads nothing */
	void *context;
	bool is_generated; /* so it keeps to no compiler's habits */
	size_t instruction_count; /* that traces have followed */
};

static inline struct cursor code_reader_read(const struct code_reader *code, uint64_t address,
					     size_t max_len)
{
	return code->read(code->context, address, max_len);
}

static inline struct cursor code_reader_read_binary(void *binary, uint64_t address, size_t max_len)
{
	return binary_code_from(binary, address, max_len);
}

static inline bool code_reader_binary_holds(void *binary, uint64_t address)
{
	return binary_is_code(binary, address);
}

static inline struct code_reader code_reader_of(struct binary *binary)
{
	return (struct code_reader){ code_reader_read_binary, code_reader_binary_holds,
				     .context = binary };
}
