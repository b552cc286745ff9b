#include "runtime/table.h"

#include "runtime/beam/beam.h"
#include "runtime/cpython/cpython.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/luajit/luajit.h"
#include "runtime/perf_map/perf_map.h"
#include "runtime/perl/perl.h"
#include "runtime/php/php.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtime_table[] = {
	&cpython_runtime,
	&ruby_runtime,
	&php_runtime,
	&perl_runtime,
	&luajit_runtime,
	&v8_runtime,
	&beam_runtime,
	&dotnet_runtime,
	&hotspot_runtime,
	&perf_map_runtime, /* last, since it names only what the others have left */
	NULL,
};
