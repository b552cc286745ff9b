#include "process/process.h"

#include "process/lookahead.h"
#include <errno.h>

#define MEMFD_PREFIX "/memfd:"

/* After a chroot(), only a file that was mapped from the first root has anything sought there. */
static struct root *root_of(const struct process *process, struct file_claim *claim)
{
	if (process->first_root && file_claim_is_from(claim, process->first_root, process->root))
		return process->first_root;
	return process->root;
}

static int binary_of(const struct process *process, const struct region *region,
		     struct binary **out)
{
	if (region->claim)
		return file_claim_binary(region->claim, root_of(process, region->claim), out);
	*out = process->vdso;
	return region->is_vdso && process->vdso ? 0 : -ENOEXEC;
}

/* What all addresses in the region have in common. */
static struct code_location describe(const struct process *process, const struct region *region)
{
	struct code_location code = { .kind = CODE_ANONYMOUS,
				      .mapping_start = region->start,
				      .mapping_end = region->end };
	struct binary *binary = NULL;
	int rc = binary_of(process, region, &binary);
	const char *path = region->claim ? region->claim->path : "[vdso]";

	/* Some JITs map their code from a file in memory, twice. */
	if (rc == -ENOEXEC || (rc < 0 && strncmp(path, MEMFD_PREFIX, strlen(MEMFD_PREFIX)) == 0))
		return code;

	code.kind = CODE_FILE_GONE;
	code.binary = rc == 0 ? binary : NULL;
	code.path = path;
	code.path_hash = region->claim ? region->claim->path_hash : 0;
	code.may_change = region->may_change;
	code.mapping_file_offset = region->file_offset;
	return code;
}

static struct code_location locate(void *context, uint64_t address)
{
	struct process_locator *locator = context;

	if (address < locator->last.mapping_start || address >= locator->last.mapping_end) {
		const struct region *region = address_space_find(locator->process->space, address);

		if (!region)
			return (struct code_location){ .kind = CODE_UNMAPPED };
		locator->last = describe(locator->process, region);
	}
	if (locator->last.kind == CODE_ANONYMOUS)
		return locator->last;

	const struct code_location *last = &locator->last;
	uint64_t file_offset = address - last->mapping_start + last->mapping_file_offset;
	uint64_t elf_vaddr = 0;
	bool is_in_binary =
		last->binary && binary_vaddr_of_offset(last->binary, file_offset, &elf_vaddr);
	struct code_location code = *last;

	code.kind = is_in_binary ? CODE_BINARY : CODE_FILE_GONE;
	code.binary = is_in_binary ? last->binary : NULL;
	code.elf_vaddr = elf_vaddr;
	code.file_offset = file_offset;
	return code;
}

static bool was_remapped(void *context, uint64_t address, uint64_t from_ns, uint64_t until_ns)
{
	const struct process *process = ((struct process_locator *)context)->process;

	return lookahead_was_remapped(process->lookahead, process->pid, address, from_ns, until_ns);
}

struct code_map process_code_map(const struct process *process, struct process_locator *locator)
{
	*locator = (struct process_locator){ .process = process };
	return (struct code_map){ .locate = locate,
				  .context = locator,
				  .was_remapped = was_remapped };
}

char *process_executable_path(const struct process *process)
{
	/* Opening it settles what its path means. */
	process_executable_binary(process);
	return process->executable ? file_claim_path(process->executable) : NULL;
}

struct binary *process_executable_binary(const struct process *process)
{
	struct binary *binary;

	return process->executable && file_claim_binary(process->executable,
							root_of(process, process->executable),
							&binary) == 0
		       ? binary
		       : NULL;
}

char *process_build_id(const struct process *process)
{
	const struct binary *binary = process_executable_binary(process);

	return binary && binary_build_id(binary) ? xstrdup(binary_build_id(binary)) : NULL;
}

char *process_container_id(const struct process *process)
{
	return process->container_id[0] ? xstrdup(process->container_id) : NULL;
}
