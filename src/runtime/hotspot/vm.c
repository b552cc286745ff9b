#include "runtime/hotspot/vm.h"

#include <errno.h>

#include "binary/binary.h"
#include "runtime/hotspot/state.h"
#include "runtime/hotspot/variables.h"

#define MAX_HEAP_BYTES (4 * GIB)
#define WORD 8

/* Until JDK 9 the VM had numbers of its own, and only its description names the JDK's. */
static void read_version(struct hotspot_vm *vm)
{
	bool is_jdk8 = hotspot_has(vm, HS_ONLY_HEAP);
	uint64_t major = hotspot_field(vm, 0, HS_VM_MAJOR);
	char text[256];

	vm->facts.major = is_jdk8 && major ? 8 : (int)MIN(major, 1000);
	live_reader_string(&vm->reader, hotspot_field(vm, 0, is_jdk8 ? HS_VM_INFO : HS_VM_RELEASE),
			   text, sizeof(text));

	const char *version = is_jdk8 ? strstr(text, "1.8.0") ?: "1.8.0" : text;
	for (size_t i = 0; i + 1 < sizeof(vm->facts.version); i++) {
		if (version[i] <= ' ' || version[i] > '~' || version[i] == ')')
			break;
		vm->facts.version[i] = version[i];
	}
}

static bool add_heap(struct hotspot_vm *vm, uint64_t address)
{
	uint64_t memory = address + vm->layout.value[HS_HEAP_MEMORY];
	uint64_t segment_map = address + vm->layout.value[HS_HEAP_SEGMENT_MAP];
	struct hotspot_heap *heap = &vm->heaps[vm->heap_count++];

	heap->address = address;
	heap->low = hotspot_field(vm, memory, HS_SPACE_LOW);
	heap->high = hotspot_field(vm, memory, HS_SPACE_HIGH);
	heap->segment_map = hotspot_field(vm, segment_map, HS_SPACE_LOW);
	heap->segment_shift = (unsigned int)hotspot_field(vm, address, HS_HEAP_SEGMENT_SHIFT);
	vm->facts.code_low = MIN(vm->facts.code_low ?: UINT64_MAX, heap->low);
	vm->facts.code_high = MAX(vm->facts.code_high, heap->high);
	return heap->low < heap->high && heap->high - heap->low <= MAX_HEAP_BYTES &&
	       heap->segment_shift >= 4 && heap->segment_shift <= 16;
}

static bool read_heaps(struct hotspot_vm *vm)
{
	if (hotspot_has(vm, HS_ONLY_HEAP))
		return add_heap(vm, hotspot_field(vm, 0, HS_ONLY_HEAP));

	uint64_t array = hotspot_field(vm, 0, HS_HEAPS);
	uint64_t count = hotspot_field(vm, array, HS_ARRAY_LEN);
	uint64_t data = hotspot_field(vm, array, HS_ARRAY_DATA);
	if (!count || count > HOTSPOT_MAX_HEAPS)
		return false;
	for (uint64_t i = 0; i < count; i++) {
		if (!add_heap(vm, live_reader_word(&vm->reader, data + i * WORD)))
			return false;
	}
	return true;
}

/* False until it has been generated, when from JDK 10 on its spare room goes to other code. */
static bool read_interpreter(struct hotspot_vm *vm)
{
	uint64_t queue = hotspot_field(vm, 0, HS_INTERPRETER_QUEUE);
	uint64_t limit = hotspot_field(vm, queue, HS_QUEUE_LIMIT);
	uint64_t used = hotspot_field(vm, queue, HS_QUEUE_END);

	vm->facts.interpreter_low = hotspot_field(vm, queue, HS_QUEUE_BUFFER);
	vm->facts.interpreter_high = vm->facts.interpreter_low + limit;
	return used && (vm->facts.major < 10 || limit == used);
}

static int read_facts(struct hotspot_vm *vm)
{
	read_version(vm);
	vm->facts.call_stub_return = hotspot_field(vm, 0, HS_CALL_STUB_RETURN);
	if (hotspot_has(vm, HS_CALL_STUB_RETURN) && !vm->facts.call_stub_return)
		return -EAGAIN;
	if (!hotspot_layout_is_complete(&vm->layout))
		return -ENOTSUP;
	if (!read_interpreter(vm))
		return -EAGAIN;
	return read_heaps(vm) && !vm->reader.failed ? 0 : -ENOTSUP;
}

int hotspot_vm_open_memory(struct remote_memory *memory, struct hotspot_exports exports,
			   struct hotspot_vm **out)
{
	AUTO(hotspot_vm_free) struct hotspot_vm *vm = xzalloc(sizeof(*vm));

