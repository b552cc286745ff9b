#include "runtime/perf_map/writers.h"

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.file_names = { "libcoreclr.so" },
	.advice = "start it with DOTNET_PerfMapEnabled=1",
};
