/* Lays a view out on a page. It uses only ASCII of its own, since the locale is unknown. */
#pragma once

#include "proc/host_load.h"
#include "top/page.h"
#include "top/view.h"

/* What is shown beside the view. */
struct surroundings {
	struct host_load load;
	long cpu_count;
	char notice[1280]; /* or "" */
};

void render_screen(const struct view *view, const struct surroundings *around, struct page *page);

/* The hottest rows, without what only a key could use. The view has a window. */
void render_table(const struct view *view, const struct surroundings *around, struct page *page);

/* "4242 nginx > read < main". The caller frees it. */
char *render_path(const struct view *view);
