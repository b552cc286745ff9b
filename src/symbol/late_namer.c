#include "symbol/late_namer.h"

#include <string.h>

#include "base/log.h"
#include "base/plural.h"
#include "base/table.h"
#include "files/stand_ins.h"
#include "profile/renaming.h"
#include "profile/unshown.h"

#define MAX_LOGGED_FILES 5

struct late_namer {
	struct source_detail detail;

	pthread_mutex_t lock;
	struct stand_ins stand_ins;
	struct profile *answers; /* has only the symbolizer's frames */
	struct symbolizer *symbolizer;
	struct frame_ids answer;
	size_t foreign_files;
};

/* How the functions that a recording could not name compare with the symbols of a stand-in. */
struct fit {
	struct stand_in *stand_in; /* NULL until a frame needs it */
	size_t same_starts, other_starts;
};

struct late_namer *late_namer_new(struct debug_folders folders, struct source_detail detail)
{
	struct late_namer *namer = xzalloc(sizeof(*namer));
	bool wants_source = detail.inlines || detail.lines;

	namer->detail = detail;
	pthread_mutex_init(&namer->lock, NULL);
	namer->stand_ins.policy = (struct debug_policy){ folders, wants_source };
	namer->answers = profile_new(SIZE_MAX);
	/* Both, since a frame may have been recorded with the one that is not asked for now. */
	namer->symbolizer =
		symbolizer_new(namer->answers, (struct source_detail){ .inlines = wants_source,
								       .lines = wants_source });
	return namer;
}

void late_namer_free(struct late_namer *namer)
{
	if (!namer)
		return;
	symbolizer_free(namer->symbolizer);
	profile_free(namer->answers);
	vector_done(&namer->answer);
	stand_ins_done(&namer->stand_ins);
	pthread_mutex_destroy(&namer->lock);
	free(namer);
}

static bool needs_file(const struct late_namer *namer, const struct profile *profile,
		       struct frame frame)
{
	return frame.kind == FRAME_NATIVE && frame.mapping_id != PROFILE_NONE && !frame.unshown &&
	       (frame.unnamed || namer->stand_ins.policy.wants_source) &&
	       profile_mapping(profile, frame.mapping_id).build_id[0];
}

/* Of "file+0x1a0": where its unwind entry starts, or the frame's address if it had none. */
static uint64_t recorded_start_vaddr(struct frame frame)
{
	const char *plus = strrchr(frame.name, '+');

	return plus ? strtoull(plus + 1, NULL, 16) : frame.address;
}

static void compare_start(struct fit *fit, struct frame frame, struct table *compared)
{
	uint64_t key[] = { frame.mapping_id, recorded_start_vaddr(frame) };
	bool is_new;

	if (key[1] == frame.address)
		return;
	table_insert(compared, key, &is_new);
	if (!is_new)
		return;

	struct binary_function function = binary_function_at(fit->stand_in->binary, frame.address);

	fit->same_starts += function.name && function.start_vaddr == key[1];
	fit->other_starts += function.name && function.start_vaddr != key[1];
}

/* By mapping id. From malloc(). */
static struct fit *find_files(struct late_namer *namer, const struct profile *profile)
{
	struct fit *fits = xcalloc(profile_mapping_count(profile) + 1, sizeof(*fits));
	struct table compared = TABLE_OF(uint64_t[2], bool);

	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);
		struct fit *fit = &fits[frame.mapping_id];

		if (!needs_file(namer, profile, frame))
			continue;
		if (!fit->stand_in) {
			struct profile_mapping mapping = profile_mapping(profile, frame.mapping_id);

			fit->stand_in =
				stand_ins_find(&namer->stand_ins, mapping.build_id, mapping.path);
		}
		if (frame.unnamed && fit->stand_in->binary)
			compare_start(fit, frame, &compared);
	}
	table_done(&compared);
	return fits;
}

/* Some build systems give every build one id. One odd start may be assembly with two entries. */
static bool is_other_build(const struct fit *fit)
{
	return fit->other_starts > MAX(fit->same_starts, 1);
}

/* A debug file lacks the unwind entries that end a label's reach, but the recording had them. */
static bool is_past_label(struct binary *binary, struct frame frame)
{
	struct binary_function function = binary_function_at(binary, frame.address);

	return function.is_label && function.start_vaddr < recorded_start_vaddr(frame);
}