	live_reader_init(&vm->reader, memory);
	vm->stub_list = exports.stub_list;
	vm->methods = TABLE_OF(uint64_t, void *);

	int rc = hotspot_layout_read(&vm->layout, &vm->reader, exports) ?: read_facts(vm);
	if (rc < 0)
		return vm->reader.outage ?: rc;
	hotspot_unloads_init(vm, &exports);
	if (vm->reader.outage)
		return vm->reader.outage;
	hotspot_vm_begin(vm, UINT64_MAX);
	*out = TAKE(vm);
	return 0;
}

struct library {
	struct binary *binary;
	uint64_t load_bias;
};

static uint64_t find_export(void *context, const char *name)
{
	const struct library *library = context;
	uint64_t elf_vaddr = binary_export_vaddr(library->binary, name);

	return elf_vaddr ? elf_vaddr + library->load_bias : 0;
}

static uint64_t address_of(const struct hotspot_variables *variables, enum hotspot_variable which,
			   uint64_t load_bias)
{
	return variables && variables->vaddrs[which] ? variables->vaddrs[which] + load_bias : 0;
}

int hotspot_vm_open(pid_t pid, struct binary *libjvm, uint64_t load_bias,
		    const struct hotspot_variables *variables, struct hotspot_vm **out)
{
	struct library library = { libjvm, load_bias };
	struct hotspot_exports exports = {
		find_export,
		&library,
		.marking_epoch = address_of(variables, HOTSPOT_MARKING_EPOCH, load_bias),
		.sweeps = address_of(variables, HOTSPOT_SWEEPS, load_bias),
		.stub_list = address_of(variables, HOTSPOT_STUB_LIST, load_bias),
	};
	READ_SCOPE(reads);
	struct remote_memory *memory;

	int rc = remote_memory_open(pid, &memory);
	if (rc < 0)
		return rc;
	rc = hotspot_vm_open_memory(memory, exports, out);
	return rc == -ENOTSUP && reads.rc ? -EAGAIN : rc;
}

static void forget(struct hotspot_vm *vm)
{
	live_cache_clear(&vm->cache);
	vector_done(&vm->blobs);
	table_done(&vm->methods);
	vector_done(&vm->wanted_excerpts);
	vm->excerpts = NULL;
	vm->recent_blobs = NULL;
}

void hotspot_vm_free(struct hotspot_vm *vm)
{
	if (!vm)
		return;
	forget(vm);
	live_reader_done(&vm->reader);
	free(vm);
}

const struct hotspot_facts *hotspot_vm_facts(const struct hotspot_vm *vm)
{
	return &vm->facts;
}

void hotspot_vm_begin(struct hotspot_vm *vm, uint64_t sample_time_ns)
{
	if (vm->cache.is_full)
		hotspot_vm_evict(vm);
	live_cache_begin_or_go_on(&vm->cache, &vm->reader, sample_time_ns);
	hotspot_unloads_follow(vm);
}

bool hotspot_vm_confirm(struct hotspot_vm *vm)
{
	return live_cache_confirm(&vm->cache, &vm->reader);
}

void hotspot_vm_check_foreseen(struct hotspot_vm *vm)
{
	hotspot_code_read_foreseen(vm);
	if (vm->cache.unchecked.count)
		live_cache_check_ahead(&vm->cache, &vm->reader);
}

void hotspot_vm_omit_positions(struct hotspot_vm *vm)
{
	vm->omits_positions = true;
}

bool hotspot_vm_is_unloading(const struct hotspot_vm *vm)
{
	return vm->cache.is_unloading;
}

bool hotspot_vm_has_ended(const struct hotspot_vm *vm)
{
	return vm->reader.outage == -ESRCH;
}

size_t hotspot_vm_memory_bytes(const struct hotspot_vm *vm)
{
	return sizeof(*vm) + live_reader_memory_bytes(&vm->reader) + vm->cache.bytes +
	       vm->blobs.capacity * sizeof(*vm->blobs.items) + table_memory_bytes(&vm->methods);
}

size_t hotspot_vm_evict(struct hotspot_vm *vm)
{
	size_t before = hotspot_vm_memory_bytes(vm);

	live_reader_evict(&vm->reader);
	if (!hotspot_vm_has_ended(vm))
		forget(vm);
	return before - hotspot_vm_memory_bytes(vm);
}

void hotspot_vm_expire(struct hotspot_vm *vm)
{
	live_reader_evict(&vm->reader);
	if (live_cache_has_doubled(&vm->cache))
		hotspot_vm_evict(vm);
}
