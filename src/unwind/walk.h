/* What the walk of a copied stack and that of a chain of addresses have in common. */
#pragma once

#include "base/vector.h"
#include "unwind/rule_cache.h"
#include "unwind/unwinder.h"

struct unwinder {
	struct rule_cache rules;
	VECTOR(struct user_frame) frames;
};

struct walk {
	struct unwinder *unwinder;
	const struct architecture *arch;
	const struct sample *sample;
	const struct code_map *code;
	const struct runtime_stepper *runtime; /* or NULL */
	uint64_t code_address_mask;
	uint64_t first_miss_count, missed_address;
	unsigned int page_reads_left; /* of generated code */
	bool guessed, has_refused_frame;
};

/* A frame, and whether its address is a return address less 1. */
struct position {
	struct user_frame frame;
	bool is_return;
};

static inline struct position walk_locate(const struct walk *walk, uint64_t pc, bool is_return)
{
	uint64_t address = (pc & walk->code_address_mask) - is_return;

	return (struct position){ { .address = address,
				    .code = walk->code->locate(walk->code->context, address) },
				  is_return };
}

/* For CODE_BINARY. */
static inline struct code_site position_site(const struct position *position)
{
	const struct code_location *code = &position->frame.code;

	return (struct code_site){ code->binary, code->elf_vaddr + position->is_return,
				   position->is_return };
}

/* False if the walk has had its share of frames, or of work. */
bool walk_add_frame(struct walk *walk, const struct position *position);

/* The last frame is where a signal handler returns to. No call precedes that, so 1 goes back on. */
void walk_mark_signal_return(struct walk *walk, const struct position *position);

/* A set of enum site_trait. Code that we cannot read gets the benefit of the doubt. */
unsigned int walk_traits(struct walk *walk, const struct position *position);
