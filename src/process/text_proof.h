/*
 * Compares a range of a process's memory with the code that an ELF file would have there, page by
 * page. Both are untrusted. It blocks, so call it from a job.
 */
#pragma once

#include "binary/elf_image.h"

struct same_run {
	uint64_t start, end, file_offset;
};

struct text_proof {
	int memory_fd, file_fd; /* borrowed */
	uint64_t bytes_left, deadline_ns; /* for all comparisons together */
	bool is_undecided; /* a limit was reached, or the memory could not be read */
	VECTOR(struct same_run) runs; /* of the last comparison; the caller frees them */
};

/*
 * Finds the runs within [start, end) that have the bytes of elf's executable segments, if those
 * are loaded with that bias. Returns false unless most of what it has compared is the same.
 */
bool text_proof_compare(struct text_proof *proof, const struct elf_image *elf, uint64_t bias,
			uint64_t start, uint64_t end);
