/*
 * Arbitrary registers and stack bytes, over the code of the C library. Each value is a byte that
 * says what it points to and then a number, so that most mutations give plausible addresses.
 * The same bytes, over and over, are the generated code.
 */
#include "unwind/unwinder.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "../fuzz.h"
#include "base/alloc.h"
#include "binary/binary.h"
#include "process/code_pages.h"

#define STACK 0x70000000
#define JIT 0x10000000
#define GONE 0x20000000
#define MAX_WORDS 512

static struct binary *library;
static struct unwinder *unwinder;

static void set_up(void)
{
	struct foreign_file *file;
	Dl_info info;

	FUZZ_CHECK(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
	FUZZ_CHECK(foreign_file_new(open(info.dli_fname, O_RDONLY | O_CLOEXEC), &file) == 0);
	FUZZ_CHECK(binary_open(file, &library) == 0);
	foreign_file_release(file);
	unwinder = unwinder_new();
}

static struct code_location locate(void *context, uint64_t address)
{
	if (binary_is_code(library, address))
		return (struct code_location){ .kind = CODE_BINARY,
					       .binary = library,
					       .elf_vaddr = address,
					       .path = "/libc.so.6" };
	if (address - JIT < MIB)
		return (struct code_location){ .kind = CODE_ANONYMOUS,
					       .mapping_start = JIT,
					       .mapping_end = JIT + MIB };
	if (address - GONE < MIB)
		return (struct code_location){ .kind = CODE_FILE_GONE, .path = "/gone" };
	return (struct code_location){ .kind = CODE_UNMAPPED };
}

static struct cursor generated;

static int read_generated(struct remote_memory *memory, const struct remote_span *spans,
			  size_t count, void *out)
{
	uint8_t *byte = out;

	for (const struct remote_span *span = spans; span < spans + count; span++) {
		for (size_t i = 0; i < span->len; i++)
			*byte++ =
				generated.left
					? generated.pos[(span->address - JIT + i) % generated.left]
					: 0;
	}
	return 0;
}

static void keep_open(struct remote_memory *memory)
{
}

static int open_generated(pid_t pid, struct remote_memory **out)
{
	static struct remote_memory memory = { read_generated, keep_open };

	*out = &memory;
	return 0;
}

static uint64_t next_value(struct cursor *input)
{
	switch (cursor_u8(input) % 8) {
	case 0:
	case 1:
		return STACK + 4 * cursor_u8(input);
	case 2:
		return JIT + cursor_u8(input);
	case 3:
		return GONE + cursor_u8(input);
	case 4:
		return cursor_u64(input);
	default:
		return cursor_uint(input, 3) % (2 * MIB);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	uint8_t setting = cursor_u8(&input), hole = cursor_u8(&input);
	uint64_t words[MAX_WORDS];
	size_t count = 0;
	struct sample sample = {
		.user_stack = setting & 1 ? USER_STACK_WALKED : USER_STACK_COPIED,
		.abi = setting & 64  ? ABI_ARM64
		       : setting & 2 ? ABI_I386
				     : ABI_X86_64,
		.in_kernel = setting & 4,
		.capped = setting & 8,
		.may_be_fiber = setting & 16,
		.ends_in_hole = setting & 32,
	};

	if (!library)
		set_up();
	for (int i = sample.abi == ABI_ARM64 ? 32 : 16; i >= 0; i--)
		sample.registers[i] = next_value(&input);
	while (count == 0 || (count < MAX_WORDS && input.left))
		words[count++] = next_value(&input);

	/* On the heap and of the exact size, so that an overrun is seen. */
	size_t len = count * sizeof(words[0]);
	AUTO(free) void *stack = xmemdup(words, len);
	const struct stack_piece pieces[] = { { STACK, len, stack },
					      { STACK + len + hole, len, stack } };

	sample.pieces = pieces;
	sample.piece_count = ARRAY_SIZE(pieces);
	sample.user_frames = (struct call_chain){ stack, count, .cut = sample.capped };

	const struct code_map code = { locate, .pages = code_pages_new(1, open_generated) };

	generated = cursor_over(data, size);

	struct user_stack_trace trace = unwinder_walk(unwinder, &sample, &code, NULL);
	code_pages_free(code.pages);
	FUZZ_CHECK(trace.count <= UNWIND_MAX_FRAMES);
	fuzz_touch(trace.frames, trace.count * sizeof(trace.frames[0]));
	return 0;
}
