/* The interpreter is a row of codelets, each with a header that gives its size and what it is for.
 */
#include "runtime/hotspot/state.h"

#define MAX_CODELETS 1024
#define DESCRIPTION_BYTES 32

static const char *const continuing[HOTSPOT_CONTINUING_CODELETS] = {
	"return entry points",
	"deoptimization entry points",
};

static void find_codelets(struct hotspot_vm *vm)
{
	uint64_t codelet = vm->facts.interpreter_low, bytes = 1;
	char description[DESCRIPTION_BYTES];

	vm->reader.failed = false;
	for (size_t i = 0; i < MAX_CODELETS && bytes && codelet < vm->facts.interpreter_high; i++) {
		bytes = hotspot_field(vm, codelet, HS_CODELET_BYTES);
		live_reader_string(&vm->reader, hotspot_field(vm, codelet, HS_CODELET_DESCRIPTION),
				   description, sizeof(description));
		for (size_t j = 0; j < ARRAY_SIZE(continuing); j++) {
			if (strcmp(description, continuing[j]) == 0)
				vm->continuing_codelets[j] = (struct remote_span){ codelet, bytes };
		}
		codelet += bytes;
	}
	vm->has_sought_codelets = !vm->reader.outage;
}

bool hotspot_interpreter_awaits_method(struct hotspot_vm *vm, uint64_t pc)
{
	if (!vm->has_sought_codelets)
		find_codelets(vm);
	for (size_t i = 0; i < ARRAY_SIZE(continuing); i++) {
		if (pc - vm->continuing_codelets[i].address < vm->continuing_codelets[i].len)
			return true;
	}
	return false;
}
