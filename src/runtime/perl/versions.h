/* What differs between the versions of Perl. */
#pragma once

#include "runtime/perl/layout.h"

/* That of a build with threads, without its addresses. NULL for a version that is not known. */
const struct perl_layout *perl_layout_of(unsigned int version);
