#include "uprobe/site_cache.h"

#include <errno.h>

#define MAX_FILES 4096

struct answer {
	struct site_list sites;
	int rc;
	struct error *err; /* if rc is a failure other than -ENODATA */
	bool holds;
};

struct site_cache site_cache_make(void)
{
	return (struct site_cache){ TABLE_OF(struct file_identity, struct answer) };
}

static void answer_done(struct answer *answer)
{
	vector_done(&answer->sites);
	free(TAKE(answer->err));
}

void site_cache_done(struct site_cache *cache)
{
	table_for_each(struct answer, answer, &cache->answers)
		answer_done(answer);
	table_done(&cache->answers);
}

int site_cache_find(struct site_cache *cache, const struct uprobe_subject *subject,
		    struct foreign_file *file, const struct site_list **out, struct error *err)
{
	if (cache->answers.count >= MAX_FILES)
		site_cache_done(cache);

	struct answer *answer = table_insert(&cache->answers, foreign_file_identity(file), NULL);
	if (!answer->holds) {
		struct error fault = { 0 };

		answer_done(answer);
		answer->rc = subject->find_sites(subject->context, file, &answer->sites, &fault);
		answer->holds = !answer->rc || answer->rc == -ENODATA || fault.class == ERROR_USAGE;
		if (answer->rc < 0 && answer->rc != -ENODATA)
			answer->err = xmemdup(&fault, sizeof(fault));
	}
	if (answer->err)
		*err = *answer->err;
	*out = &answer->sites;
	return answer->rc;
}
