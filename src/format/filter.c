#include "format/filter.h"

#include <errno.h>
#include <string.h>

#include "format/collapsed/collapsed.h"
#include "profile/copy.h"
#include "profile/waits.h"

#define FLAGS (REG_EXTENDED | REG_NOSUB)

enum {
	INCLUDED = 1,
	EXCLUDED = 2
};

struct judged_frame {
	char *text;
	unsigned int matches;
};

struct judge {
	const struct filter *filter;
	VECTOR(struct judged_frame) frames; /* by id */
	VECTOR(char) line;
};

static bool compiles(const char *text)
{
	regex_t regex;

	if (regcomp(&regex, text, FLAGS) != 0)
		return false;
	regfree(&regex);
	return true;
}

/*
 * regexec() starts afresh at each byte, which is quadratic for "f.*z". From an anchor it makes one
 * pass. The added group would upset a back-reference, or a ')' that stands for itself,
 * and with a counted repeat the automaton would get too many states.
 */
static char *for_one_pass(const char *text)
{
	AUTO(free) char *opened = xasprintf("(%s", text);

	/* "[runnable]" is a set of letters too, which nearly every frame has one of. */
	if (profile_marker_named(text) != MARKER_NONE)
		return xasprintf("\\%s", text);
	if (!strpbrk(text, "*+") || strchr(text, '{'))
		return xstrdup(text);
	for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
		if (at[1] >= '1' && at[1] <= '9')
			return xstrdup(text);
	}
	return compiles(text) && !compiles(opened) ? xasprintf("^.*(%s)", text) : xstrdup(text);
}

int filter_add(struct filter *filter, const char *text, bool excludes, struct error *err)
{
	AUTO(free) regex_t *regex = xzalloc(sizeof(*regex));
	AUTO(free) char *pattern = for_one_pass(text);
	int code = regcomp(regex, pattern, FLAGS);

	if (code != 0) {
		char reason[128];

		regerror(code, regex, reason, sizeof(reason));
		return error_usage(err, -EINVAL, "'%s' is no regular expression: %s", text, reason);
	}
	/* Only these can match a semicolon. Other patterns are tried once a frame, not a stack. */
	vector_push(&filter->patterns, (struct filter_pattern){ TAKE(regex), excludes,
								strpbrk(text, ";.[\\") != NULL });
	filter->has_inclusion |= !excludes;
	return 0;
}

void filter_done(struct filter *filter)
{
	vector_for_each(pattern, &filter->patterns) {
		regfree(pattern->regex);
		free(pattern->regex);
	}
	vector_done(&filter->patterns);
}

static unsigned int effect_of(const struct filter_pattern *pattern)
{
	return pattern->excludes ? EXCLUDED : INCLUDED;
}

static unsigned int match(const struct filter_pattern *pattern, const char *text)
{
	return regexec(pattern->regex, text, 0, NULL, 0) == 0 ? effect_of(pattern) : 0;
}

bool filter_matches_name(const struct filter *filter, const char *name, enum frame_kind kind)
{
	AUTO(free) char *bare = xstrndup(name, strlen(name) - strlen(frame_styles[kind].suffix));

	vector_for_each(pattern, &filter->patterns) {
		if (match(pattern, name) || match(pattern, bare))
			return true;
	}
	return false;
}

static void judge_done(struct judge *judge)
{
	vector_for_each(frame, &judge->frames)
		free(frame->text);
	vector_done(&judge->frames);
	vector_done(&judge->line);
}

static void judge_frames(struct judge *judge, const struct profile *profile)
{
	struct captions captions;

	vector_reserve(&judge->frames, profile_frame_count(profile));
	captions_init(&captions, profile);
	vector_for_each(id, &captions.of_frame) {
		struct caption caption = captions_get(&captions, *id);
		struct judged_frame frame = { .text = collapsed_frame_text(caption) };

		vector_for_each(pattern, &judge->filter->patterns)
			frame.matches |= match(pattern, frame.text) | match(pattern, caption.text);
		vector_push(&judge->frames, frame);
	}
	captions_done(&captions);
}

static const char *line_of(struct judge *judge, struct stack stack)
{
	judge->line.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		const char *text = judge->frames.items[frame_path_at(stack.frames, i)].text;
		size_t len = strlen(text);

		vector_reserve(&judge->line, judge->line.count + len + 1);
		memcpy(judge->line.items + judge->line.count, text, len + 1);
		judge->line.count += len + 1;
		if (i + 1 < stack.depth)
			judge->line.items[judge->line.count - 1] = ';';
	}
	return stack.depth ? judge->line.items : "";
}

static bool stays(struct judge *judge, struct stack stack)
{
	unsigned int matches = judge->filter->has_inclusion ? 0 : INCLUDED;

	for (size_t i = 0; i < stack.depth; i++)
		matches |= judge->frames.items[frame_path_at(stack.frames, i)].matches;
	vector_for_each(pattern, &judge->filter->patterns) {
		if (pattern->may_span_frames && !(matches & (EXCLUDED | effect_of(pattern))))
			matches |= match(pattern, line_of(judge, stack));
	}
	return matches == INCLUDED;
}

struct profile *filter_apply(const struct filter *filter, const struct profile *profile)
{
	struct judge judge = { .filter = filter };
	struct copier copier;

	judge_frames(&judge, profile);
	copier_init(&copier, copy_empty(profile), profile);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		if (stays(&judge, profile_stack(profile, id)))
			copier_add(&copier, profile_stack(profile, id));
	}
	copier_add_times(&copier);
	copier_done(&copier);
	judge_done(&judge);
	return copier.to;
}

/* Without these, a stack would no longer say whose it is, whether it waited, or who woke it. */
static bool gives_shape(const struct profile *profile, struct stack stack, size_t place)
{
	enum marker marker = profile_marker_at(profile, stack, place);

	return waits_is_kind(marker) || marker == MARKER_WOKEN_BY || marker == MARKER_INTERRUPT ||
	       profile_frame(profile, frame_path_at(stack.frames, place)).kind == FRAME_ROOT;
}

struct profile *filter_hide(const struct filter *filter, const struct profile *profile)
{
	struct judge judge = { .filter = filter };
	struct copier copier;

	judge_frames(&judge, profile);
	copier_init(&copier, copy_empty(profile), profile);
	copier.drops_addresses =
		true; /* an inlined frame may lose the one that it shares them with */
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		copier.stack.count = 0;
		for (size_t i = 0; i < stack.depth; i++) {
			uint32_t frame_id = frame_path_at(stack.frames, i);

			if (!judge.frames.items[frame_id].matches || gives_shape(profile, stack, i))
				vector_push(&copier.stack, copier_frame(&copier, frame_id));
		}
		copier_add_onto(&copier, stack, stack.depth);
	}
	copier_add_times(&copier);
	copier_done(&copier);
	judge_done(&judge);
	return copier.to;
}
