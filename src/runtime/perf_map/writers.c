#include "runtime/perf_map/writers.h"

const struct runtime node_runtime = {
	.name = "node",
	.file_names = { "node", "nodejs", "libnode.so*" },
	.advice = "start node with --perf-basic-prof --interpreted-frames-native-stack",
};

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.file_names = { "libcoreclr.so" },
	.advice = "start it with DOTNET_PerfMapEnabled=1",
};

bool perf_map_is_writer(const char *path)
{
	return runtime_has_file_name(&node_runtime, path) ||
	       runtime_has_file_name(&dotnet_runtime, path);
}
