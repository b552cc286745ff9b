#include "profile/identity.h"

#include <string.h>

static const struct {
	const char *key;
	size_t offset;
} texts[] = {
#define X(member, key) { key, offsetof(struct identity, member) },
	FOR_EACH_IDENTITY_TEXT(X)
#undef X
};

uint32_t identity_intern(struct profile *profile, const struct identity *identity)
{
	struct label labels[1 + ARRAY_SIZE(texts)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = *(const char *const *)((const char *)identity + texts[i].offset);

		if (text && texts[i].offset != offsetof(struct identity, host))
			labels[count++] = (struct label){ .key = texts[i].key, .text = text };
		if (texts[i].offset == offsetof(struct identity, comm))
			labels[count++] =
				(struct label){ .key = LABEL_PID, .number = identity->pid };
	}
	return profile_intern_labels(profile, labels, count);
}

struct identity identity_of_labels(const struct profile *profile, uint32_t labels_id)
{
	struct identity identity = { .host = profile_info(profile)->host };

	/* Of two with one key, the first counts. */
	for (size_t place = profile_label_count(profile, labels_id); place-- > 0;) {
		struct label label = profile_label(profile, labels_id, place);

		if (strcmp(label.key, LABEL_PID) == 0)
			identity.pid = label.text ? strtoll(label.text, NULL, 10) : label.number;
		for (size_t i = 0; label.text && i < ARRAY_SIZE(texts); i++) {
			if (strcmp(label.key, texts[i].key) == 0)
				*(const char **)((char *)&identity + texts[i].offset) = label.text;
		}
	}
	return identity;
}
