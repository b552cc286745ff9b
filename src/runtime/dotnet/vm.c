#include "runtime/dotnet/vm.h"

#define ELLIPSIS "..."

void dotnet_proof_begin(struct dotnet_vm *vm)
{
	vm->proof.count = 0;
	vm->proof.is_cut = false;
	vm->reader.failed = false;
}

static struct live_entry *entry_with_room(struct dotnet_proof *proof)
{
	if (proof->count && proof->entries[proof->count - 1].witness_count < LIVE_MAX_WITNESSES)
		return &proof->entries[proof->count - 1];
	if (proof->count == DOTNET_MAX_PROOF_ENTRIES) {
		proof->is_cut = true;
		return NULL;
	}
	proof->entries[proof->count] = (struct live_entry){ 0 };
	return &proof->entries[proof->count++];
}

uint64_t dotnet_read(struct dotnet_vm *vm, uint64_t address, size_t size)
{
	uint64_t value = live_reader_uint(&vm->reader, address, size);
	/* A witness that cannot be read would never hold. */
	struct live_entry *entry = vm->reader.failed ? NULL : entry_with_room(&vm->proof);

	return entry ? live_entry_witness(entry, &vm->reader, address, size) : value;
}

void dotnet_read_bytes(struct dotnet_vm *vm, uint64_t address, void *out, size_t len)
{
	for (size_t done = 0; done < len; done += sizeof(uint64_t)) {
		size_t size = MIN(len - done, sizeof(uint64_t));
		uint64_t word = dotnet_read(vm, address + done, size);

		memcpy((char *)out + done, &word, size);
	}
}

void dotnet_read_string(struct dotnet_vm *vm, uint64_t address, char *out, size_t size)
{
	live_reader_string(&vm->reader, address, out, size);

	size_t len = strlen(out);

	dotnet_read_bytes(vm, address, out, len + 1);
	if (out[len] && len + 1 == size)
		memcpy(out + size - sizeof(ELLIPSIS), ELLIPSIS, sizeof(ELLIPSIS));
	out[len] = '\0';
}
