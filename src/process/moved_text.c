#include "process/moved_text.h"

#include <errno.h>
#include <fcntl.h>

#include "proc/maps.h"
#include "proc/procfs.h"
#include "process/text_proof.h"

#define HUGE_PAGE_BYTES (2 * MIB)
/*
 * A segment lies further from the start of its library than from that of the file, by its
 * alignment.
 */
#define MAX_SEGMENT_SHIFT (4 * HUGE_PAGE_BYTES)
#define MAX_SUSPECTS 32
#define MAX_BIASES 4

/*
 * Samples wait for a look, so all looks share an allowance that grows back with time. When that is
 * spent each still gets a little, and no process can keep the others from their names.
 */
#define MAX_LOOK_NS (JOB_DEADLINE_NS / 2)
#define MAX_LOOK_BYTES GIB
#define MIN_LOOK_BYTES (32 * MIB)
#define NS_PER_ALLOWED_BYTE 16 /* 60 MiB a second */

struct search {
	struct file_store *store;
	pid_t pid;
	struct moved_text *found;
	struct code_extent program_code;
	struct text_proof proof;
	/* Since the last mapping of a file. Their paths are gone. */
	struct mapping_event waiting[MAX_SUSPECTS];
	size_t waiting_count, tries;
};

/* The file that a suspect may be a copy of. */
struct origin {
	struct mapping_event mapping; /* of another part of it; the program's has no range */
	enum filesystem_kind kind;
	int fd;
};

static atomic_uint_fast64_t allowance_is_whole_at_ns;

static uint64_t allowed_bytes(void)
{
	uint64_t now_ns = clock_now_ns(), whole_ns = allowance_is_whole_at_ns;
	uint64_t spent = (MAX(whole_ns, now_ns) - now_ns) / NS_PER_ALLOWED_BYTE;

	return MAX(MAX_LOOK_BYTES - MIN(spent, MAX_LOOK_BYTES), MIN_LOOK_BYTES);
}

/* Two looks may race, and the bytes of one go uncounted. */
static void spend_bytes(uint64_t bytes)
{
	uint64_t now_ns = clock_now_ns(), whole_ns = allowance_is_whole_at_ns;

	allowance_is_whole_at_ns = MIN(MAX(whole_ns, now_ns) + bytes * NS_PER_ALLOWED_BYTE,
				       now_ns + MAX_LOOK_BYTES * NS_PER_ALLOWED_BYTE);
}

static bool is_huge(const struct mapping_event *mapping)
{
	return mapping->start % HUGE_PAGE_BYTES == 0 &&
	       mapping->end - mapping->start >= HUGE_PAGE_BYTES;
}

/* Files in memory and most of those on hugetlbfs are shown as deleted. */
static bool has_lasting_file(const struct mapping_event *mapping)
{
	return maps_path_is_file(mapping->path) && !mapping->path[maps_path_len(mapping->path)];
}

bool moved_text_may_be(const struct mapping_event *mapping)
{
	if (strncmp(mapping->path, "[v", 2) == 0) /* the vDSO and its like */
		return false;
	/* On hugetlbfs a mapping has whole pages, which an ELF file's code seldom has. */
	return !has_lasting_file(mapping) ||
	       (is_huge(mapping) && mapping->end % HUGE_PAGE_BYTES == 0);
}

bool moved_text_is_likely(const struct mapping_event *mapping)
{
	return is_huge(mapping) && moved_text_may_be(mapping) && !mapping->blurred_until_ns;
}

static uint64_t bias_of_program(const struct search *search, const struct elf_image *elf)
{
	uint64_t code_vaddr = UINT64_MAX;

	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			code_vaddr = MIN(code_vaddr, segment->p_vaddr);
	}
	return search->program_code.start - code_vaddr;
}

/* Segments share pages of the file, so an offset does not tell which one a library's mapping is. */
static bool compare_with(struct search *search, const struct mapping_event *suspect,
			 const struct origin *origin, const struct elf_image *elf)
{
	uint64_t last_shift = UINT64_MAX;
	int biases_left = MAX_BIASES;

	if (!origin->mapping.end)
		return text_proof_compare(&search->proof, elf, bias_of_program(search, elf),
					  suspect->start, suspect->end);
	vector_for_each(segment, &elf->segments) {
		uint64_t shift = segment->p_vaddr - segment->p_offset;

		if (segment->p_type != PT_LOAD || shift == last_shift)
			continue;
		if (text_proof_compare(&search->proof, elf,
				       origin->mapping.start - origin->mapping.file_offset - shift,
				       suspect->start, suspect->end))
			return true;
		if (!--biases_left)
			break;
		last_shift = shift;
	}
	return false;
}

