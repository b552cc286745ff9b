/* What Pyroscope and Parca both take: labels as Prometheus has them, and a pprof without times. */
#pragma once

#include "agent/push/protocol.h"

struct series_label {
	char *name, *value;
};

struct push_series {
	VECTOR(struct series_label) labels;
	struct bytes pprof; /* gzipped */
	size_t plain_bytes;
};

struct push_series push_series_of(const struct profile *part, const struct push_service *service);

void auto_push_series_done(struct push_series *series);
