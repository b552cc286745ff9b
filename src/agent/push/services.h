/* Sorts a profile's stacks by service, which is what profile stores index them by. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/* The stacks of one container, or of the host's processes of one name. */
struct push_service {
	char *name;
	const struct profile *profile;
	uint32_t labels_id; /* of one of its stacks */
	const struct label *user_labels;
	size_t user_label_count;
	VECTOR(uint32_t) stack_ids;
};

struct push_services {
	struct push_service *items; /* as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

/* A user's label service_name or service.name names every service. */
struct push_services push_services_of(const struct profile *profile,
				      const struct label *user_labels, size_t user_label_count);
void push_services_done(struct push_services *services);

/* Its name in its pod, or else the runtime's name for it, or NULL. */
const char *push_container_name(const struct profile *profile, uint32_t labels_id);
