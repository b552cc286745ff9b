/* Runs the BPF programs' walk in user space, on a made-up interpreter, and decodes its records. */
#include "base/alloc.h"
#include "capture/decode.h"
#include "unit.h"

/* Last, since it takes over the word "settings". */
#include "runtime/cpython/bpf/walk.h"

#define THREAD_POINTER 0x7000000
#define PROGRAM_SHAPE (1ULL << 63 | 5)
#define SAMPLER 1
#define STRING_STATE(kind, ascii) ((kind) << 2 | 1 << 5 | (ascii) << 6)

struct string {
	const void *type;
	uint64_t length, state;
	char text[600];
};

struct code {
	uint64_t references;
	struct string *name, *filename, *table;
	uint64_t first_line;
	char bytecode[64];
};

struct frame {
	struct frame *previous;
	struct code *code;
	const char *instruction;
	uint64_t is_entry, owner;
};

struct cframe {
	struct frame *frame;
	struct cframe *previous;
};

struct thread {
	struct thread *previous, *next;
	struct interpreter *interpreter;
	uint64_t id;
	struct frame *frame;
	struct cframe *cframe;
};

struct interpreter {
	struct interpreter *next;
	struct thread *threads;
};

struct link {
	uint64_t bias, name, dynamic;
	struct link *next;
};

/* All that the walk can read. */
static struct process {
	struct interpreter *head, interpreters[2];
	uint64_t string_flags;
	struct thread threads[600];
	struct frame frames[1100];
	struct cframe cframes[3];
	struct code codes[4];
	struct string names[4], filename, table;
	struct link links[2], *debug[2], **debug_pointer;
} process;

static struct known_file {
	struct script_file_key key;
	__u64 debug_vaddr;
	struct python_abi abi;
} files[3];

static bool read_process(void *context, uint64_t address, void *out, size_t size)
{
	__u64 offset = address - (uintptr_t)&process;
	bool is_mapped = offset <= sizeof(process) - size;

	if (is_mapped)
		memcpy(out, (char *)&process + offset, size);
	return is_mapped;
}

static bool find_file(void *context, const struct script_file_key *key, struct script_file *out)
{
	for (const struct known_file *file = files; file < files + ARRAY_SIZE(files); file++) {
		if (key->shape && memcmp(&file->key, key, sizeof(*key)) == 0) {
			*out = (struct script_file){ SAMPLER, .debug_vaddr = file->debug_vaddr };
			memcpy(&out->layout, &file->abi, sizeof(file->abi));
			return true;
		}
	}
	return false;
}

static __u64 sent_codes[SCRIPT_SENT_SLOTS], hints[SCRIPT_HINT_SLOTS], sp;
static struct sample stopped;
static struct record_builder *builder;
static struct outside_work work;
static const struct outside_thread stopped_thread = { .sample = &stopped,
						      .read = read_process,
						      .find_file = find_file,
						      .sent_codes = sent_codes,
						      .hints = hints };

static const struct python_abi made_up_abi = {
	.minor_version = 13,
	.interpreter_threads = offsetof(struct interpreter, threads),
	.thread_next = offsetof(struct thread, next),
	.thread_interpreter = offsetof(struct thread, interpreter),
	.thread_id = offsetof(struct thread, id),
	.thread_frame = offsetof(struct thread, frame),
	.thread_cframe = offsetof(struct thread, cframe),
	.cframe_previous = offsetof(struct cframe, previous),
	.frame_code = offsetof(struct frame, code),
	.frame_instruction = offsetof(struct frame, instruction),
	.frame_is_entry = offsetof(struct frame, is_entry),
	.frame_owner = offsetof(struct frame, owner),
	.code_name = offsetof(struct code, name),
	.code_filename = offsetof(struct code, filename),
	.code_first_line = offsetof(struct code, first_line),
	.code_line_table = offsetof(struct code, table),
	.code_bytecode = offsetof(struct code, bytecode),
	.bytes_size = offsetof(struct string, length),
	.bytes_data = offsetof(struct string, text),
	.string_length = offsetof(struct string, length),
	.string_state = offsetof(struct string, state),
	.string_kind_bit = 2,
	.string_ascii_data = offsetof(struct string, text),
	.string_compact_data = offsetof(struct string, text) + 16,
};

