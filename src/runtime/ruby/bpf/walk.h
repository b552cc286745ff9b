/* Adds the Ruby frames of a thread that stands still to its record. See bpf/script/walk.h. */
#pragma once

#include "bpf/script/tls.h"
#include "runtime/ruby/bpf/lines.h"

#define RUBY_STEPS_PER_CALL 48
#define RUBY_CALLS 48
#define RUBY_MAX_NESTING 24
#define RUBY_MAX_TLS_WORDS 256
#define RUBY_MAX_STACK_WORDS (1ULL << 28)

/* One that a block has captured is on the heap. */
static __always_inline bool ruby_read_env(struct ruby_walker *walker, __u64 ep)
{
	if (ep < walker->stack || ep >= walker->end)
		return read_user(&walker->env, sizeof(walker->env), ep - 16);
	return script_read_near(&walker->script.windows[1], &walker->env, sizeof(walker->env),
				ep - 16);
}

static __always_inline bool ruby_read_method(struct ruby_method *method, __u64 address)
{
	read_user(method, sizeof(*method), address);
	/* Once a method has used $~ or $_, their holder takes its place, and points to it. */
	if ((method->flags & RUBY_IMEMO_MASK) == RUBY_IMEMO_SVAR)
		read_user(method, sizeof(*method), method->defined_class);
	return (method->flags & RUBY_IMEMO_MASK) == RUBY_IMEMO_METHOD;
}

/* Looks at one environment, and moves to the one around it. Returns whether to go on. */
VERIFIED_ONCE int ruby_find_method_step(void)
{
	struct ruby_walker *walker = ruby_walker();
	if (!walker)
		return false;

	__u64 address = walker->env.method;
	__u64 hash = address ? script_recall(&walker->script, address) : 0;

	if (address && !hash && ruby_read_method(&walker->method, address)) {
		/* No two definitions of a program ever get the same serial number. */
		__u64 serial = read_user_word(walker->method.definition + RUBY_DEFINITION_SERIAL);

		hash = script_mix(script_mix(walker->script.program, serial), walker->method.owner);
		script_remember(&walker->script, address, hash);
	}
	walker->method_address = hash ? address : 0;
	walker->method_hash = hash;
	return !hash && !(walker->env.flags & RUBY_ENV_LOCAL) &&
	       ruby_read_env(walker, walker->env.previous & ~3ULL);
}

/* Returns whether the frame's code belongs to the method that it finds, and so lives as long. */
static __always_inline bool ruby_find_method(struct ruby_walker *walker)
{
	bool is_owned = true;

	for (int i = 0; i < RUBY_MAX_NESTING; i++) {
		is_owned &= (walker->env.flags & RUBY_MAGIC_MASK) != RUBY_MAGIC_EVAL;
		if (!ruby_find_method_step())
			break;
	}
	return is_owned && walker->method_address;
}

/* 0 if the frame has none. */
static __always_inline __u64 ruby_body(const struct ruby_walker *walker)
{
	__u64 head[RUBY_ISEQ_BODY / 8 + 1];

	read_user(head, sizeof(head), walker->frame.iseq);
	return (head[0] & RUBY_IMEMO_MASK) == RUBY_IMEMO_ISEQ ? head[RUBY_ISEQ_BODY / 8] : 0;
}

/* By the body's label, or by the method's id unless that is 0. A C method has no body. */
VERIFIED_ONCE int ruby_describe(__u64 body, __u64 id, __u64 owner)
{
	struct ruby_walker *walker = ruby_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	script_begin_code(script, body ? (__s32)read_user_word(body + RUBY_BODY_FIRST_LINE) : 0);
	if (id ? !ruby_add_id(walker, id)
	       : !ruby_add_label(walker, read_user_word(body + RUBY_BODY_LABEL)))
		return false;

	/* Or an array of the path as it was given, and the real one. */
	__u64 path = body ? read_user_word(body + RUBY_BODY_PATH) : 0;
	if (body && !ruby_add_string(ruby_item(walker, path, 0) ?: path, RECORD_PART_FILE))
		return false;
	if (owner)
		ruby_add_owner(walker, owner);
	return true;
}

