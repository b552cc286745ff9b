#include "unwind/chain_walk.h"

#include "unwind/runtime_stepper.h"

static bool returns_by_link_register(const struct architecture *arch, const struct site_rule *rule)
{
	int offset;

	if (rule->kind == RULE_INFERRED)
		return value_is_first(rule->traced.pc, arch->link_register);
	if (rule->kind == RULE_GO)
		return rule->go.role == GO_PLAIN && !rule->go.sp_delta;
	return rule->kind == RULE_COMPACT && rule->compact.return_register == arch->link_register &&
	       !frame_rule_saves(&rule->compact, arch->link_register, &offset);
}

/* The caller of an innermost function that has not saved the link register, or 0. */
static uint64_t unrecorded_caller(struct walk *walk)
{
	const struct architecture *arch = walk->arch;
	const struct sample *sample = walk->sample;

	if (!arch->link_register || !sample->user_frames.count ||
	    sample->registers[arch->pc] != sample->user_frames.addresses[0])
		return 0;

	struct position position = walk_locate(walk, sample->registers[arch->pc], false);
	if (position.frame.code.kind != CODE_BINARY)
		return 0;

	const struct site_rule *rule =
		rule_cache_rule(&walk->unwinder->rules, arch, position_site(&position));

	return returns_by_link_register(arch, rule) ? sample->registers[arch->link_register] : 0;
}

/* A signal's frame record holds the link register, which the next record may hold as well. */
static bool repeats_after_signal(const struct walk *walk, size_t index)
{
	const struct call_chain *chain = &walk->sample->user_frames;

	return walk->arch->link_register && index + 1 < chain->count &&
	       chain->addresses[index] == chain->addresses[index + 1];
}

/* 32-bit Arm code comes as a lone address without registers. It must not be read as arm64. */
static bool is_foreign_code(const struct walk *walk)
{
	const struct sample *sample = walk->sample;

	return walk->arch->link_register && sample->user_frames.count == 1 &&
	       sample->registers[walk->arch->pc] != sample->user_frames.addresses[0];
}

enum truncation chain_walk(struct walk *walk)
{
	const struct call_chain *chain = &walk->sample->user_frames;
	uint64_t caller = unrecorded_caller(walk);
	bool reached_start = false;

	walk->guessed = true;
	for (size_t i = 0, next = 0; next < chain->count || (i == 1 && caller); i++) {
		uint64_t address = i == 1 && caller ? caller : chain->addresses[next++];
		struct position position = walk_locate(walk, address, i > 0);
		unsigned int traits = is_foreign_code(walk) ? 0 : walk_traits(walk, &position);

		/* Code without frame pointers leads the kernel on into anything. */
		if (i > 0 && !(traits & SITE_RETURNED_TO)) {
			if (reached_start || traits & SITE_PLANTED)
				return TRUNCATION_NONE;
			if (traits & SITE_UNREADABLE)
				return TRUNCATION_FILE_GONE;
			walk->has_refused_frame = position.frame.code.kind == CODE_BINARY &&
						  walk_add_frame(walk, &position);
			return TRUNCATION_FRAME_POINTERS;
		}

		struct runtime_step offer = { .walk = walk, .position = position };
		enum runtime_outcome outcome = runtime_step_offer(&offer);
		if (outcome == RUNTIME_STOPPED)
			return offer.truncation;
		if (outcome == RUNTIME_DECLINED && !walk_add_frame(walk, &position))
			return TRUNCATION_DEPTH_LIMIT;
		if (position.frame.code.kind == CODE_UNMAPPED)
			return TRUNCATION_NO_MAPPING;
		if (traits & SITE_OUTERMOST)
			return TRUNCATION_NONE;
		if (traits & SITE_SIGNAL_RETURN) {
			walk_mark_signal_return(walk, &position);
			next += repeats_after_signal(walk, next);
		}
		reached_start |= (traits & SITE_IN_START_ROUTINE) != 0;
	}
	if (chain->cut)
		return TRUNCATION_DEPTH_LIMIT;
	return reached_start ? TRUNCATION_NONE : TRUNCATION_FRAME_POINTERS;
}

enum truncation chain_walk_recorded(struct walk *walk)
{
	const struct call_chain *chain = &walk->sample->user_frames;

	for (size_t i = 0; i < chain->count; i++) {
		struct position position = walk_locate(walk, chain->addresses[i], true);

		if (!walk_add_frame(walk, &position))
			return TRUNCATION_DEPTH_LIMIT;
		if (position.frame.code.kind == CODE_UNMAPPED)
			return TRUNCATION_NO_MAPPING;
	}
	return chain->cut ? TRUNCATION_DEPTH_LIMIT : TRUNCATION_NONE;
}
