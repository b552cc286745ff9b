#include "format/view/ranking.h"

#include <math.h>
#include <string.h>

#include "format/view/noise.h"

uint32_t ranking_add(struct ranking *ranking, uint32_t parent, const char *name, struct stack stack)
{
	size_t len = sizeof(parent) + strlen(name);
	AUTO(free) char *key = xmalloc(len + 1);

	memcpy(key, &parent, sizeof(parent));
	memcpy(key + sizeof(parent), name, strlen(name) + 1);

	uint32_t id = intern_add(&ranking->keys, key, len);
	if (id == ranking->entries.count) {
		const char *kept = intern_get(&ranking->keys, id).bytes;

		vector_push(&ranking->entries,
			    (struct ranked){ kept + sizeof(parent), id, .parent = parent });
	}
	ranking->entries.items[id].count += stack.count;
	ranking->entries.items[id].before += stack.count_before;
	return id;
}

void ranking_done(struct ranking *ranking)
{
	intern_done(&ranking->keys);
	vector_done(&ranking->entries);
}

double ranked_weight(const struct profile_info *info, const struct ranked *entry)
{
	double change = fabs((double)entry->count - (double)entry->before);

	return noise_explains(info, entry->before, entry->count) ? change / (change + 1) : change;
}

static int compare_entries(const void *left, const void *right, void *info)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(ranked_weight(info, b), ranked_weight(info, a)) ?: strcmp(a->name, b->name);
}

struct ranked_list ranking_children(const struct ranking *ranking, const struct profile_info *info,
				    uint32_t parent)
{
	struct ranked_list list = { 0 };

	vector_reserve(&list, 1);
	vector_for_each(entry, &ranking->entries) {
		if (entry->parent == parent)
			vector_push(&list, *entry);
	}
	qsort_r(list.items, list.count, sizeof(*list.items), compare_entries, (void *)info);
	return list;
}
