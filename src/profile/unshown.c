#include "profile/unshown.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Each call is four lines of the text. */
bool unshown_append(char text[PROFILE_MAX_NAME_BYTES + 1], struct unshown_call call)
{
	const char *file = call.file ?: "";
	size_t used = strlen(text), room = PROFILE_MAX_NAME_BYTES + 1 - used;

	if (!call.function || !call.function[0] || strchr(call.function, '\n') ||
	    strchr(file, '\n'))
		return false;
	return (size_t)snprintf(text + used, room, "%s\n%s\n%" PRIu32 "\n%" PRIu32 "\n",
				call.function, file, call.line, call.start_line) < room;
}

void unshown_unfold(const char *text, struct unshown_calls *out)
{
	char *rest = out->text;

	snprintf(out->text, sizeof(out->text), "%s", text);
	for (out->count = 0; out->count < UNSHOWN_MAX_CALLS; out->count++) {
		const char *function = strsep(&rest, "\n"), *file = strsep(&rest, "\n");
		const char *line = strsep(&rest, "\n"), *start_line = strsep(&rest, "\n");

		if (!rest)
			break;
		out->items[out->count] =
			(struct unshown_call){ function, file[0] ? file : NULL,
					       (uint32_t)strtoul(line, NULL, 10),
					       (uint32_t)strtoul(start_line, NULL, 10) };
	}
}

struct frame unshown_frame(struct frame holder, const struct unshown_calls *calls, size_t index)
{
	const struct unshown_call *call = &calls->items[index];

	return (struct frame){ .name = call->function,
			       .kind = index ? FRAME_INLINED : holder.kind,
			       .file = call->file,
			       .line = call->line,
			       .start_line = call->start_line,
			       .mapping_id = holder.mapping_id,
			       .address = holder.address };
}