/* These fill calls, outermost first, and return their number. */
static size_t ask_file(struct late_namer *namer, const struct fit *fit, struct frame frame,
		       struct frame calls[SOURCE_MAX_FRAMES])
{
	struct stand_in *stand_in = fit->stand_in;
	const struct user_frame question = { .code = { CODE_BINARY, stand_in->binary, frame.address,
						       .path = stand_in->path } };

	stand_in->is_other_build |= is_other_build(fit);
	if (!stand_in->binary || is_other_build(fit) ||
	    (frame.unnamed && is_past_label(stand_in->binary, frame)))
		return 0;
	namer->answer.count = 0;
	symbolizer_append_user(namer->symbolizer, &question, 1, &namer->answer);

	size_t count = MIN(namer->answer.count, SOURCE_MAX_FRAMES);

	for (size_t i = 0; i < count; i++)
		calls[i] = profile_frame(namer->answers, namer->answer.items[i]);
	return count;
}

static size_t unfold(struct frame frame, struct unshown_calls *room,
		     struct frame calls[SOURCE_MAX_FRAMES])
{
	unshown_unfold(frame.unshown, room);

	size_t count = MIN(room->count, SOURCE_MAX_FRAMES);

	for (size_t i = 0; i < count; i++)
		calls[i] = unshown_frame(frame, room, i);
	return count;
}

/* A name that was recorded stays, and so does detail that was. Returns whether it has a name. */
static bool settle(const struct late_namer *namer, struct renaming *renaming, uint32_t frame_id,
		   struct frame *calls, size_t count)
{
	struct frame old = profile_frame(renaming->copier.from, frame_id);
	bool has_source = count > 1 || (count && calls[0].line);
	bool gains_name = old.unnamed && count && !calls[0].unnamed;

	if (!gains_name && !has_source)
		return !old.unnamed;
	if (!gains_name) {
		calls[0].name = old.name;
		calls[0].unnamed = old.unnamed;
	}
	for (size_t i = 0; i < count && !namer->detail.lines && !old.line; i++) {
		calls[i].file = NULL;
		calls[i].line = calls[i].start_line = 0;
	}
	if (!has_source) {
		calls[0].file = old.file;
		calls[0].line = old.line;
	}
	renaming_set(renaming, frame_id, calls, count);
	return !calls[0].unnamed;
}

static void name_frames(struct late_namer *namer, struct renaming *renaming)
{
	const struct profile *profile = renaming->copier.from;
	const struct profile_info *info = profile_info(profile);
	struct frame calls[SOURCE_MAX_FRAMES];
	struct unshown_calls room;

	LOCK_SCOPE(&namer->lock);
	if (info->hides_source || (!info->event && !profile_mapping_count(profile))) {
		namer->foreign_files++;
		return;
	}
	stand_ins_trim(&namer->stand_ins);

	AUTO(free) struct fit *fits = find_files(namer, profile);

	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);
		const struct fit *fit = &fits[frame.mapping_id];

		if (frame.unshown && namer->stand_ins.policy.wants_source)
			settle(namer, renaming, id, calls, unfold(frame, &room, calls));
		else if (needs_file(namer, profile, frame) &&
			 !settle(namer, renaming, id, calls, ask_file(namer, fit, frame, calls)))
			fit->stand_in->left_unnamed = true;
	}
}

void late_namer_apply(struct late_namer *namer, struct profile **profile, bool drops_addresses)
{
	struct renaming renaming;

	renaming_init(&renaming, *profile, drops_addresses);
	renaming.adds_inlined = namer->detail.inlines;
	name_frames(namer, &renaming);
	renaming_finish(&renaming, profile);
}

void late_namer_log_gaps(const struct late_namer *namer)
{
	size_t count = 0;

	if (namer->foreign_files)
		log_warning(
			"%zu file%s had no addresses to name; only pprof that hostprof recorded has them",
			namer->foreign_files, plural(namer->foreign_files));
	vector_for_each(item, &namer->stand_ins.list) {
		const struct stand_in *stand_in = *item;

		if (stand_in->is_other_build)
			log_warning(
				"%s: the debug file has its build id, %s, but other functions; give that of the build that ran",
				stand_in->path, stand_in->build_id);
		else if (stand_in->left_unnamed && stand_in->path[0] == '/' &&
			 (count++ < MAX_LOGGED_FILES || log_is_verbose()))
			log_info("%s still has unnamed frames; its build id is %s", stand_in->path,
				 stand_in->build_id);
	}
	if (count > MAX_LOGGED_FILES && !log_is_verbose())
		log_info("%zu files have unnamed frames in all; -v lists them", count);
}
