#include "format/view/captions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

#define SOURCE_BYTES (PROFILE_MAX_NAME_BYTES + sizeof(" (:4294967295)"))

/* " (cart.c:12)", " (cart.c)" or nothing. */
static void describe_source(struct frame frame, char text[SOURCE_BYTES])
{
	text[0] = '\0';
	if (!frame.file)
		return;

	const char *slash = strrchr(frame.file, '/');
	const char *base = slash ? slash + 1 : frame.file;

	if (frame.line)
		snprintf(text, SOURCE_BYTES, " (%s:%" PRIu32 ")", base, frame.line);
	else
		snprintf(text, SOURCE_BYTES, " (%s)", base);
}

static uint32_t add_caption(struct captions *captions, struct frame frame)
{
	char source[SOURCE_BYTES], key[1 + PROFILE_MAX_NAME_BYTES + SOURCE_BYTES];
	char *text = key + 1;

	key[0] = (char)frame.kind;
	describe_source(frame, source);
	snprintf(text, sizeof(key) - 1, "%s%s", frame.name[0] ? frame.name : "[unnamed]", source);
	utf8_make_printable(text, strlen(text));
	return intern_add(&captions->set, key, 1 + strlen(text));
}

void captions_init(struct captions *captions, const struct profile *profile)
{
	*captions = (struct captions){ 0 };
	vector_reserve(&captions->of_frame, profile_frame_count(profile));
	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);

		if (profile_info(profile)->hides_source)
			frame.file = NULL;
		vector_push(&captions->of_frame, add_caption(captions, frame));
	}
}

void captions_done(struct captions *captions)
{
	intern_done(&captions->set);
	vector_done(&captions->of_frame);
}

size_t captions_count(const struct captions *captions)
{
	return intern_count(&captions->set);
}

struct caption captions_get(const struct captions *captions, uint32_t caption_id)
{
	const char *key = intern_get(&captions->set, caption_id).bytes;

	return (struct caption){ .text = key + 1, .kind = (enum frame_kind)key[0] };
}
