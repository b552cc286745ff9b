/* Says, for each heavy process that runs in code without names, what would name it. */
#pragma once

#include "profile/profile.h"

void naming_advice_give(const struct profile *profile);
