/*
 * The walks of Ruby, PHP and V8, and what is made of their frames. Each word of the process's
 * memory comes from the input when it is first read. Short run: 3000 inputs
 */
#include "../fuzz.h"
#include "base/table.h"
#include "runtime/php/build.h"
#include "runtime/php/php.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/ruby.h"
#include "runtime/script/codes.h"
#include "runtime/v8/layout.h"
#include "runtime/v8/v8.h"

#define HEAP 0x10000000ULL
#define STACK 0x7f0000000000ULL

struct made_up_process {
	struct cursor input;
	struct table words;
	struct script_file file;
};

static uint64_t next_word(struct cursor *input)
{
	static const uint64_t flags[] = { RUBY_MAGIC_METHOD | RUBY_FRAME_FINISH,
					  RUBY_MAGIC_BLOCK,
					  RUBY_MAGIC_CFUNC,
					  RUBY_IMEMO_METHOD,
					  RUBY_IMEMO_ISEQ,
					  RUBY_T_STRING,
					  (uint64_t)PHP_IS_STRING << 32,
					  PHP_CALL_TOP };
	uint8_t form = cursor_u8(input);
	uint64_t low = form / 8;

	switch (form % 8) {
	case 1:
		return HEAP + low * 448;
	case 2:
		return HEAP + low * 448 + 1;
	case 3:
		return STACK + low * 64;
	case 4:
		return flags[low % ARRAY_SIZE(flags)];
	case 5:
		return cursor_uint(input, 1 + low % 8);
	case 6:
		return 448 * low;
	default:
		return low;
	}
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
	struct made_up_process *process = context;

	for (size_t i = 0; i < size && address + i >= HEAP / 2; i++) {
		uint64_t start = (address + i) & ~7ULL;
		bool is_new;
		uint64_t *word = table_insert(&process->words, &start, &is_new);

		if (is_new)
			*word = next_word(&process->input);
		((uint8_t *)out)[i] = (uint8_t)(*word >> (address + i) % 8 * 8);
	}
	if (address >= HEAP / 2 && !process->input.failed)
		return true;
	memset(out, 0, size);
	return false;
}

static bool find_file(void *process, const struct script_file_key *key, struct script_file *out)
{
	*out = ((struct made_up_process *)process)->file;
	return key->variant == 0;
}

static const struct script_runtime *choose(uint8_t number, struct script_layout *layout)
{
	struct php_layout php = *php_layout_of(number & 4 ? 704 : 805);
	const struct ruby_layout ruby = { 8,
					  16,
					  24,
					  { .bytes = 8 },
					  31 + number / 4 % 3,
					  56,
					  112,
					  number & 128 ? 152 : 0,
					  0,
					  0x1000,
					  0xa9 };
	const struct v8_layout v8 = { .function_shared = 24, .shared_script = 32 };

	if (number % 3 == 0)
		memcpy(layout, &php, sizeof(php));
	else if (number % 3 == 1)
		memcpy(layout, &ruby, sizeof(ruby));
	else
		memcpy(layout, &v8, sizeof(v8));
	return (const struct runtime *[]){ &php_runtime, &ruby_runtime, &v8_runtime }[number % 3]
		->script;
}

static void describe(const struct script_runtime *runtime, const struct script_stack *stack)
{
	struct script_codes *codes = script_codes_new(event_source_none, MIB);

	script_codes_learn(codes, runtime, stack);
	for (size_t i = 0; i < stack->frame_count; i++) {
		struct script_source source = script_codes_find(codes, &stack->frames[i]);

		fuzz_touch_string(source.name);
		fuzz_touch_string(source.file);
	}
	script_codes_free(codes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct made_up_process process = { cursor_over(data, size), TABLE_OF(uint64_t, uint64_t),
					   .file.sampler = 1 };
	const struct script_runtime *runtime =
		choose(cursor_u8(&process.input), &process.file.layout);
	const struct sample sample = {
		.abi = ABI_X86_64,
		.registers = { [6] = STACK + 64, STACK, [15] = HEAP },
		.sleeper = { .start_code = HEAP, .thread_pointer = STACK + 4 * KIB },
	};
	struct event *event = outside_copy(&(struct outside_thread){
		1, &sample, .stack_bytes = 8, .wants_lines = true, read_memory, find_file, &process,
		.walkers = { { runtime->walk_outside, 1 } } });

	FUZZ_CHECK(event && event->sample.script.frame_count <= SCRIPT_MAX_FRAMES);
	if (runtime->describe)
		describe(runtime, &event->sample.script);
	event_release(event);
	table_done(&process.words);
	return 0;
}
