/* Filters on whose a sample is. Every kind that is given must match, and one of each is enough. */
#pragma once

#include "base/error.h"
#include "profile/identity.h"

enum selector_kind {
	SELECT_PID,
	SELECT_COMM, /* a glob, as are the next two */
	SELECT_APP,
	SELECT_UNIT, /* with or without ".service" */
	SELECT_CGROUP, /* a path, and those below it */
	SELECT_CONTAINER, /* a name, an id, or the first 12 or more digits of one */
	SELECT_POD, /* [NAMESPACE/]GLOB */
	SELECT_HOST, /* a glob */
	SELECTOR_KIND_COUNT
};

/* It starts zeroed. */
struct selector {
	VECTOR(char *) patterns[SELECTOR_KIND_COUNT];
};

/* Copies the pattern. Refuses one that nothing could match. */
int selector_add(struct selector *selector, enum selector_kind kind, const char *pattern,
		 struct error *err);
void selector_done(struct selector *selector);

bool selector_is_set(const struct selector *selector);

static inline bool selector_has(const struct selector *selector, enum selector_kind kind)
{
	return selector->patterns[kind].count;
}

static inline bool selector_has_containers(const struct selector *selector)
{
	return selector_has(selector, SELECT_CONTAINER) || selector_has(selector, SELECT_POD);
}

static inline bool selector_has_services(const struct selector *selector)
{
	return selector_has(selector, SELECT_APP) || selector_has(selector, SELECT_UNIT);
}

/* Whether it may take a container's name to pass, and not just its id. */
bool selector_uses_container_names(const struct selector *selector);

/* Whether a container's name may have been meant as an id. */
bool selector_has_short_id(const struct selector *selector);
#define SELECTOR_SHORT_ID_ADVICE \
	"no container has that name; an id needs 12 digits or more, as docker ps shows it"

bool selector_passes(const struct selector *selector, const struct identity *identity);

/* By these two kinds alone. */
bool selector_passes_container(const struct selector *selector, const struct identity *identity);
bool selector_passes_service(const struct selector *selector, const struct identity *identity);
