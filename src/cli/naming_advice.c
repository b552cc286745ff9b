#include "cli/naming_advice.h"

#include <string.h>

#include "base/log.h"
#include "format/view/ranking.h"
#include "profile/counts.h"
#include "profile/waits.h"

#define MAX_PROCESSES 3
#define HEAVY_ONE_IN 10 /* of the profile */
#define NOTABLE_ONE_IN 5 /* of the process */
#define LEAST_COUNT 20

/* The file of the innermost user frame, if that has no name. From malloc(). */
static char *unnamed_file(const struct profile *profile, struct stack stack)
{
	for (size_t i = stack.depth; i-- > 0;) {
		struct frame frame = profile_frame(profile, frame_path_at(stack.frames, i));
		const char *plus = strstr(frame.name, "+0x");

		if (frame.kind == FRAME_KERNEL || frame.kind == FRAME_MARKER)
			continue;
		/* No package has the symbols of [vdso] and the like. */
		if (!frame.unnamed || !plus || frame.name[0] == '[')
			break;
		return xstrndup(frame.name, (size_t)(plus - frame.name));
	}
	return NULL;
}

static const char *process_of(const struct profile *profile, struct stack stack)
{
	size_t roots = profile_root_count(profile, stack);

	return profile_label_text(profile, stack.labels_id, LABEL_PROCESS)
		       ?: roots
			  ? profile_frame(profile, frame_path_at(stack.frames, roots - 1)).name
			  : "";
}

static void advise(const struct ranked *process, const struct ranked *file)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	log_info(
		"%s: %.0f%% of its time is in %s, without names; install its debug package (-dbgsym, -debuginfo), %s",
		process->name, 100 * (double)file->count / (double)process->count, file->name,
		servers && *servers ? "or unpack that for --debug-dir" : "or set DEBUGINFOD_URLS");
}

void naming_advice_give(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	struct ranking ranking = { 0 };
	uint64_t total = counts_total(profile);

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = waits_split(profile, profile_stack(profile, id)).own;
		uint32_t process =
			ranking_add(&ranking, RANKING_TOP, process_of(profile, stack), stack);
		AUTO(free) char *file = unnamed_file(profile, stack);

		if (file)
			ranking_add(&ranking, process, file, stack);
	}

	struct ranked_list processes = ranking_children(&ranking, info, RANKING_TOP);
	for (size_t i = 0; i < MIN(processes.count, MAX_PROCESSES); i++) {
		const struct ranked *process = &processes.items[i];
		struct ranked_list files = ranking_children(&ranking, info, process->id);

		if (files.count && process->count >= total / HEAVY_ONE_IN &&
		    files.items->count >= MAX(process->count / NOTABLE_ONE_IN, LEAST_COUNT))
			advise(process, files.items);
		vector_done(&files);
	}
	vector_done(&processes);
	ranking_done(&ranking);
}
