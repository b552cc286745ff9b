/* Whose a sample is. Labels store it, root frames show it, and filters judge it. */
#pragma once

#include "profile/profile.h"

/* Each gives the member and the label's key, which is OpenTelemetry's where it has one. */
#define FOR_EACH_IDENTITY_TEXT(X)             \
	X(comm, LABEL_PROCESS)                \
	X(thread, LABEL_THREAD)               \
	X(app, LABEL_APP)                     \
	X(unit, LABEL_UNIT)                   \
	X(cgroup, LABEL_CGROUP)               \
	X(container_id, LABEL_CONTAINER_ID)   \
	X(container, LABEL_CONTAINER)         \
	X(image, LABEL_IMAGE)                 \
	X(pod_namespace, LABEL_NAMESPACE)     \
	X(pod, LABEL_POD)                     \
	X(pod_uid, LABEL_POD_UID)             \
	X(pod_container, LABEL_POD_CONTAINER) \
	X(host, LABEL_HOST)

/* The texts are borrowed, and NULL where they are not known. */
struct identity {
#define X(member, key) const char *member; /* NOLINT(bugprone-macro-parentheses) */
	FOR_EACH_IDENTITY_TEXT(X)
#undef X
	int64_t pid;
	int64_t tid, cpu; /* no label stores these */
};

/* The id of its labels. The host is left out, since a recording's profile names that itself. */
uint32_t identity_intern(struct profile *profile, const struct identity *identity);

/* Without a label for it, the host is that of the profile. */
struct identity identity_of_labels(const struct profile *profile, uint32_t labels_id);

/* For one that was stored without an app, the name of the process stands in. May be NULL. */
static inline const char *identity_app(const struct identity *identity)
{
	return identity->app ?: identity->comm;
}
