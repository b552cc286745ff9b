#include "process/text_proof.h"

#include <string.h>

#include "base/clock.h"

#define PAGE_BYTES (4 * KIB)
#define STEP_BYTES (64 * KIB)
/* Reading a page that the process has never touched may cost it memory. */
#define MAX_DIFFERENT_PAGES 64

struct comparison {
	struct text_proof *proof;
	size_t same_pages, different_pages;
	uint8_t memory[STEP_BYTES], file[STEP_BYTES];
};

static void add_same(struct text_proof *proof, struct same_run page)
{
	struct same_run *last =
		proof->runs.count ? &proof->runs.items[proof->runs.count - 1] : NULL;

	if (last && last->end == page.start &&
	    last->file_offset - last->start == page.file_offset - page.start)
		last->end = page.end;
	else
		vector_push(&proof->runs, page);
}

/* Returns whether to go on. */
static bool compare_step(struct comparison *comparison, struct same_run step)
{
	struct text_proof *proof = comparison->proof;
	size_t len = step.end - step.start;

	if (len > proof->bytes_left || clock_now_ns() > proof->deadline_ns) {
		proof->is_undecided = true;
		return false;
	}
	proof->bytes_left -= len;
	if (pread(proof->file_fd, comparison->file, len, (off_t)step.file_offset) != (ssize_t)len)
		return false;
	if (pread(proof->memory_fd, comparison->memory, len, (off_t)step.start) != (ssize_t)len) {
		proof->is_undecided = true;
		return false;
	}
	for (uint64_t start = step.start, end; start < step.end; start = end) {
		size_t at = start - step.start;

		end = MIN(step.end, roundup(start + 1, PAGE_BYTES));
		if (memcmp(comparison->memory + at, comparison->file + at, end - start) != 0) {
			comparison->different_pages++;
			continue;
		}
		comparison->same_pages++;
		add_same(proof, (struct same_run){ start, end, step.file_offset + at });
	}
	return comparison->different_pages < MAX_DIFFERENT_PAGES;
}

static bool compare_run(struct comparison *comparison, struct same_run run)
{
	for (uint64_t start = run.start, end; start < run.end; start = end) {
		end = MIN(run.end, roundup(start + 1, STEP_BYTES));
		if (!compare_step(
			    comparison,
			    (struct same_run){ start, end, run.file_offset + start - run.start }))
			return false;
	}
	return true;
}

bool text_proof_compare(struct text_proof *proof, const struct elf_image *elf, uint64_t bias,
			uint64_t start, uint64_t end)
{
	AUTO(free) struct comparison *comparison = xzalloc(sizeof(*comparison));

	comparison->proof = proof;
	proof->runs.count = 0;
	vector_for_each(segment, &elf->segments) {
		uint64_t segment_start = bias + segment->p_vaddr;
		struct same_run run = { .start = MAX(start, segment_start),
					.end = MIN(end, segment_start + segment->p_filesz) };

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    run.start >= run.end)
			continue;
		run.file_offset = segment->p_offset + (run.start - segment_start);
		if (!compare_run(comparison, run))
			break;
		start = run.end; /* so that segments which overlap cost no more */
	}
	return comparison->same_pages > comparison->different_pages;
}
