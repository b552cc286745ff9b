#include "unwind/generated_code.h"

#include "process/code_pages.h"
#include "unwind/trace/trace.h"

/* Generated code may jump into a file, and return from there. */
static struct cursor read_code(void *context, uint64_t address, size_t max_len)
{
	struct walk *walk = context;
	struct code_location code = walk->code->locate(walk->code->context, address);

	if (code.kind == CODE_BINARY)
		return binary_code_from(code.binary, code.elf_vaddr, max_len);
	if (code.kind != CODE_ANONYMOUS)
		return (struct cursor){ .failed = true };
	return code_pages_read(walk->code->pages, address, max_len, &walk->page_reads_left);
}

static bool holds_code(void *context, uint64_t address)
{
	const struct code_map *code = ((struct walk *)context)->code;

	return code->locate(code->context, address).kind != CODE_UNMAPPED;
}

static struct code_reader reader_of(struct walk *walk)
{
	return (struct code_reader){ read_code, holds_code, walk, .is_generated = true };
}

static struct generated_site site_of(const struct walk *walk, const struct position *position)
{
	return (struct generated_site){ code_pages_version(walk->code->pages),
					position->frame.address + position->is_return,
					position->is_return };
}

const struct site_rule *generated_code_last_rule(struct walk *walk, const struct position *position)
{
	return walk->code->pages ? rule_cache_find_generated(&walk->unwinder->rules, walk->arch,
							     site_of(walk, position))
				 : NULL;
}

/* Only of the innermost frame does a sample have the bytes. */
static bool has_changed(struct walk *walk, uint64_t address)
{
	const struct sample *sample = walk->sample;

	if (address != sample->registers[walk->arch->pc] || !sample->code_word)
		return false;

	struct cursor word = read_code(walk, address & ~UINT64_C(7), sizeof(sample->code_word));
	return cursor_u64(&word) != sample->code_word;
}

struct site_rule generated_code_rule(struct walk *walk, const struct position *position)
{
	static const struct site_rule unreadable = { .kind = RULE_UNREADABLE };
	uint64_t address = position->frame.address + position->is_return;
	struct code_reader code = reader_of(walk);
	struct site_rule rule;
	READ_SCOPE(reads);

	if (!walk->code->pages)
		return unreadable;
	code_pages_refresh(walk->code->pages, walk->code->time_ns);
	if (has_changed(walk, address)) {
		code_pages_note_rewrite(walk->code->pages, address);
		return unreadable;
	}

	const struct site_rule *known = generated_code_last_rule(walk, position);
	if (known)
		return site_rule_copy(known);

	memset(&rule, 0, sizeof(rule));

	enum confidence confidence =
		trace_to_exit(walk->arch, &code, address, position->is_return, &rule.traced);

	/*
	 * A tail call is not to be guessed: compilers that work at run time jump through anything.
	 */
	rule.kind = confidence > CONFIDENCE_GUESS ? RULE_INFERRED : RULE_MISSING;
	rule_cache_count_trace(&walk->unwinder->rules, &code);
	if (reads.rc && confidence != CONFIDENCE_HIGH)
		return unreadable;
	rule_cache_add_generated(&walk->unwinder->rules, walk->arch, site_of(walk, position),
				 &rule);
	return rule;
}

struct audit {
	struct walk *walk;
	bool has_read_newer;
};

static struct cursor read_and_audit(void *context, uint64_t address, size_t max_len)
{
	struct audit *audit = context;
	const struct code_map *code = audit->walk->code;
	struct cursor bytes = read_code(audit->walk, address, max_len);

	if (code->locate(code->context, address).kind == CODE_ANONYMOUS)
		audit->has_read_newer |=
			bytes.failed ||
			!code_pages_predate(code->pages, address, bytes.left, code->time_ns);
	return bytes;
}

static bool audit_holds_code(void *context, uint64_t address)
{
	return holds_code(((struct audit *)context)->walk, address);
}

/* Most changes are to other code, or to what the JIT's allocator keeps beside it. */
static bool trace_reads_newer(struct walk *walk, const struct position *position)
{
	struct audit audit = { .walk = walk };
	struct code_reader code = { read_and_audit, audit_holds_code, &audit,
				    .is_generated = true };
	struct traced_rule rule = { 0 };
	READ_SCOPE(reads);

	trace_to_exit(walk->arch, &code, position->frame.address + position->is_return,
		      position->is_return, &rule);
	rule_cache_count_trace(&walk->unwinder->rules, &code);
	return audit.has_read_newer;
}

bool generated_code_may_be_newer(struct walk *walk, const struct position *position)
{
	const struct code_map *code = walk->code;
	struct code_history history = code_pages_history(code->pages);

	return (history.settled_ns > code->time_ns && trace_reads_newer(walk, position)) ||
	       (code->was_remapped && code->was_remapped(code->context, position->frame.address,
							 code->time_ns, history.copied_ns));
}

bool generated_code_follows_call(struct walk *walk, uint64_t address)
{
	const struct code_reader code = reader_of(walk);
	READ_SCOPE(reads);

	/* A later copy would say the same of most places, and this saves the reading. */
	return walk->arch->call_before(walk->arch, &code, address) != CALL_NONE || reads.rc;
}
