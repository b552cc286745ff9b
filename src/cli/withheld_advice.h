/* Says where a CPU quota or the hypervisor has taken enough time to matter. */
#pragma once

#include "profile/summary.h"

void withheld_advice_give(const struct summary *summary);
