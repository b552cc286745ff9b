/* diff --fail-if-grown: its options, and its verdict in the log. */
#pragma once

#include "cli/options/option.h"
#include "format/filter.h"

#define GATE_FAILED_STATUS 4

/* It starts zeroed. */
struct gate {
	bool is_set;
	double percent;
	struct filter functions;
};

extern const struct option_spec gate_options[];

int gate_check_options(const struct gate *gate, struct error *err);

/* Returns 0, GATE_FAILED_STATUS, or an error if it cannot judge. */
int gate_judge(const struct gate *gate, const struct profile *diff, struct error *err);

void gate_done(struct gate *gate);
