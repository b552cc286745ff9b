/*
 * The files that stand in for the binaries of saved profiles, by build id. Each is looked for once.
 * One thread at a time may use the set.
 */
#pragma once

#include "base/intern.h"
#include "files/debug_search.h"

struct stand_in {
	char *path; /* of the binary, as a profile first gave it */
	const char *build_id;
	struct binary *binary; /* or NULL */
	bool was_sought;
	bool left_unnamed, is_other_build; /* the user's notes */
};

/* It starts zeroed but for the policy, and must not move. */
struct stand_ins {
	struct debug_policy policy;
	struct intern build_ids;
	VECTOR(struct stand_in *) list; /* in that order */
	size_t open_count;
};

/* Never NULL. Its binary is good until the next stand_ins_trim(). May wait for a download. */
struct stand_in *stand_ins_find(struct stand_ins *set, const char *build_id, const char *path);

/* Closes them all if many are open, as after the many releases in an old folder. */
void stand_ins_trim(struct stand_ins *set);

void stand_ins_done(struct stand_ins *set);