/* Sets the key of the frame's code, to 0 if it cannot be read. */
VERIFIED_ONCE int ruby_identify(__u64 flags)
{
	struct ruby_walker *walker = ruby_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	struct ruby_method *method = &walker->method;
	__u64 magic = flags & RUBY_MAGIC_MASK, key = 0;
	bool is_owned = ruby_find_method(walker);
	bool is_whole_method = magic == RUBY_MAGIC_METHOD || magic == RUBY_MAGIC_CFUNC;
	__u64 identity = script_mix(walker->method_hash, walker->frame.iseq);

	if (script_recall_code(script, identity))
		return 0;
	if (is_owned) {
		/* Unlike the iseq, its body never moves. */
		__u64 body = is_whole_method ? 0 : ruby_body(walker);

		if (script_know_code(script, identity, script_mix(walker->method_hash, body)))
			return 0;
		key = script->code.key;
	}

	bool has_method =
		walker->method_address && ruby_read_method(method, walker->method_address);
	bool is_by_id = has_method && (magic == RUBY_MAGIC_CFUNC || flags & RUBY_FRAME_BMETHOD);
	/* A block's label names the method that it was written in, which define_method's is not. */
	bool has_owner = is_by_id || (has_method && (read_user_word(method->definition) & 15) !=
							    RUBY_DEFINED_BY_BLOCK);
	if (ruby_describe(magic == RUBY_MAGIC_CFUNC ? 0 : ruby_body(walker),
			  is_by_id ? read_user_word(method->definition + RUBY_DEFINITION_ID) : 0,
			  has_owner ? method->owner : 0))
		script_end_code(script, identity, key);
	return 0;
}

/* Returns whether to go on. */
VERIFIED_ONCE int ruby_step(void)
{
	struct ruby_walker *walker = ruby_walker();
	if (!walker || walker->next >= walker->end || !script_has_room(&walker->script))
		return false;
	if (!script_read_near(&walker->script.windows[0], &walker->frame, sizeof(walker->frame),
			      walker->next) ||
	    !ruby_read_env(walker, walker->frame.ep)) {
		walker->script.outcome = RECORD_SCRIPT_FAILED;
		return false;
	}
	walker->next += walker->layout.frame_bytes;

	/* Backtraces leave out the others too: those of C blocks, of rescue, and the dummies. */
	__u64 flags = walker->env.flags, magic = flags & RUBY_MAGIC_MASK;
	if (magic == RUBY_MAGIC_RESCUE && settings.wants_lines && !walker->rescue_line)
		walker->rescue_line = ruby_line(ruby_body(walker), walker->frame.pc);
	if (magic != RUBY_MAGIC_METHOD && magic != RUBY_MAGIC_BLOCK && magic != RUBY_MAGIC_CFUNC &&
	    magic != RUBY_MAGIC_CLASS && magic != RUBY_MAGIC_EVAL &&
	    (magic != RUBY_MAGIC_TOP || !walker->frame.pc))
		return true;
	ruby_identify(flags);

	bool has_line = settings.wants_lines && magic != RUBY_MAGIC_CFUNC;
	script_add_frame(&walker->script,
			 !has_line ? 0 : (__s32)walker->rescue_line ?: ruby_line(ruby_body(walker), walker->frame.pc));
	walker->rescue_line = 0;
	if (flags & RUBY_FRAME_FINISH)
		script_end_run(&walker->script, 0);
	return true;
}

VERIFIED_ONCE int ruby_steps(void)
{
	for (int i = 0; i < RUBY_STEPS_PER_CALL; i++) {
		if (!ruby_step())
			return false;
	}
	return true;
}

/* Whether the variable points to an execution context, whose frames grow down from its end. */
VERIFIED_ONCE int ruby_try_context(__u64 variable)
{
	struct ruby_walker *walker = ruby_walker();
	__u64 address = read_user_word(variable);
	struct {
		__u64 stack, words, frame;
	} context;

	if (!walker || address < COPY_STEP_BYTES || !read_user(&context, sizeof(context), address))
		return false;
	walker->stack = context.stack;
	walker->next = context.frame;
	walker->end = context.stack + 8 * context.words;
	return context.stack >= COPY_STEP_BYTES && context.words < RUBY_MAX_STACK_WORDS &&
	       context.frame > context.stack && context.frame < walker->end &&
	       (walker->end - context.frame) % walker->layout.frame_bytes == 0;
}

/* From 3.3 no symbol tells which thread-local variable it is, but there are few. */
static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct ruby_walker *walker = (struct ruby_walker *)script;
	__u64 block = script_tls_block(script, &walker->layout.tls, bias);
	__u64 *hint = script_hint_slot(script_mix(walker->layout.symbols_vaddr, 0));

	walker->bias = bias;
	script->version = walker->layout.version;
	script->is_found = *hint < walker->layout.tls.bytes && ruby_try_context(block + *hint);
	for (__u64 at = 0; at < 8ULL * RUBY_MAX_TLS_WORDS && !script->is_found; at += 8) {
		if (at >= walker->layout.tls.bytes)
			break;
		script->is_found = ruby_try_context(block + at);
		if (script->is_found)
			*hint = at;
	}
	/* A thread has it on its machine stack, where it takes a megabyte. */
	if (script->is_found)
		script_skip_in_stack(walker->stack & ~7ULL, walker->end);
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct ruby_walker *walker = (struct ruby_walker *)script;

	walker->rescue_line = 0;
	for (int i = 0; i < RUBY_CALLS && ruby_steps(); i++)
		;
	script_end_frames(script, walker->next < walker->end);
}

#include "bpf/script/walk.h"
