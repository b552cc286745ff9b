#include "process/text_watch.h"

#include "process/moved_text.h"

#define EAGER_LOOKS 6
#define MAX_DOUBLINGS 8 /* of a pause of a second */

static bool is_or_was_of_file(const struct region *region)
{
	return region->claim || region->may_be_copy;
}

bool text_watch_see(struct text_watch *watch, const struct address_space *space,
		    const struct mapping_event *mapping)
{
	if (mapping->blurred_until_ns || !moved_text_may_be(mapping))
		return false;
	watch->awaits_move |= moved_text_is_likely(mapping);
	if (!address_space_has_within(space, mapping->start, mapping->end, is_or_was_of_file))
		return false;
	watch->is_wanted = true;
	if (text_watch_is_eager(watch))
		watch->next_look_ns = 0;
	return true;
}

bool text_watch_is_eager(const struct text_watch *watch)
{
	return watch->looks < EAGER_LOOKS;
}

bool text_watch_has_doubt(const struct text_watch *watch, const struct address_space *space,
			  const struct sample *sample)
{
	return watch->is_wanted ||
	       (watch->awaits_move && address_space_may_lack_code(space, sample));
}

void text_watch_note_look(struct text_watch *watch, bool is_undecided, uint64_t time_ns)
{
	watch->is_wanted = is_undecided;
	watch->next_look_ns = time_ns;
	if (!text_watch_is_eager(watch))
		watch->next_look_ns += NS_PER_S << MIN(watch->looks - EAGER_LOOKS, MAX_DOUBLINGS);
	watch->looks++;
}
