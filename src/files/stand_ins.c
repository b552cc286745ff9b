#include "files/stand_ins.h"

#include <string.h>

#include "files/debuginfod.h"
#include "files/split_search.h"
#include "proc/maps.h"

/* Each may hold three descriptors, of the usual 1,024. */
#define MAX_KEPT_OPEN 128

/* What is found may in turn lack a debug file, or the files that its DWARF refers to. */
static struct binary *open_whole(const struct debug_policy *policy, const struct stand_in *wanted)
{
	struct binary *binary = debug_search_stand_in(policy, wanted->build_id, wanted->path);

	if (!binary)
		return NULL;
	if (policy->wants_source)
		binary_set_split_finder(binary, split_search_new(policy, wanted->path, NULL));
	if (debug_search(policy, binary, wanted->path, NULL).is_lacking && debuginfod_epoch())
		debug_search_servers(policy, binary, wanted->path);
	return binary;
}

struct stand_in *stand_ins_find(struct stand_ins *set, const char *build_id, const char *path)
{
	uint32_t id = intern_add(&set->build_ids, build_id, strlen(build_id));

	if (id == set->list.count) {
		struct stand_in *added = xzalloc(sizeof(*added));

		added->path = xstrndup(path, maps_path_len(path));
		added->build_id = intern_get(&set->build_ids, id).bytes;
		vector_push(&set->list, added);
	}

	struct stand_in *stand_in = set->list.items[id];

	if (!stand_in->was_sought) {
		stand_in->was_sought = true;
		stand_in->binary = open_whole(&set->policy, stand_in);
		set->open_count += stand_in->binary != NULL;
	}
	return stand_in;
}

void stand_ins_trim(struct stand_ins *set)
{
	if (set->open_count <= MAX_KEPT_OPEN)
		return;
	vector_for_each(stand_in, &set->list) {
		(*stand_in)->was_sought = !(*stand_in)->binary;
		binary_free(TAKE((*stand_in)->binary));
	}
	set->open_count = 0;
}

void stand_ins_done(struct stand_ins *set)
{
	vector_for_each(stand_in, &set->list) {
		binary_free((*stand_in)->binary);
		free((*stand_in)->path);
		free(*stand_in);
	}
	vector_done(&set->list);
	intern_done(&set->build_ids);
}
