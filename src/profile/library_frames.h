/* Tells the frames of a language's own library from those of an application, by name or by file. */
#pragma once

#include "profile/profile.h"

bool library_has_frame(const struct profile *profile, struct frame frame);
