#include "format/overview/owners.h"

#include <string.h>

#include "base/utf8.h"
#include "profile/identity.h"

static char *join_roots(const struct blamer *blamer, struct stack stack)
{
	size_t depth = blamer_owner_depth(blamer, stack);
	char *text = xstrdup(depth ? blamer_name_at(blamer, stack, 0) : "all");

	for (size_t i = 1; i < depth; i++) {
		AUTO(free) char *outer = text;

		text = xasprintf("%s;%s", outer, blamer_name_at(blamer, stack, i));
	}
	return text;
}

char *owner_of(const struct blamer *blamer, struct stack stack)
{
	struct identity identity = identity_of_labels(blamer->profile, stack.labels_id);
	AUTO(free) char *roots = join_roots(blamer, stack);
	const char *place = identity.pod ?: identity.container;

	/* Any other roots are those that were asked for. */
	if (!identity.comm || strcmp(roots, identity.comm) != 0)
		return TAKE(roots);

	char *text = xasprintf("%s%s%s", identity_app(&identity), place ? " in " : "", place ?: "");
	utf8_make_printable(text, strlen(text));
	return text;
}
