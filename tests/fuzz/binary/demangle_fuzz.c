/* A symbol's name. libiberty is not instrumented, so the seeds have to show the way. */
#include "symbol/demangle.h"

#include "../fuzz.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "symbol/native_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *symbol = xstrndup((const char *)data, size);
	AUTO(free) char *name = native_name_of_symbol(symbol);

	FUZZ_CHECK(strlen(name) <= DEMANGLE_MAX_NAME_BYTES + strlen(symbol));
	FUZZ_CHECK(name[0] || !symbol[0]);
	return 0;
}
