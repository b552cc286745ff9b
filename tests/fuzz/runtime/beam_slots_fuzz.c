/* The code of an Erlang function, on both architectures. */
#include "../fuzz.h"
#include "event/sample.h"
#include "runtime/beam/slots.h"

#define MOST_SLOTS 1024

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor code = cursor_over(data, size);
	uint64_t registers[SAMPLE_MAX_REGISTERS] = { [2] = cursor_u16(&code) };

	registers[5] = cursor_u16(&code);
	FUZZ_CHECK(beam_x86_count_slots(code, registers, 8) <= MOST_SLOTS);
	FUZZ_CHECK(beam_arm64_count_slots(code) <= MOST_SLOTS);
	return 0;
}
