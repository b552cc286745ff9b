/* Reads Ruby's strings, arrays, symbols and the names of its classes. */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/ruby/layout.h"

#define RUBY_IDS_PER_ARRAY 512
#define RUBY_MAX_VARIABLES 64
/* Where 3.2's VM may have its shapes. That depends on the sizes of the C library's locks. */
#define RUBY_FIRST_SHAPES_OFFSET 320
#define RUBY_SHAPES_PLACES 24

struct ruby_method {
	__u64 flags, defined_class, definition, called_id, owner;
};

SCRIPT_WALKER(ruby, layout, {
	__u64 bias;
	__u64 stack, next, end; /* the VM's, and the control frames at its end */
	struct {
		__u64 pc, sp, iseq, self, ep;
	} frame;
	struct {
		__u64 method, previous, flags;
	} env;
	struct ruby_method method;
	__u64 method_address, method_hash; /* of the frame's entry; 0 without one */
	__u64 rescue_line; /* which the next frame gets; or 0 */
});

static __always_inline bool ruby_has_type(__u64 flags, __u64 type)
{
	return (flags & RUBY_TYPE_MASK) == type;
}

VERIFIED_ONCE int ruby_add_string(__u64 string, __u64 part)
{
	struct ruby_walker *walker = ruby_walker();
	struct {
		__u64 flags, class, length, text;
	} head;

	if (!walker || string % 8 || !read_user(&head, sizeof(head), string) ||
	    !ruby_has_type(head.flags, RUBY_T_STRING))
		return false;
	if (!(head.flags & RUBY_STRING_APART))
		head.text = string + 24;
	if (!(head.flags & RUBY_STRING_APART) && walker->layout.version == 31) {
		head.text = string + 16;
		head.length = head.flags >> 14 & 31;
	}
	return script_add_text(part, head.text, head.length);
}

/* Two labels lie in Ruby's file, whose pages a forked child lacks. Their lengths tell them. */
static __always_inline bool ruby_add_label(struct ruby_walker *walker, __u64 label)
{
	if (ruby_add_string(label, RECORD_PART_NAME))
		return true;

	__u64 length = read_user_word(label) & RUBY_STRING_STATIC ? read_user_word(label + 16) : 0;
	walker->script.code.traits = length == sizeof("<main>") - 1		? RUBY_MAIN
				     : length == sizeof("<top (required)>") - 1 ? RUBY_REQUIRED
										: 0;
	walker->script.code.parts[RECORD_PART_NAME].cut = false;
	return walker->script.code.traits;
}

/* 0 if there is none. */
static __always_inline __u64 ruby_item(const struct ruby_walker *walker, __u64 array, __u64 index)
{
	__u64 flags = read_user_word(array);
	bool is_embedded = flags & RUBY_ARRAY_EMBEDDED;
	__u64 length = is_embedded ? flags >> 15 & (walker->layout.version == 31 ? 3 : 127)
				   : read_user_word(array + 16);

	if (!ruby_has_type(flags, RUBY_T_ARRAY) || index >= length)
		return 0;
	return read_user_word((is_embedded ? array + 16 : read_user_word(array + 32)) + 8 * index);
}

/* The symbol table is an array of arrays, which have a string and a symbol for each number. */
static __always_inline bool ruby_add_id(const struct ruby_walker *walker, __u64 id)
{
	if (!walker->layout.symbols_vaddr)
		return false;

	__u64 number = id > walker->layout.last_operator_id ? id >> 4 : id;
	__u64 arrays = read_user_word(walker->bias + walker->layout.symbols_vaddr + 16);
	__u64 array = ruby_item(walker, arrays, number / RUBY_IDS_PER_ARRAY);

	return ruby_add_string(ruby_item(walker, array, 2 * (number % RUBY_IDS_PER_ARRAY)),
			       RECORD_PART_NAME);
}

/*
 * Before 3.3, a class's name is one of its variables. These two leave their result in the
 * script walker's head: the variable with that id; or, for an id of 0, the first one and its id.
 */

