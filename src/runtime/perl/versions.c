#include "runtime/perl/versions.h"

#include "base/macros.h"

#define LAYOUT(statement, stack, ...)                                            \
	{                                                                        \
		statement, stack, PERL_INTERPRETER_SAVED, .version = __VA_ARGS__ \
	}

/* clang-format off */
static const struct perl_layout layouts[] = {
	/* statement, stack; version; a hash's extra part; nextstate, require */
	LAYOUT(224, 240, 32,  0, 195, 342),
	LAYOUT(208, 224, 34,  0, 195, 342),
	LAYOUT(208, 224, 36, 32, 195, 342),
	LAYOUT(208, 224, 38, 32, 198, 345),
	LAYOUT(208, 224, 40, 32, 198, 345),
	LAYOUT(208, 224, 42, 32, 202, 349),
	LAYOUT(208, 224, 44, 32, 202, 349),
};
/* clang-format on */

const struct perl_layout *perl_layout_of(unsigned int version)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].version == version)
			return &layouts[i];
	}
	return NULL;
}
