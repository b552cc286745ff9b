/* Its multiples are spread evenly, which makes it the factor of cheap hashes. */
#pragma once

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
