/* Holds the rules that are traced from code against those that its compiler states. */
#pragma once

#include "unwind/trace/rule.h"

struct tally {
	size_t right, wrong, unanswered;
};

/* Just after a register is saved or restored, it is in both places. */
static inline bool agrees_on(struct value got, const struct cfi_row *want, struct code_site site,
			     unsigned int number)
{
	const struct cfi_rule *stated = &want->registers[number];

	if (got.kind != VALUE_LOADED)
		return got.kind != VALUE_FIRST || stated->kind != CFI_AT_OFFSET || !site.is_return;
	return got.base != want->cfa.base_register ||
	       (stated->kind == CFI_AT_OFFSET && got.slot == want->cfa.offset + stated->offset);
}

static inline void infer_at(const struct architecture *arch, struct code_site site,
			    struct tally *tally)
{
	struct code_reader code = code_reader_of(site.binary);
	struct traced_rule got;
	struct cfi_row want;

	if (binary_cfi_at(site.binary, code_site_instruction(site), &want) < 0 ||
	    want.cfa.kind != CFI_IS_REGISTER)
		return;
	/* A jump that is followed at the sample has no rule to compare. */
	if (!arch->infer_rule(arch, &code, 0, site, &got) || got.may_jump) {
		tally->unanswered++;
		return;
	}
	if (got.sp.kind != VALUE_FIRST || got.sp.base != want.cfa.base_register)
		return; /* both may be right */

	bool is_right = got.sp.offset == want.cfa.offset &&
			agrees_on(got.pc, &want, site, want.return_register);
	for (uint32_t left = arch->preserved; left; left &= left - 1) {
		unsigned int number = __builtin_ctz(left);
		struct value value = traced_rule_value(&got, number);
		/* GCC tells late of the others' saves, and skips the loads of those that are
		 * unchanged. */
		bool can_tell =
			number == arch->fp || (value.kind == VALUE_LOADED &&
					       want.registers[number].kind == CFI_AT_OFFSET);

		is_right &= !can_tell || agrees_on(value, &want, site, number);
	}
	*(is_right ? &tally->right : &tally->wrong) += 1;
}
