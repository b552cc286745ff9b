/* The labels that say which process, thread, container and pod a stack is of. */
#pragma once

#include "container/table.h"
#include "event/event.h"
#include "profile/profile.h"

/* The id of the labels of an EVENT_SAMPLE. container is NULL outside one. */
uint32_t labels_intern(struct profile *profile, const struct event *event,
		       const struct container *container);
