/*
 * BEAM, the machine of Erlang and Elixir, with its JIT. Each Erlang process has a stack of its own
 * on the heap, which BPF walks. On the thread's stack the JIT has one frame, between the
 * scheduler's function and any C that it calls, and the Erlang frames take the place of that.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime beam_runtime;
