#include "runtime/table.h"

#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/perf_map/perf_map.h"
#include "runtime/perf_map/writers.h"

const struct runtime *const runtime_table[] = {
	&cpython_runtime,
	&node_runtime,
	&dotnet_runtime,
	&hotspot_runtime,
	&perf_map_runtime, /* last, since it names only what the others have left */
	NULL,
};
