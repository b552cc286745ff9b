/*
 * Keeps one owner's files from holding up the samples of all others.
 *
 * An owner is a container, or on the host a family of processes. What is read and derived for its
 * samples is its debt, which time pays off. Once a large debt makes others wait, each of its
 * samples gets only a little of such work. That is enough for small programs, and the frames of
 * large ones show file and offset for a while. Each thread that reads files has its own.
 */
#pragma once

#include "base/table.h"
#include "pipeline/traced_sample.h"
#include "process/process.h"

struct fair_share {
	struct table debts; /* by owner */
	pid_t last_pid;
	uint64_t last_company_ns; /* when the samples last changed from one process to another */
	uint64_t owner, allowed; /* of the sample in hand */
};

void fair_share_init(struct fair_share *share);
void fair_share_done(struct fair_share *share);

uint64_t fair_share_owner(const struct process *process);

/* Around all work on one sample. They do not nest. */
void fair_share_begin(struct fair_share *share, uint64_t owner, const struct traced_sample *sample);
void fair_share_end(struct fair_share *share);

/* Forgets those who owe nothing. */
void fair_share_tidy(struct fair_share *share);
