/* Gives a sub or a block its key, and describes it. The key is a hash of its texts and its line. */
#pragma once

#include "runtime/perl/bpf/thread.h"

#define PERL_SCAN_CALLS 8
#define PERL_LENGTH_MASK 0xfffULL
#define PERL_LOW_BITS 0x0101010101010101ULL
#define PERL_MAX_OPS_BEFORE_STATEMENT 8

_Static_assert(PERL_SCAN_CALLS <= PERL_LENGTH_MASK / SCRIPT_HEAD_BYTES, "a length fits");

enum perl_scan {
	PERL_SCAN_FAILED,
	PERL_SCAN_ENDED,
	PERL_SCAN_GOES_ON
};

/* Adds a piece to the text's hash and length, in one read, which closes the open object. */
VERIFIED_ONCE int perl_scan_piece(__u64 address, __u64 starts_name)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return PERL_SCAN_FAILED;

	__u64 *head = walker->script.head, in_page = COPY_STEP_BYTES - address % COPY_STEP_BYTES;
	if (!read_user(head, SCRIPT_HEAD_BYTES, address)) {
		barrier_var(in_page);
		if (in_page > SCRIPT_HEAD_BYTES || !read_user(head, in_page, address))
			return PERL_SCAN_FAILED;
	}
	if (starts_name)
		walker->stated_bytes = head[0] >> 8 * PERL_NAME_LENGTH;
	for (int i = 0; i < SCRIPT_HEAD_BYTES / 8; i++) {
		if (!i && starts_name)
			continue;

		__u64 word = head[i], zeros = (word - PERL_LOW_BITS) & ~word & PERL_LOW_BITS << 7;
		__u64 before_zero = ((zeros & -zeros) >> 7) - 1;

		walker->text_hash = script_mix(walker->text_hash, word & before_zero);
		walker->text_bytes += (before_zero & PERL_LOW_BITS) * PERL_LOW_BITS >> 56;
		if (zeros)
			return PERL_SCAN_ENDED;
	}
	return PERL_SCAN_GOES_ON;
}

/* Of a C string or a HEK. Sets walker->text_hash, with the length in its low bits. */
VERIFIED_ONCE int perl_scan_text(__u64 address, __u64 is_name)
{
	struct perl_walker *walker = perl_walker();
	int scan = PERL_SCAN_GOES_ON;
	if (!walker)
		return false;

	walker->text_hash = settings.key_seed;
	walker->text_bytes = 0;
	for (__u64 i = 0; i < PERL_SCAN_CALLS && scan == PERL_SCAN_GOES_ON; i++)
		scan = perl_scan_piece(address + i * SCRIPT_HEAD_BYTES, i ? 0 : is_name);
	if (scan != PERL_SCAN_ENDED || (is_name && walker->text_bytes != walker->stated_bytes))
		return false;
	walker->text_hash = (walker->text_hash & ~PERL_LENGTH_MASK) | walker->text_bytes;
	script_remember(&walker->script, address, walker->text_hash);
	return true;
}

/* 0 if there is none, or it cannot be read. */
static __always_inline __u64 perl_hash(struct perl_walker *walker, __u64 text, bool is_name)
{
	__u64 hash = text ? script_recall(&walker->script, text) : 0;

	return !hash && text && perl_scan_text(text, is_name) ? walker->text_hash : hash;
}

/* Sets the key of the code whose texts are in hand, to 0 if its name cannot be read. */
VERIFIED_ONCE int perl_identify(__u64 address, __u64 kind, __u64 line)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	__u64 name = perl_hash(walker, walker->name, true);
	__u64 package = perl_hash(walker, walker->package, true);
	__u64 file = perl_hash(walker, walker->file, false);
	__u64 key = script_mix(settings.key_seed, script->sampler << 40 | kind << 32 | line);

	key = script_mix(script_mix(script_mix(key, name), package), file);
	script->code.key = 0;
	if ((walker->name && !name) || (walker->package && !package) ||
	    script_know_code(script, address, key))
		return 0;
	key = script->code.key;
	script_begin_code(script, (__s32)line);
	script->code.traits = (__u8)kind;
	if ((!name || script_add_text(RECORD_PART_NAME, walker->name + PERL_NAME_TEXT,
				      name & PERL_LENGTH_MASK)) &&
	    (!file || script_add_text(RECORD_PART_FILE, walker->file, file & PERL_LENGTH_MASK)) &&
	    (!package || script_add_text(RECORD_PART_OWNER, walker->package + PERL_NAME_TEXT,
					 package & PERL_LENGTH_MASK)))
		script_end_code(script, address, key);
	return 0;
}

