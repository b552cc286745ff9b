#pragma once

#include <sys/types.h>

#include "bpf/records.h"
#include "event/stack_gap.h"

/* Brings a slot up to date. The sampler may be reading it: at worst, one stack is then cut. */
void stack_gaps_learn(struct thread_gaps *known, pid_t tid, const struct stack_lesson *lesson);
