/* Adds the PHP frames of a thread that stands still to its record. See bpf/script/walk.h. */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/php/layout.h"

#define PHP_STEPS_PER_CALL 48
#define PHP_CALLS 48
#define PHP_MAX_DELEGATIONS 64

struct php_frame {
	__u64 opline, unused[2], function, self, call_info, previous;
};

SCRIPT_WALKER(php, layout, {
	__u64 next; /* frame */
	struct php_frame frame;
	/* A generator that delegates, and the last of its chain that has been added. */
	__u64 outer_generator, inner_generator;
	__u64 hash; /* of the last string */
});

VERIFIED_ONCE int php_add_string(__u64 string, __u64 part)
{
	struct php_walker *walker = php_walker();
	__u64 head[PHP_STRING_TEXT / 8];

	if (!walker || !read_user(head, sizeof(head), string) ||
	    (head[0] >> 8 * PHP_STRING_TYPE & 15) != PHP_IS_STRING)
		return false;
	return script_add_text(part, string + PHP_STRING_TEXT, head[PHP_STRING_LENGTH / 8]);
}

/* Sets walker->hash in one read, which closes the open object. Fails for a long string. */
VERIFIED_ONCE int php_hash_string(__u64 string)
{
	struct php_walker *walker = php_walker();
	if (!walker)
		return false;

	const __u64 *head = walker->script.head;
	if (!read_user(walker->script.head, SCRIPT_HEAD_BYTES, string))
		return false;

	__u64 left = head[PHP_STRING_LENGTH / 8], hash = script_mix(settings.key_seed, left);
	for (int i = PHP_STRING_TEXT / 8; i < SCRIPT_HEAD_BYTES / 8; i++, left -= 8) {
		if (left < 8) {
			walker->hash = script_mix(hash, head[i] & ~(~0ULL << 8 * left));
			return true;
		}
		hash = script_mix(hash, head[i]);
	}
	return false;
}

/* Of a string, or of a class's name; or 0. */
static __always_inline __u64 php_hash(struct php_walker *walker, __u64 object, bool is_class)
{
	__u64 hash = object ? script_recall(&walker->script, object) : 1;

	if (hash || !php_hash_string(is_class ? read_user_word(object + PHP_CLASS_NAME) : object))
		return hash;
	script_remember(&walker->script, object, walker->hash);
	return walker->hash;
}

/* Of the open function. Sets the key of its code, to 0 if it cannot be read. */
VERIFIED_ONCE int php_identify_function(__u64 is_internal)
{
	struct php_walker *walker = php_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	__u64 name = script_field(script, PHP_FUNCTION_NAME), key = 0;
	__u64 scope = name ? script_field(script, PHP_FUNCTION_SCOPE) : 0;
	__u64 file = is_internal ? 0 : script_field(script, walker->layout.function_file);
	__u32 line =
		is_internal ? 0 : (__u32)script_field(script, walker->layout.function_file + 8);

	if (script_recall_code(script, script->object))
		return 0;

	__u64 of_name = php_hash(walker, name, false), of_file = php_hash(walker, file, false);
	__u64 of_class = php_hash(walker, scope, true);
	if (of_name && of_file && of_class) {
		key = script_mix(script_mix(0, script->version << 32 | line), of_name);
		key = script_mix(script_mix(key, of_file), of_class);
		if (script_know_code(script, script->object, key))
			return 0;
		key = script->code.key;
	}
	script_begin_code(script, (__s32)line);
	if ((!name || php_add_string(name, RECORD_PART_NAME)) &&
	    (is_internal || php_add_string(file, RECORD_PART_FILE)) &&
	    (!scope || php_add_string(read_user_word(scope + PHP_CLASS_NAME), RECORD_PART_OWNER)))
		script_end_code(script, script->object, key);
	return 0;
}

/* Of the open function. The usual VM keeps the innermost one's opline in a register. */
static __always_inline __s32 php_line(const struct php_walker *walker)
{
	const struct script_walker *script = &walker->script;
	__u64 first = script_field(script, walker->layout.function_oplines);
	__u64 bytes = (__u64)(__u32)script_field(script, walker->layout.function_opline_count) *
		      PHP_OPLINE_BYTES;
	__u64 opline = script->registers.last_saved;

	if (script->depth || opline - first >= bytes)
		opline = walker->frame.opline;
	return opline - first < bytes ? (__s32)read_user_word(opline + PHP_OPLINE_LINE) : 0;
}