/* Of the open op. One that was freed is not, nor is that which stands for the compiler's place. */
static __always_inline bool perl_is_statement(const struct perl_walker *walker)
{
	__u64 type = script_field(&walker->script, PERL_OP_TYPE) & PERL_OP_TYPE_MASK;

	return type - walker->layout.statement_op < 2;
}

/* Sets walker->file, and returns the line. Both are 0 if it is no statement. */
VERIFIED_ONCE int perl_read_statement(__u64 statement)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	walker->file = 0;
	if (!script_open_object(script, statement) || !perl_is_statement(walker))
		return 0;

	int line = (int)(script_field(script, PERL_STATEMENT_LINE) & 0x7fffffff);
	__u64 file = script_field(script, PERL_STATEMENT_FILE);
	if (!walker->layout.thread_key_vaddr) {
		__u64 glob = perl_body(script, file, PERL_TYPE_GLOB);

		file = glob ? read_user_word(glob + PERL_GLOB_NAME) + PERL_NAME_TEXT + 2 : 0;
	}
	walker->file = file;
	return line;
}

/* A sub does not keep the line that it starts on, so this is that of its first statement. */
VERIFIED_ONCE int perl_first_line(__u64 op)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	for (int i = 0; i < PERL_MAX_OPS_BEFORE_STATEMENT && script_open_object(script, op); i++) {
		if (perl_is_statement(walker))
			return (int)(script_field(script, PERL_STATEMENT_LINE) & 0x7fffffff);
		op = script_field(script, PERL_OP_NEXT);
	}
	return 0;
}

/* Sets walker->package, to 0 if the stash is gone or has no name. */
VERIFIED_ONCE int perl_read_package(__u64 stash)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	walker->package = stash ? script_recall(script, stash) : 0;

	__u64 body = stash && !walker->package ? perl_body(script, stash, PERL_TYPE_HASH) : 0;
	if (!body || !(script_field(script, PERL_SV_FLAGS) & PERL_HASH_HAS_AUX))
		return 0;

	__u64 aux = body + walker->layout.hash_aux;
	if (!walker->layout.hash_aux)
		aux = script_field(script, PERL_SV_DATA) +
		      sizeof(__u64) * (read_user_word(body + PERL_HASH_LAST_BUCKET) + 1);
	if (!script_open_object(script, aux))
		return 0;

	/* With aliases, the name is the first of an array. */
	__u64 name = script_field(script, PERL_AUX_NAME);
	walker->package =
		(__u32)script_field(script, PERL_AUX_NAME_COUNT) ? read_user_word(name) : name;
	script_remember(script, stash, walker->package);
	return 0;
}

/* Takes its texts in hand. Returns its first line where the name needs that, or 0; or -1. */
VERIFIED_ONCE int perl_read_sub(__u64 cv, __u64 type)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return -1;

	struct script_walker *script = &walker->script;
	if (!script_open_object(script, perl_body(script, cv, (__u8)type)))
		return -1;

	__u32 flags = (__u32)script_field(script, PERL_CV_FLAGS);
	__u64 start = script_field(script, PERL_CV_START);
	__u64 stash = flags & PERL_CV_IS_LEXICAL ? 0 : script_field(script, PERL_CV_STASH);

	walker->file = script_field(script, PERL_CV_FILE);
	walker->name = script_field(script, PERL_CV_GLOB);
	if (walker->name && !(flags & PERL_CV_HAS_NAME)) {
		if (!script_open_object(script, perl_body(script, walker->name, PERL_TYPE_GLOB)))
			return -1;
		walker->name = script_field(script, PERL_GLOB_NAME);
		stash = flags & PERL_CV_IS_LEXICAL ? 0 : script_field(script, PERL_GLOB_STASH);
	}
	perl_read_package(stash);
	return flags & (PERL_CV_IS_ANONYMOUS | PERL_CV_RUNS_ONCE) ? perl_first_line(start) : 0;
}