static struct event *event;

static void set_string(struct string *string, const char *text)
{
	*string = (struct string){ &process.string_flags, strlen(text), STRING_STATE(1, 1), "" };
	memcpy(string->text, text, strlen(text));
}

static void link_threads(struct interpreter *interpreter, struct thread *threads, size_t count)
{
	interpreter->threads = threads;
	for (size_t i = 0; i < count; i++) {
		threads[i].previous = i ? &threads[i - 1] : NULL;
		threads[i].next = i + 1 < count ? &threads[i + 1] : NULL;
		threads[i].interpreter = interpreter;
	}
}

/* A letter is a frame of that code, and `|` an entry frame. Innermost first. */
static struct frame *make_frames(struct frame *frames, const char *letters)
{
	for (size_t i = 0; letters[i]; i++) {
		frames[i] = (struct frame){ .previous = letters[i + 1] ? &frames[i + 1] : NULL };
		if (letters[i] == '|') {
			frames[i].owner = PYTHON_FIRST_ENTRY_OWNER;
			continue;
		}
		frames[i].code = &process.codes[letters[i] - 'a'];
		frames[i].instruction = frames[i].code->bytecode + 6;
	}
	return frames;
}

static int set_up(void **state)
{
	memset(&process, 0, sizeof(process));
	memset(files, 0, sizeof(files));
	memset(sent_codes, 0, sizeof(sent_codes));
	stopped = (struct sample){ .sleeper.thread_pointer = THREAD_POINTER };
	sp = THREAD_POINTER + 1; /* on no stack that is known */
	work = (struct outside_work){ .thread = &stopped_thread };
	outside_work = &work;
	settings.record_capacity = 4 * SCRIPT_RECORD_BYTES;
	builder = work.builder =
		xzalloc(sizeof(*builder) + settings.record_capacity + RECORD_SLACK_BYTES);
	files[0].key.shape = PROGRAM_SHAPE;
	files[0].abi = made_up_abi;

	process.string_flags = PY_TPFLAGS_UNICODE_SUBCLASS;
	set_string(&process.filename, "shop.py");
	set_string(&process.table, "table");
	for (size_t i = 0; i < ARRAY_SIZE(process.codes); i++) {
		set_string(&process.names[i], (char[]){ (char)('a' + i), 0 });
		process.codes[i] =
			(struct code){ 1, &process.names[i], &process.filename, &process.table, 1,
				       "" };
	}
	process.head = &process.interpreters[0];
	link_threads(process.head, process.threads, 1);
	process.threads[0].id = THREAD_POINTER;
	process.threads[0].frame = make_frames(process.frames, "ab|c|");
	return 0;
}

static int tear_down(void **state)
{
	event_release(event);
	event = NULL;
	free(builder);
	return 0;
}

static const struct script_stack *take_sample(void)
{
	struct stack_key key;

	builder->used = sizeof(builder->record);
	builder->record = (struct sample_record){ 0 };
	builder->script.registers.sp = sp;
	script_walk(builder, SAMPLER, PROGRAM_SHAPE, (uintptr_t)&process);
	event_release(event);
	event = decode_sample(cursor_over(&builder->record, builder->used), 1, &key);
	assert_non_null(event);
	return &event->sample.script;
}

/* In the form that make_frames() takes, with `?` for a code that the sample does not describe. */
static void assert_walk(enum script_walk walk, const char *letters)
{
	const struct script_stack *stack = take_sample();
	char found[32] = "", *end = found;

	assert_in_range(stack->frame_count, 0, sizeof(found) / 2 - 1);
	for (size_t i = 0; i < stack->frame_count; i++) {
		*end = '?';
		for (size_t j = 0; j < stack->code_count; j++) {
			if (stack->codes[j].key == stack->frames[i].code_key)
				*end = (char)stack->codes[j].name.bytes[0];
		}
		end++;
		if (stack->frames[i].is_entry)
			*end++ = '|';
	}
	assert_string_equal(found, letters);
	assert_int_equal(stack->walk, walk);
}

