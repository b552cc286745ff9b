#include "top/view.h"

#include <inttypes.h>
#include <string.h>

#include "top/keys.h"

#define PAGE_ROWS 10

static struct place *here(struct view *view)
{
	return &view->places[view->query.step_count];
}

static void find_selection(struct selection *selection, const struct rows *rows)
{
	for (size_t i = 0; selection->follows && i < rows->count; i++) {
		if (rows->items[i].id == selection->id)
			selection->index = i;
	}
	selection->index = rows->count ? MIN(selection->index, rows->count - 1) : 0;
}

static void relist(struct view *view)
{
	if (!view->window.profile)
		return;
	view->query.filter = here(view)->filter;
	listing_done(&view->listing);
	listing_init(&view->listing, view->window.profile, &view->query);
	for (size_t i = 0; i < PANE_COUNT; i++)
		find_selection(&here(view)->selections[i], &view->listing.panes[i]);
}

void view_show(struct view *view, struct slice window)
{
	slice_done(&view->window);
	view->window = window;
	relist(view);
}

static void move(struct view *view, int64_t by)
{
	const struct rows *rows = &view->listing.panes[here(view)->pane];
	struct selection *selection = &here(view)->selections[here(view)->pane];

	if (!rows->count)
		return;
	selection->index = MIN((size_t)MAX((int64_t)selection->index + by, 0), rows->count - 1);
	selection->follows = selection->index > 0;
	selection->id = rows->items[selection->index].id;
}

static bool has_opened(const struct query *query, enum subject subject)
{
	for (size_t i = 0; i < query->step_count; i++) {
		if (query->steps[i].subject == subject)
			return true;
	}
	return false;
}

static void open_row(struct view *view)
{
	struct query *query = &view->query;
	enum pane pane = here(view)->pane;
	const struct rows *rows = &view->listing.panes[pane];
	enum subject subject = pane == PANE_OWNERS ? view->listing.owners : SUBJECT_FUNCTION;

	if (!rows->count || query->step_count == QUERY_MAX_STEPS)
		return;

	const struct row *row = &rows->items[here(view)->selections[pane].index];
	if (pane == PANE_OWNERS ? has_opened(query, subject) : row->kind == FRAME_ROOT)
		return;
	move(view, 0);

	struct step *step = &query->steps[query->step_count++];
	*step = (struct step){ .subject = subject, .id = row->id };
	if (row->pid)
		snprintf(step->name, sizeof(step->name), "%" PRId64 " %s", row->pid, row->name);
	else
		snprintf(step->name, sizeof(step->name), "%s", row->name);
	*here(view) =
		(struct place){ .pane = subject < SUBJECT_PROCESS ? PANE_OWNERS : PANE_FUNCTIONS };
	relist(view);
}

static void go_back(struct view *view)
{
	if (here(view)->filter[0])
		here(view)->filter[0] = '\0';
	else if (view->query.step_count)
		view->query.step_count--;
	relist(view);
}

static void switch_owners(struct view *view)
{
	static const enum subject next[] = {
		[SUBJECT_PROCESS] = SUBJECT_CONTAINER, [SUBJECT_CONTAINER] = SUBJECT_PROGRAM,
		[SUBJECT_PROGRAM] = SUBJECT_APP,       [SUBJECT_APP] = SUBJECT_UNIT,
		[SUBJECT_UNIT] = SUBJECT_CGROUP,       [SUBJECT_CGROUP] = SUBJECT_PROCESS
	};
	struct query *query = &view->query;

	query->owners = next[query->owners];
	query->step_count = 0;
	*here(view) = (struct place){ 0 };
	relist(view);
}

static void type_filter(struct view *view, int key)
{
	char *filter = here(view)->filter;
	size_t len = strlen(filter);

	view->is_typing = key != KEY_ENTER && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE || key == KEY_CONTROL('U')) {
		len = 0;
	} else if (key == KEY_BACKSPACE) {
		/* All the bytes of the last character. */
		while (len && (filter[--len] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key < KEY_UP && len + 1 < sizeof(here(view)->filter)) {
		filter[len++] = (char)key;
	}
	filter[len] = '\0';
	relist(view);
}

static int64_t distance_of(int key)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PAGE_UP:
		return -PAGE_ROWS;
	case KEY_PAGE_DOWN:
		return PAGE_ROWS;
	case KEY_HOME:
		return INT32_MIN;
	case KEY_END:
		return INT32_MAX;
	default:
		return 0;
	}
}

static void steer(struct view *view, int key)
{
	switch (key) {
	case KEY_TAB:
		here(view)->pane = here(view)->pane == PANE_OWNERS ? PANE_FUNCTIONS : PANE_OWNERS;
		break;
	case KEY_ENTER:
	case KEY_RIGHT:
		open_row(view);
		break;
	case KEY_ESCAPE:
	case KEY_LEFT:
	case KEY_BACKSPACE:
		go_back(view);
		break;
	case 's':
		view->query.order = view->query.order == BY_SELF ? BY_TOTAL : BY_SELF;
		here(view)->selections[PANE_FUNCTIONS] = (struct selection){ 0 };
		relist(view);
		break;
	case 'c':
		switch_owners(view);
		break;
	case '/':
		view->is_typing = true;
		break;
	case 'p':
	case ' ':
		view->is_paused = !view->is_paused;
		break;
	case '?':
	case 'h':
		view->shows_help = true;
		break;
	default:
		if (distance_of(key))
			move(view, distance_of(key));
	}
}

enum request view_press(struct view *view, int key)
{
	if (view->is_typing)
		type_filter(view, key);
	else if (key == 'q')
		return REQUEST_QUIT;
	else if (view->shows_help)
		view->shows_help = false;
	else if (key == 'w')
		return REQUEST_SAVE;
	else
		steer(view, key);
	return REQUEST_NONE;
}

void view_done(struct view *view)
{
	listing_done(&view->listing);
	slice_done(&view->window);
}
