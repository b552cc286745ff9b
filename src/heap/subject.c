#include "heap/subject.h"

#include <errno.h>

#include "base/log.h"
#include "heap/command_files.h"
#include "heap/earlier_mappings.h"
#include "heap/go/program.h"
#include "heap/sites.h"
#include "proc/maps.h"

#define MAX_DESCRIPTORS 2048
/* With these, a call takes about twice as long as with one. */
#define MAX_PROCESSES 128

static int find_files(void *context, pid_t pid, struct found_files *out, struct error *err)
{
	struct heap_subject *heap = context;
	int rc = heap->command ? command_files_find(pid, TAKE(heap->command), out)
			       : file_search(pid, NULL, NULL, out);

	go_watch_offer(heap->go_watch, pid, out);
	return rc < 0 && rc != -ENOENT ? error_sys(err, rc, "list its files") : 0;
}

static int find_sites(void *context, struct foreign_file *file, struct site_list *out,
		      struct error *err)
{
	struct allocator_sites sites = { 0 };
	int rc = allocator_sites_find(file, &sites, err);

	vector_for_each(site, &sites.list)
		vector_push(out, (struct site){ site->file_offset, site->kind });
	if (sites.allocator)
		log_verbose("found %s, which takes %zu breakpoints", sites.allocator, out->count);
	allocator_sites_done(&sites);
	return rc < 0 || out->count || go_program_is(file) ? rc : -ENODATA;
}

static bool wants_file(void *context, const char *path)
{
	return maps_path_is_file(path);
}

static void after_placing(void *context, pid_t pid)
{
	const struct heap_subject *heap = context;
	struct event_list events = earlier_mappings_read(pid);

	heap->outlet.deliver(heap->outlet.context, &events);
	event_list_done(&events);
}

struct uprobe_subject heap_subject_of(struct heap_subject *heap)
{
	return (struct uprobe_subject){
		.context = heap,
		.max_descriptors = MAX_DESCRIPTORS,
		.max_processes = MAX_PROCESSES,
		.is_expected_everywhere = true,
		.find_files = find_files,
		.find_sites = find_sites,
		.wants_file = wants_file,
		.after_placing = after_placing,
		.name = "the heap",
		.lack = "found no allocator; a static program needs its symbols, and -e page-faults shows where any program grows",
	};
}