static void add_copies(struct search *search, const struct mapping_event *suspect,
		       const struct origin *origin, struct foreign_file *file)
{
	const struct same_run *first = search->proof.runs.items;
	struct mapping_event mapping = origin->mapping;

	mapping.start = first->start;
	mapping.end = first->end;
	mapping.file_offset = first->file_offset;

	AUTO(file_claim_release)
	struct file_claim *claim =
		file_claim_of_open_file(search->store, search->pid, &mapping, file, origin->kind);

	file_claim_start(claim);
	if (!origin->mapping.end)
		search->found->executable = claim;
	vector_for_each(run, &search->proof.runs) {
		vector_push(&search->found->copies,
			    (struct region){
				    run->start, run->end, run->file_offset, file_claim_hold(claim),
				    .is_writable = suspect->is_writable, .is_copy = true,
				    .may_change = suspect->is_writable || suspect->inode });
	}
}

static bool open_memory(struct search *search, pid_t tid)
{
	char path[sizeof("/proc/-2147483648/task/-2147483648/mem")];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/mem", search->pid, tid);
	if (search->proof.memory_fd < 0)
		search->proof.memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	search->proof.is_undecided |= search->proof.memory_fd < 0;
	return search->proof.memory_fd >= 0;
}

/* Takes origin->fd, which may be an error. */
static void try_origin(struct search *search, const struct mapping_event *suspect,
		       const struct origin *origin)
{
	AUTO(close) int fd = origin->fd;
	AUTO(foreign_file_release) struct foreign_file *file = NULL;

	search->tries++;
	if (fd < 0 || foreign_file_new(fcntl(fd, F_DUPFD_CLOEXEC, 0), &file) < 0) {
		/* What follows a JIT's memory may as well be a device. */
		search->proof.is_undecided |= !origin->mapping.end || fd == -EMFILE ||
					      fd == -ENFILE || fd == -EWOULDBLOCK;
		return;
	}

	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);
	struct elf_image elf;

	READ_SCOPE(reads);
	search->proof.file_fd = fd;
	if (elf_image_init(&elf, reader) == 0 && open_memory(search, suspect->tid)) {
		uint64_t same_bytes = 0;

		vector_push(&search->found->suspects,
			    (struct region){ .start = suspect->start, .end = suspect->end });
		if (compare_with(search, suspect, origin, &elf))
			add_copies(search, suspect, origin, file);
		vector_for_each(run, &search->proof.runs)
			same_bytes += run->end - run->start;
		/* The process may be in the middle of copying. */
		search->proof.is_undecided |=
			suspect->is_writable && same_bytes < suspect->end - suspect->start;
	}
	elf_image_done(&elf);
}

static void try_program(struct search *search, const struct mapping_event *suspect)
{
	char path[PATH_MAX] = "";
	struct origin origin = { 0 };

	origin.fd = mapped_file_open_program(suspect->tid, &origin.mapping, path, &origin.kind);
	if (origin.fd >= 0 && strcmp(path, suspect->path) == 0)
		close(origin.fd);
	else
		try_origin(search, suspect, &origin);
}

static void try_library(struct search *search, const struct mapping_event *suspect,
			const struct mapping_event *next)
{
	struct origin origin = { .mapping = *next };

	if (!next->file_offset ||
	    (next->inode == suspect->inode && next->device == suspect->device) ||
	    next->start - suspect->start > next->file_offset + MAX_SEGMENT_SHIFT)
		return;
	origin.fd = mapped_file_open(search->pid, next, clock_now_ns(), &origin.kind);
	try_origin(search, suspect, &origin);
}

static bool visit(void *context, const struct mapping_event *mapping, bool is_code)
{
	struct search *search = context;

	if (maps_path_is_file(mapping->path)) {
		for (size_t i = 0; i < MIN(search->waiting_count, MAX_SUSPECTS); i++)
			try_library(search, &search->waiting[i], mapping);
		search->waiting_count = 0;
	}
	if (!is_code || !moved_text_may_be(mapping))
		return search->tries < MAX_SUSPECTS;
	if (mapping->start < search->program_code.end && search->program_code.start < mapping->end)
		try_program(search, mapping);
	else
		search->waiting[search->waiting_count++ % MAX_SUSPECTS] = *mapping;
	return search->tries < MAX_SUSPECTS;
}

void moved_text_find(struct file_store *store, pid_t pid, struct moved_text *found)
{
	uint64_t bytes = allowed_bytes();
	struct search search = {
		.store = store,
		.pid = pid,
		.found = found,
		.program_code = procfs_code_extent(pid, procfs_live_thread(pid)),
		.proof = { .memory_fd = -1,
			   .bytes_left = bytes,
			   .deadline_ns = clock_now_ns() + MAX_LOOK_NS },
	};

	found->is_undecided = maps_read_all(pid, visit, &search) < 0 || search.proof.is_undecided ||
			      !search.program_code.end;
	spend_bytes(bytes - search.proof.bytes_left);
	if (search.proof.memory_fd >= 0)
		close(search.proof.memory_fd);
	vector_done(&search.proof.runs);
}

void moved_text_done(struct moved_text *found)
{
	vector_for_each(copy, &found->copies)
		file_claim_release(copy->claim);
	vector_done(&found->copies);
	vector_done(&found->suspects);
}