/* Of walker->frame; the detail is whether it is built in. Returns its function's type, or 0 if the
 * walk ends there. */
VERIFIED_ONCE int php_add_frame(void)
{
	struct php_walker *walker = php_walker();
	if (!walker || !script_has_room(&walker->script))
		return 0;

	struct script_walker *script = &walker->script;
	__u8 type = script_open_object(script, walker->frame.function) ? (__u8)script->head[0] : 0;
	bool is_internal = type == PHP_INTERNAL_FUNCTION;

	if (!is_internal && type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE) {
		script->outcome = RECORD_SCRIPT_FAILED;
		return 0;
	}
	/* A stand-in for a missing constructor; or, further out, the bottom of a fiber. */
	if (is_internal && !script_field(script, PHP_FUNCTION_NAME))
		return script->depth ? 0 : type;

	__s32 line = settings.wants_lines && !is_internal ? php_line(walker) : 0;
	php_identify_function(is_internal);
	script_add_record(script,
			  (struct script_frame_record){ script->code.key, line, is_internal });
	return type;
}

/* Under `yield from` the links lead inwards, so this seeks the one that leads to the last. */
VERIFIED_ONCE int php_next_delegator(void)
{
	struct php_walker *walker = php_walker();
	if (!walker)
		return false;

	__u64 generator = walker->outer_generator, found = 0;
	for (int i = 0; generator != walker->inner_generator; i++) {
		if (i == PHP_MAX_DELEGATIONS) {
			walker->script.outcome = RECORD_SCRIPT_CUT;
			return false;
		}

		__u64 parent = read_user_word(generator + walker->layout.generator_parent);

		/* The running one has no parent, and has been added. */
		if (!parent)
			break;
		found = generator;
		generator = parent;
	}
	walker->inner_generator = found;
	return found && read_user(&walker->frame, sizeof(walker->frame),
				  read_user_word(found + walker->layout.generator_frame));
}

/* Returns whether to go on. */
VERIFIED_ONCE int php_step(void)
{
	struct php_walker *walker = php_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	struct php_frame *frame = &walker->frame;
	if (walker->outer_generator && php_next_delegator())
		return php_add_frame();
	if (script->outcome != RECORD_SCRIPT_WHOLE)
		return false;

	/* The run of a generator takes in those that delegate to it, so it ends only now. */
	bool ends_run = walker->outer_generator || frame->call_info & PHP_CALL_TOP;
	walker->outer_generator = 0;
	if (!walker->next)
		*frame = (struct php_frame){ 0 };
	else if (!script_read_near(&script->windows[0], frame, sizeof(*frame), walker->next))
		script->outcome = RECORD_SCRIPT_FAILED;
	if (ends_run && !frame->function && (__u8)frame->call_info == PHP_IS_OBJECT) {
		walker->outer_generator = frame->self;
		walker->inner_generator = 0;
	} else if (ends_run) {
		script_end_run(script, 0);
	}
	if (!walker->next)
		return false;
	walker->next = frame->previous;

	int type = frame->function ? php_add_frame() : PHP_INTERNAL_FUNCTION;
	/* Only PHP's own code is run by a call of the loop. */
	if (type == PHP_INTERNAL_FUNCTION)
		frame->call_info = 0;
	if (!type)
		walker->next = 0;
	return type;
}

VERIFIED_ONCE int php_steps(void)
{
	for (int i = 0; i < PHP_STEPS_PER_CALL; i++) {
		if (!php_step())
			return false;
	}
	return true;
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct php_walker *walker = (struct php_walker *)script;

	script->version = walker->layout.version;
	script->is_found =
		read_user(&walker->next, sizeof(walker->next),
			  bias + walker->layout.globals_vaddr + walker->layout.globals_frame);
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct php_walker *walker = (struct php_walker *)script;

	walker->frame.call_info = walker->outer_generator = 0;
	for (int i = 0; i < PHP_CALLS && php_steps(); i++)
		;
	script_end_frames(script, walker->next);
}

#include "bpf/script/walk.h"
