#include "runtime/hotspot/map.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "binary/binary.h"
#include "files/mapped_file.h"
#include "proc/maps.h"
#include "runtime/hotspot/census.h"
#include "runtime/hotspot/code.h"

#define MAX_NAME_BYTES 1024
#define MAX_MAP_BYTES (256 * MIB)
#define STUB_ALIGNMENT 4
#define MAX_STUB_BLOB_BYTES MIB

struct libjvm {
	struct mapping_event mapping;
	char *path;
};

struct listing {
	struct hotspot_vm *vm;
	struct bytes *text;
	size_t lines;
};

static bool find_libjvm(void *context, const struct mapping_event *mapping)
{
	struct libjvm *libjvm = context;

	if (!hotspot_is_libjvm(mapping->path))
		return true;
	libjvm->mapping = *mapping;
	libjvm->mapping.path = libjvm->path = xstrdup(mapping->path);
	return false;
}

static int open_binary(pid_t pid, const struct mapping_event *mapping, struct binary **out)
{
	AUTO(foreign_file_release) struct foreign_file *file = NULL;
	enum filesystem_kind kind;
	int fd = mapped_file_open(pid, mapping, clock_now_ns(), &kind);
	int rc = fd < 0 ? fd : foreign_file_new(fd, &file);

	return rc < 0 ? rc : binary_open(file, out);
}

static int explain(struct error *err, int rc)
{
	switch (rc) {
	case -ESRCH:
		return error_set(err, rc, "it is not running");
	case -EAGAIN:
		return error_set(err, rc, "its JVM is still starting; try again");
	case -ENOTSUP:
		return error_set(err, rc, "its JVM is no version of HotSpot that hostprof knows");
	case -EACCES:
	case -EPERM:
		return error_set(err, rc, "no permission to read its memory; use sudo");
	default:
		return error_sys(err, rc, "cannot read its memory");
	}
}

static int open_vm(pid_t pid, struct hotspot_vm **out, struct error *err)
{
	struct libjvm libjvm = { 0 };
	int rc = maps_read(pid, find_libjvm, &libjvm);
	AUTO(free) char *path = libjvm.path;

	if (rc < 0)
		return explain(err, rc);
	if (!path)
		return error_set(err, -ENOEXEC, "it is no JVM: it has not loaded libjvm.so");

	AUTO(binary_free) struct binary *binary = NULL;
	uint64_t elf_vaddr = 0;
	rc = open_binary(pid, &libjvm.mapping, &binary);
	if (rc < 0)
		return error_sys(err, rc, "cannot read %s", path);
	if (!binary_vaddr_of_offset(binary, libjvm.mapping.file_offset, &elf_vaddr))
		return explain(err, -ENOTSUP);

	rc = hotspot_vm_open(pid, binary, libjvm.mapping.start - elf_vaddr, NULL, out);
	return rc < 0 ? explain(err, rc) : 0;
}

/* The JVM chooses the name, and a line break in it would forge an entry. */
static void add_line(struct listing *listing, uint64_t start, uint64_t end, const char *name)
{
	char line[MAX_NAME_BYTES + 40];

	if (start >= end || !name || !name[0])
		return;

	size_t len = (size_t)snprintf(line, sizeof(line), "%" PRIx64 " %" PRIx64 " %.*s\n", start,
				      end - start, MAX_NAME_BYTES, name);
	utf8_make_printable(line, len - 1);
	bytes_append(listing->text, line, len);
	listing->lines++;
}

/* A blob may hold many stubs, each with a name of its own. */
static void add_stubs(struct listing *listing, const struct hotspot_code *code)
{
	const char *name = code->name;
	uint64_t start = code->start;

	for (uint64_t pc = start; pc < code->end; pc += STUB_ALIGNMENT) {
		const char *here = hotspot_code_name_at(listing->vm, code, pc);

		if (here == name)
			continue;
		add_line(listing, start, pc, name);
		start = pc;
		name = here;
	}
	add_line(listing, start, code->end, name);
}

static bool add_blob(void *context, const struct hotspot_code *code)
{
	struct listing *listing = context;

	if (strstr(code->name, "StubRoutines") && code->end - code->start <= MAX_STUB_BLOB_BYTES)
		add_stubs(listing, code);
	else
		add_line(listing, code->start, code->end,
			 code->method ? code->method->name : code->name);
	return listing->text->count <= MAX_MAP_BYTES;
}

int hotspot_map_make(pid_t pid, struct bytes *text, size_t *lines, struct error *err)
{
	AUTO(hotspot_vm_free) struct hotspot_vm *vm = NULL;
	int rc = open_vm(pid, &vm, err);

	if (rc < 0)
		return rc;

	struct listing listing = { .vm = vm, .text = text };
	rc = hotspot_code_for_each(vm, add_blob, &listing);
	if (hotspot_vm_has_ended(vm))
		rc = -ESRCH;
	if (rc < 0)
		return explain(err, rc);
	if (text->count > MAX_MAP_BYTES)
		return error_set(err, -EFBIG, "it has more code than a map can list");
	*lines = listing.lines;
	return 0;
}
