/* What protobuf-c makes of the .proto files, compiled with the flags of each kind of build. */
#include <otlp.pb-c.c> /* NOLINT(bugprone-suspicious-include) */
#include <pprof.pb-c.c> /* NOLINT(bugprone-suspicious-include) */
