/*
 * Steps from a frame that has no CFI. A guess is taken only if it can be checked, since a stack
 * that is cut short is better than one that lacks a frame unnoticed. Each moves to the caller, or
 * returns false and sets the outcome.
 */
#pragma once

#include "unwind/stack_state.h"

bool stack_guess_by_frame_pointer(struct stack_walk *state, enum truncation otherwise);
/* A runtime has vouched for the frame pointer, so this does not count as a guess. */
bool stack_guess_by_known_record(struct stack_walk *state);
bool stack_guess_without_file(struct stack_walk *state);
bool stack_guess_without_cfi(struct stack_walk *state, struct site_rule rule);
/* For CFI that has led nowhere. Assembly often has the directives, but tells them of no push. */
bool stack_guess_despite_cfi(struct stack_walk *state, enum truncation otherwise);