static void entry_frames_end_runs_and_give_their_address(void **state)
{
	make_frames(process.frames, "|ab|c||");
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");
	assert_int_equal(event->sample.script.frames[1].stack_address,
			 (uintptr_t)&process.frames[3]);
	assert_int_equal(event->sample.script.frames[2].stack_address,
			 (uintptr_t)&process.frames[5]);
}

static void a_code_is_described_until_a_record_is_sent(void **state)
{
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");
	script_mark_codes_sent();
	assert_walk(SCRIPT_WALK_WHOLE, "??|?|");
}

static void a_code_at_the_same_addresses_has_another_key(void **state)
{
	settings.wants_lines = true;
	char *changes[] = { process.names[0].text, process.filename.text + 6,
			    process.table.text + 4, (char *)&process.codes[0].first_line };

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		uint64_t key = take_sample()->frames[0].code_key;

		script_mark_codes_sent();
		*changes[i] ^= 0x20;

		const struct script_stack *stack = take_sample();
		assert_int_not_equal(stack->frames[0].code_key, key);
		assert_int_equal(stack->frames[0].code_key, stack->codes[0].key);
		assert_int_equal(stack->frames[0].position, 6);
	}
}

static void what_is_no_string_gives_no_name(void **state)
{
	process.codes[0].name = NULL;
	process.names[1].type = &process.codes[0].references;
	process.names[2].state = STRING_STATE(3, 0);
	assert_walk(SCRIPT_WALK_WHOLE, "??|?|");
	assert_int_equal(event->sample.script.frames[0].code_key, 0);
}

static void a_long_filename_keeps_its_end(void **state)
{
	process.filename.state = STRING_STATE(2, 0);
	process.filename.length = 280;
	process.filename.text[16 + 2 * 279] = 'z';

	struct script_string filename = take_sample()->codes[0].file;
	assert_true(filename.cut);
	assert_int_equal(filename.char_bytes, 2);
	assert_int_equal(filename.size, SCRIPT_MAX_FILE_BYTES);
	assert_int_equal(filename.bytes[filename.size - 2], 'z');
}

static void a_deep_stack_is_cut_and_a_loop_ends(void **state)
{
	char letters[SCRIPT_MAX_FRAMES + 3] = "";

	memset(letters, 'a', SCRIPT_MAX_FRAMES);
	letters[SCRIPT_MAX_FRAMES] = '|';
	make_frames(process.frames, letters);
	assert_int_equal(take_sample()->walk, SCRIPT_WALK_WHOLE);
	assert_int_equal(event->sample.script.code_count, 1);

	process.frames[SCRIPT_MAX_FRAMES].previous = process.frames;
	assert_int_equal(take_sample()->walk, SCRIPT_WALK_CUT);
	assert_int_equal(event->sample.script.frame_count, SCRIPT_MAX_FRAMES);

	make_frames(process.frames, "a|")[1].previous = &process.frames[1];
	assert_walk(SCRIPT_WALK_FAILED, "a|");
}

static void a_full_record_cuts_the_walk(void **state)
{
	settings.record_capacity = sizeof(builder->record) + SCRIPT_MAX_CODE_BYTES;
	assert_walk(SCRIPT_WALK_CUT, "a");
}

static void a_run_without_its_entry_is_dropped(void **state)
{
	process.frames[3].previous = (struct frame *)8;
	assert_walk(SCRIPT_WALK_FAILED, "ab|");
	process.frames[3].previous = NULL;
	assert_walk(SCRIPT_WALK_FAILED, "ab|");
}

static void cframes_place_and_confirm_the_runs_of_3_11(void **state)
{
	struct frame *frames = make_frames(process.frames, "abc");
	struct cframe *cframes = process.cframes;

	files[0].abi.minor_version = 11;
	frames[1].is_entry = frames[2].is_entry = true;
	cframes[0] = (struct cframe){ &frames[0], &cframes[1] };
	cframes[1] = (struct cframe){ &frames[2], &cframes[2] };
	process.threads[0].cframe = cframes;
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");
	assert_int_equal(event->sample.script.frames[2].stack_address, (uintptr_t)&cframes[1]);

	/* The innermost loop is just starting, or yielding. */
	struct frame *stale[] = { NULL, make_frames(process.frames + 10, "d"), (struct frame *)8 };
	for (size_t i = 0; i < ARRAY_SIZE(stale); i++) {
		cframes[0].frame = stale[i];
		assert_walk(SCRIPT_WALK_WHOLE, "c|");
	}

	cframes[0].frame = frames;
	cframes[2].frame = frames;
	assert_walk(SCRIPT_WALK_FAILED, "ab|");
}

