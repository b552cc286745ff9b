/* The labels that say which process, thread, container and pod a stack is of. */
#pragma once

#include "container/table.h"
#include "pipeline/traced_sample.h"
#include "profile/profile.h"

/* The id of the labels of a sample. container is NULL outside one. */
uint32_t labels_intern(struct profile *profile, const struct sample_origin *origin,
		       const struct container *container);
