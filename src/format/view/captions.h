/*
 * What people see of a frame. Frames that differ only in what is not shown, such as their
 * addresses, have one caption. Texts are printable UTF-8, which each format still has to escape.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

struct caption {
	const char *text; /* "total (cart.c:12)" */
	enum frame_kind kind;
};

struct captions {
	struct intern set; /* the kind, as a byte, and then the text */
	VECTOR(uint32_t) of_frame; /* caption ids, by frame id */
};

void captions_init(struct captions *captions, const struct profile *profile);
void captions_done(struct captions *captions);

size_t captions_count(const struct captions *captions);
struct caption captions_get(const struct captions *captions, uint32_t caption_id);