static void a_thread_is_found_among_hundreds_and_not_after_it_is_freed(void **state)
{
	struct thread *threads = process.threads;

	link_threads(process.head, threads, 600);
	for (size_t i = 0; i < 600; i++) {
		threads[i].id = THREAD_POINTER + (599 - i) * 0x4000;
		threads[i].frame = make_frames(process.frames + 10, "d|");
	}
	threads[599].frame = process.frames;
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");

	threads[598].next = NULL;
	assert_walk(SCRIPT_WALK_NONE, "");
	threads[7].id = THREAD_POINTER - 0x740;
	assert_walk(SCRIPT_WALK_WHOLE, "d|");
}

static void a_subinterpreter_comes_first(void **state)
{
	process.interpreters[1].next = process.head;
	process.head = &process.interpreters[1];
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");

	link_threads(process.head, &process.threads[1], 1);
	process.threads[1].id = THREAD_POINTER;
	process.threads[1].frame = make_frames(process.frames + 10, "d|");
	assert_walk(SCRIPT_WALK_WHOLE, "d|ab|c|");
}

static void a_subinterpreter_belongs_to_the_thread_whose_stack_it_is_on(void **state)
{
	struct thread *borrowed = &process.threads[1];

	files[0].abi.minor_version = 10;
	make_frames(process.frames, "a");
	process.interpreters[1].next = process.head;
	process.head = &process.interpreters[1];
	link_threads(process.head, borrowed, 1);
	borrowed->frame = make_frames(process.frames + 10, "d");
	sp = (uintptr_t)process.cframes;
	stopped.sleeper.start_stack = sp + sizeof(struct cframe);

	borrowed->id = THREAD_POINTER;
	borrowed->cframe = &process.cframes[1];
	assert_walk(SCRIPT_WALK_WHOLE, "a|");
	borrowed->id = THREAD_POINTER + 0x4000;
	borrowed->cframe = &process.cframes[0];
	assert_walk(SCRIPT_WALK_WHOLE, "d|a|");
}

static void a_library_is_told_from_another_of_its_shape(void **state)
{
	uint64_t bias = (uintptr_t)&process;

	process.links[0] = (struct link){ .dynamic = 0x100, .next = &process.links[1] };
	process.links[1] = (struct link){ .bias = bias, .dynamic = bias + 0x200 };
	process.debug[1] = process.links;
	process.debug_pointer = process.debug;
	files[0].debug_vaddr = offsetof(struct process, debug_pointer);
	files[1].key.shape = 0x200;
	files[1].abi = made_up_abi;
	files[1].abi.runtime_vaddr = offsetof(struct process, frames);
	assert_walk(SCRIPT_WALK_NONE, "");

	files[2].key = (struct script_file_key){ 0x200, 1 };
	files[2].abi = made_up_abi;
	assert_walk(SCRIPT_WALK_WHOLE, "ab|c|");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(entry_frames_end_runs_and_give_their_address),
		TEST(a_code_is_described_until_a_record_is_sent),
		TEST(a_code_at_the_same_addresses_has_another_key),
		TEST(what_is_no_string_gives_no_name),
		TEST(a_long_filename_keeps_its_end),
		TEST(a_deep_stack_is_cut_and_a_loop_ends),
		TEST(a_full_record_cuts_the_walk),
		TEST(a_run_without_its_entry_is_dropped),
		TEST(cframes_place_and_confirm_the_runs_of_3_11),
		TEST(a_thread_is_found_among_hundreds_and_not_after_it_is_freed),
		TEST(a_subinterpreter_comes_first),
		TEST(a_subinterpreter_belongs_to_the_thread_whose_stack_it_is_on),
		TEST(a_library_is_told_from_another_of_its_shape),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
