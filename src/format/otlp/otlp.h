/*
 * Writes OpenTelemetry's profiles, as the body of one export request. A failed write shows in
 * ferror(out).
 */
#pragma once

#include "profile/profile.h"

void otlp_write(const struct profile *profile, FILE *out);

/* With attributes for its resource. */
void otlp_write_resource(const struct profile *profile, const struct label *attributes,
			 size_t attribute_count, FILE *out);