VERIFIED_ONCE int ruby_variable_in_table(__u64 class, __u64 id)
{
	struct script_walker *script = script_walker();
	__u64 table = read_user_word(read_user_word(class + 24) + 8);
	__u64 count = read_user_word(table + 40), entries = read_user_word(table + 48);

	for (__u64 i = 0; script && i < RUBY_MAX_VARIABLES && i < count; i++) {
		__u64 entry[3]; /* a hash, which is all ones once it is deleted; the id; the value
				 */

		read_user(entry, sizeof(entry), entries + sizeof(entry) * i);
		if (entry[0] != ~0ULL && (!id || entry[1] == id)) {
			script->head[0] = entry[1];
			script->head[1] = entry[2];
			return true;
		}
	}
	return false;
}

/* The VM has two pointers to the first shape, the root, which has no parent. */
static __always_inline __u64 ruby_find_shapes(const struct ruby_walker *walker)
{
	__u64 at =
		read_user_word(walker->bias + walker->layout.vm_vaddr) + RUBY_FIRST_SHAPES_OFFSET;

	for (int i = 0; i < RUBY_SHAPES_PLACES; i++, at += 8) {
		__u64 pair[2];

		read_user(pair, sizeof(pair), at);
		if (pair[0] == pair[1] && read_user_word(pair[0] + 24) >> 32 == 0xffffffff)
			return pair[0];
	}
	return 0;
}

VERIFIED_ONCE int ruby_variable_by_shape(__u64 class, __u64 id, __u64 shapes)
{
	struct script_walker *script = script_walker();
	struct {
		__u64 id;
		__u32 count, capacity, type, parent;
	} shape = { .parent = (__u32)(read_user_word(class) >> 32) };

	for (int i = 0; script && i < RUBY_MAX_VARIABLES; i++) {
		if (!read_user(&shape, sizeof(shape), shapes + 32ULL * shape.parent + 8) ||
		    !shape.count)
			break;
		if ((__u8)shape.type == 1 && (id ? shape.id == id : shape.count == 1)) {
			script->head[0] = shape.id;
			script->head[1] = read_user_word(read_user_word(class + 32) +
							 8ULL * (shape.count - 1));
			return true;
		}
	}
	return false;
}

VERIFIED_ONCE int ruby_variable(__u64 class, __u64 id)
{
	struct ruby_walker *walker = ruby_walker();

	if (!walker)
		return false;
	return walker->layout.version == 31
		       ? ruby_variable_in_table(class, id)
		       : ruby_variable_by_shape(class, id, ruby_find_shapes(walker));
}

/* The string, or something else. Object's name is its first variable. */
static __always_inline __u64 ruby_class_path(struct ruby_walker *walker, __u64 class)
{
	if (walker->layout.class_path)
		return read_user_word(class + walker->layout.class_path);
	if (!ruby_variable(read_user_word(walker->bias + walker->layout.object_vaddr), 0) ||
	    !ruby_variable(class, walker->script.head[0]))
		return 0;
	return walker->script.head[1];
}

/* What a singleton class belongs to. */
static __always_inline __u64 ruby_attached(struct ruby_walker *walker, __u64 class)
{
	__u64 object = 0;

	if (walker->layout.class_attached)
		object = read_user_word(class + walker->layout.class_attached);
	else if (ruby_variable(class, 0))
		object = walker->script.head[1];
	return read_user_word(object + 8) == class ? object : 0;
}

/* A class without a name adds nothing. */
static __always_inline void ruby_add_owner(struct ruby_walker *walker, __u64 class)
{
	__u64 flags = read_user_word(class);

	if (ruby_has_type(flags, RUBY_T_CLASS) && flags & walker->layout.singleton_flag) {
		walker->script.code.traits |= RUBY_OF_SINGLETON;
		class = ruby_attached(walker, class);
		flags = read_user_word(class);
	}
	if (ruby_has_type(flags, RUBY_T_CLASS) || ruby_has_type(flags, RUBY_T_MODULE))
		ruby_add_string(ruby_class_path(walker, class), RECORD_PART_OWNER);
}
