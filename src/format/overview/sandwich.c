#include "format/overview/sandwich.h"

#include <string.h>

#include "format/overview/owners.h"
#include "format/overview/screen.h"
#include "profile/waits.h"

#define LEAST_ROWS 3

enum side {
	SIDE_ORIGINS,
	SIDE_CALLERS,
	SIDE_CALLEES,
	SIDE_COUNT
};

struct sandwich {
	struct blamer blamer;
	struct ranking sides[SIDE_COUNT];
	struct ranked focus;
};

/* Two functions, since the nearer is often only a wrapper. */
static void add_origin(struct sandwich *sandwich, struct stack stack, size_t place)
{
	size_t owner_depth = blamer_owner_depth(&sandwich->blamer, stack);
	AUTO(free) char *owner = owner_of(&sandwich->blamer, stack);
	const char *names[2] = { NULL };
	struct stack above = stack;

	for (size_t i = 0; i < ARRAY_SIZE(names) && place > owner_depth; i++) {
		above.depth = place;

		struct blame blame = blame_of(&sandwich->blamer, above);
		names[i] = blame.function;
		place = blame.place;
	}

	AUTO(free)
	char *text = xasprintf("%s%s%s%s%s", owner, names[0] ? ": " : "", names[1] ?: "",
			       names[1] ? " > " : "", names[0] ?: "");
	ranking_add(&sandwich->sides[SIDE_ORIGINS], RANKING_TOP, text, stack);
}

/* Of a recursion, the outermost call has the caller, and the innermost the callee. */
static void add_stack(struct sandwich *sandwich, struct stack stack)
{
	const struct blamer *blamer = &sandwich->blamer;
	size_t first = SIZE_MAX, last = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		if (strcmp(blamer_name_at(blamer, stack, i), sandwich->focus.name) == 0) {
			first = MIN(first, i);
			last = i;
		}
	}
	if (first == SIZE_MAX)
		return;
	sandwich->focus.count += stack.count;
	sandwich->focus.before += stack.count_before;
	add_origin(sandwich, stack, first);
	ranking_add(&sandwich->sides[SIDE_CALLERS], RANKING_TOP,
		    first ? blamer_name_at(blamer, stack, first - 1) : "[no caller]", stack);
	ranking_add(&sandwich->sides[SIDE_CALLEES], RANKING_TOP,
		    last + 1 < stack.depth ? blamer_name_at(blamer, stack, last + 1) : "[itself]",
		    stack);
}

static void write_side(struct screen *screen, const struct sandwich *sandwich, enum side side)
{
	static const char *const headings[] = { "REACHED FROM", "CALLED BY", "CALLS" };
	struct ranked_list list =
		ranking_children(&sandwich->sides[side], screen->info, RANKING_TOP);
	size_t rows = MAX(screen->free_lines / (SIDE_COUNT - side), LEAST_ROWS + 2) - 2;
	struct ranked rest = { .name = "[others]" };

	screen_heading(screen, headings[side]);
	for (size_t i = 0; i < list.count; i++) {
		if (list.count <= rows || i + 1 < rows) {
			screen_row(screen, &list.items[i], sandwich->focus.count, 0, NULL);
			continue;
		}
		rest.count += list.items[i].count;
		rest.before += list.items[i].before;
	}
	if (list.count > rows)
		screen_row(screen, &rest, sandwich->focus.count, 0, NULL);
	vector_done(&list);
}

void sandwich_write(const struct profile *profile, FILE *out)
{
	struct sandwich sandwich = { .focus.name = profile_info(profile)->focus };

	blamer_init(&sandwich.blamer, profile);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		add_stack(&sandwich, waits_split(profile, profile_stack(profile, id)).own);

	struct screen screen = screen_open(profile, &sandwich.blamer.totals, out);

	screen_heading(&screen, "FUNCTION, WHOSE TOTAL THE SHARES BELOW ARE OF");
	screen_row(&screen, &sandwich.focus, sandwich.blamer.totals.sum, 0, NULL);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		write_side(&screen, &sandwich, side);
		ranking_done(&sandwich.sides[side]);
	}
	blamer_done(&sandwich.blamer);
}
