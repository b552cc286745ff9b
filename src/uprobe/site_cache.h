/* What a subject has said of each file. Reading its symbols takes much longer than placing. */
#pragma once

#include "base/table.h"
#include "uprobe/subject.h"

struct site_cache {
	struct table answers;
};

struct site_cache site_cache_make(void);
void site_cache_done(struct site_cache *cache);

/* As the subject's find_sites. *out is good until the next call. */
int site_cache_find(struct site_cache *cache, const struct uprobe_subject *subject,
		    struct foreign_file *file, const struct site_list **out, struct error *err);
