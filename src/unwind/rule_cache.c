#include "unwind/rule_cache.h"

#include <errno.h>

/* 65,536 sites with rules and 16,384 with traits: 1.3 MB once they are all in use. */
#define RULE_SET_BITS 14
#define TRAIT_SET_BITS 12
#define ROW_SET_BITS 7
#define ROW_COUNT 256
#define CALLEE_SET_BITS 7
#define INSTRUCTIONS_PER_MISS 1024
/* Sites share a few thousand rules. Beyond this, all are forgotten. */
#define MAX_DISTINCT_RULES 16384

struct cached_row {
	struct code_key key; /* its place is reused */
	struct cfi_row row;
};

static const char *const entry_functions[] = {
	"runtime.goexit",      "runtime.goexit.abi0", "runtime.mstart",
	"runtime.mstart.abi0", "runtime.rt0_go",      "runtime.rt0_go.abi0",
};

static const char *const start_routines[] = {
	"main",		"__libc_start_main", "__libc_start_call_main", "libc_start_main_stage2",
	"start_thread",
};

void rule_cache_init(struct rule_cache *rules)
{
	*rules = (struct rule_cache){ .rows = xcalloc(ROW_COUNT, sizeof(*rules->rows)) };
	code_cache_init(&rules->rule_ids, RULE_SET_BITS);
	code_cache_init(&rules->row_ids, ROW_SET_BITS);
	code_cache_init(&rules->traits, TRAIT_SET_BITS);
	code_cache_init(&rules->callees, CALLEE_SET_BITS);
}

void rule_cache_enlarge(struct rule_cache *rules, unsigned int doublings)
{
	if (!doublings)
		return;
	code_cache_done(&rules->rule_ids);
	code_cache_init(&rules->rule_ids, RULE_SET_BITS + doublings);
	code_cache_use_huge_pages(&rules->rule_ids);
}

void rule_cache_done(struct rule_cache *rules)
{
	code_cache_done(&rules->rule_ids);
	code_cache_done(&rules->row_ids);
	code_cache_done(&rules->traits);
	code_cache_done(&rules->callees);
	intern_done(&rules->rules);
	free(rules->rows);
}

enum key_space {
	KEY_BINARY,
	KEY_TRACED,
	KEY_GENERATED,
};

static uint64_t scope_of(const struct architecture *arch, enum key_space space, uint64_t id,
			 bool is_return)
{
	return id << 5 | space << 3 | arch->abi << 1 | is_return;
}

static struct code_key key_in(enum key_space space, const struct architecture *arch,
			      struct code_site site)
{
	return (struct code_key){ scope_of(arch, space, binary_id(site.binary), site.is_return),
				  site.elf_vaddr };
}

static struct code_key key_of(const struct architecture *arch, struct code_site site)
{
	return key_in(KEY_BINARY, arch, site);
}

static size_t size_of(const struct site_rule *rule)
{
	return offsetof(struct site_rule, traced) +
	       (rule->kind == RULE_INFERRED ? sizeof(rule->traced) : sizeof(rule->compact));
}

struct site_rule site_rule_copy(const struct site_rule *rule)
{
	struct site_rule copy = { 0 };

	memcpy(&copy, rule, size_of(rule));
	return copy;
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; name && i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static bool starts_function(struct code_site site)
{
	struct cfi_row row;

	if (binary_cfi_at(site.binary, site.elf_vaddr, &row) == 0)
		return row.function_vaddr == site.elf_vaddr;

	struct binary_function function = binary_function_at(site.binary, site.elf_vaddr);
	return (function.name && function.start_vaddr == site.elf_vaddr) ||
	       site.elf_vaddr == binary_entry_vaddr(site.binary);
}

/* As makecontext() does. A return address lies there too after a call that never returns. */
static bool is_planted(const struct architecture *arch, struct code_site site)
{
	return site.is_return && starts_function(site) && code_site_call(arch, site) == CALL_NONE;
}

/* The kind of rule that CFI, or a known piece of code, gives. It fills row for those with one. */
static enum rule_kind find_known_rule(const struct architecture *arch, struct code_site site,
				      struct cfi_row *row)
{
	uint64_t instruction = code_site_instruction(site);
	uint64_t entry_vaddr = binary_entry_vaddr(site.binary);
	struct go_rule go;

	/* Go has no rules for a trampoline, and those of arm64's vDSO lose the interrupted pc. */
	if ((arch->link_register || binary_go_table(site.binary)) &&
	    arch->sigreturn_rules(arch, site, row))
		return RULE_SIGNAL_FRAME;

	/* Go's .debug_frame is made from the same table, but is blind to changes of stack. */
	if (go_rule_find(site, &go)) {
		if (go.role == GO_CALLED_FROM_C && arch->link_register)
			return RULE_MISSING;
		return go.role == GO_OUTERMOST ? RULE_OUTERMOST : RULE_GO;
	}

	int rc = binary_cfi_at(site.binary, instruction, row);
	if (rc == -EIO)
		return RULE_UNREADABLE;
	if (rc == 0 && !row->signal_frame &&
	    site.elf_vaddr == row->function_vaddr + row->function_bytes && is_planted(arch, site))
		return RULE_PLANTED;
	if (rc == 0 && arch->correct_rules)
		arch->correct_rules(site, row);
	if (rc == 0 && (row->registers[row->return_register].kind == CFI_UNDEFINED ||
			(entry_vaddr && row->function_vaddr == entry_vaddr)))
		return RULE_OUTERMOST;
	if (rc == 0)
		return row->signal_frame ? RULE_SIGNAL_FRAME : RULE_ROW;
	if (arch->sigreturn_rules(arch, site, row))
		return RULE_SIGNAL_FRAME;

	struct binary_function function = binary_function_at(site.binary, instruction);
	if (is_one_of(function.name, entry_functions, ARRAY_SIZE(entry_functions)) ||
	    arch->clone_side(arch, site) == CLONE_SIDE_CHILD ||
	    (site.is_return && arch->is_fiber_exit(site)))
		return RULE_OUTERMOST;
	if (is_planted(arch, site))
		return RULE_PLANTED;
	if (entry_vaddr && (function.start_vaddr == entry_vaddr ||
			    arch->runs_straight_to(arch, entry_vaddr, site)))
		return RULE_OUTERMOST;
	return rc == -ENOENT ? RULE_MISSING : RULE_MALFORMED;
}

void rule_cache_count_trace(struct rule_cache *rules, const struct code_reader *code)
{
	rules->miss_count += code->instruction_count / INSTRUCTIONS_PER_MISS;
}

static void infer(struct rule_cache *rules, const struct architecture *arch, struct code_site site,
		  struct site_rule *rule)
{
	struct code_reader code = code_reader_of(site.binary);
	struct binary_function function =
		binary_function_at(site.binary, code_site_instruction(site));

	if (arch->infer_rule(arch, &code, function.name ? function.start_vaddr : 0, site,
			     &rule->traced))
		rule->kind = RULE_INFERRED;
	rule_cache_count_trace(rules, &code);
}

static struct site_rule find_traced_rule(struct rule_cache *rules, const struct architecture *arch,
					 struct code_site site)
{
	struct site_rule rule;

	memset(&rule, 0, sizeof(rule));
	rule.kind = RULE_MISSING;
	infer(rules, arch, site, &rule);
	return rule;
}

static struct site_rule find_rule(struct rule_cache *rules, const struct architecture *arch,
				  struct code_site site)
{
	struct cfi_row row;
	struct site_rule rule;

	memset(&rule, 0, sizeof(rule)); /* equal rules are to have equal bytes */
	rule.kind = find_known_rule(arch, site, &row);
	if (rule.kind == RULE_GO)
		go_rule_find(site, &rule.go);
	if (rule.kind == RULE_ROW && frame_rule_compact(arch, &row, &rule.compact))
		rule.kind = RULE_COMPACT;
	/* On arm64, glibc's rules for the parent also cover the child's first instructions. */
	if (!site.is_return && (rule.kind != RULE_COMPACT || arch->link_register))
		rule.after_clone = arch->clone_side(arch, site) == CLONE_SIDE_EITHER;
	rule.had_malformed_cfi = rule.kind == RULE_MALFORMED;
	if (rule.kind == RULE_MISSING || rule.kind == RULE_MALFORMED)
		infer(rules, arch, site, &rule);
	return rule;
}

static const struct site_rule *keep_rule(struct rule_cache *rules, struct code_key key,
					 const struct site_rule *rule)
{
	if (intern_count(&rules->rules) == MAX_DISTINCT_RULES) {
		code_cache_clear(&rules->rule_ids);
		intern_done(&rules->rules);
	}

	uint16_t id = (uint16_t)intern_add(&rules->rules, rule, size_of(rule));

	code_cache_insert(&rules->rule_ids, key, id);
	return intern_get(&rules->rules, id).bytes;
}

static const struct site_rule *kept_rule(const struct rule_cache *rules, struct code_key key)
{
	uint16_t id;

	return code_cache_find(&rules->rule_ids, key, &id) ? intern_get(&rules->rules, id).bytes
							   : NULL;
}

static const struct site_rule *learn_rule(struct rule_cache *rules, enum key_space space,
					  const struct architecture *arch, struct code_site site)
{
	static const struct site_rule unreadable = { .kind = RULE_UNREADABLE };
	READ_SCOPE(reads);
	struct site_rule rule = space == KEY_TRACED ? find_traced_rule(rules, arch, site)
						    : find_rule(rules, arch, site);

	rules->miss_count++;
	return reads.rc ? &unreadable : keep_rule(rules, key_in(space, arch, site), &rule);
}

const struct site_rule *rule_cache_rule(struct rule_cache *rules, const struct architecture *arch,
					struct code_site site)
{
	return kept_rule(rules, key_of(arch, site)) ?: learn_rule(rules, KEY_BINARY, arch, site);
}

const struct site_rule *rule_cache_traced(struct rule_cache *rules, const struct architecture *arch,
					  struct code_site site)
{
	return kept_rule(rules, key_in(KEY_TRACED, arch, site))
		       ?: learn_rule(rules, KEY_TRACED, arch, site);
}

static struct code_key generated_key(const struct architecture *arch, struct generated_site site)
{
	return (struct code_key){ scope_of(arch, KEY_GENERATED, site.version, site.is_return),
				  site.address };
}

const struct site_rule *rule_cache_find_generated(struct rule_cache *rules,
						  const struct architecture *arch,
						  struct generated_site site)
{
	return kept_rule(rules, generated_key(arch, site));
}

void rule_cache_add_generated(struct rule_cache *rules, const struct architecture *arch,
			      struct generated_site site, const struct site_rule *rule)
{
	rules->miss_count++;
	keep_rule(rules, generated_key(arch, site), rule);
}

void rule_cache_note_callee(struct rule_cache *rules, const struct architecture *arch,
			    struct code_site site, enum callee callee)
{
	if (rule_cache_callee(rules, arch, site) < callee)
		code_cache_insert(&rules->callees, key_of(arch, site), callee);
}

enum callee rule_cache_callee(const struct rule_cache *rules, const struct architecture *arch,
			      struct code_site site)
{
	uint16_t value;

	return code_cache_find(&rules->callees, key_of(arch, site), &value) ? value
									    : CALLEE_UNKNOWN;
}

const struct cfi_row *rule_cache_row(struct rule_cache *rules, const struct architecture *arch,
				     struct code_site site)
{
	struct code_key key = key_of(arch, site);
	uint16_t id;

	if (code_cache_find(&rules->row_ids, key, &id) &&
	    memcmp(&rules->rows[id].key, &key, sizeof(key)) == 0)
		return &rules->rows[id].row;

	struct cfi_row row;
	enum rule_kind kind = find_known_rule(arch, site, &row);

	rules->miss_count++;
	if (kind != RULE_ROW && kind != RULE_SIGNAL_FRAME)
		return NULL;
	id = rules->rows_kept++ % ROW_COUNT;
	rules->rows[id] = (struct cached_row){ key, row };
	code_cache_insert(&rules->row_ids, key, id);
	return &rules->rows[id].row;
}

/* A stripped glibc names neither of its two, but they are all that call its own _setjmp(). */
static bool is_in_start_routine(const struct architecture *arch, struct code_site site)
{
	struct binary_function function =
		binary_function_at(site.binary, code_site_instruction(site));

	if (function.name)
		return is_one_of(function.name, start_routines, ARRAY_SIZE(start_routines));
	return arch->calls_function(arch, function.start_vaddr, site, "_setjmp");
}

static unsigned int find_traits(const struct architecture *arch, struct code_site site)
{
	struct cfi_row row;
	enum rule_kind kind = find_known_rule(arch, site, &row);

	if (kind == RULE_SIGNAL_FRAME)
		return SITE_SIGNAL_RETURN | SITE_RETURNED_TO;
	if (kind == RULE_PLANTED)
		return SITE_PLANTED;

	unsigned int traits = kind == RULE_OUTERMOST ? SITE_OUTERMOST : 0;
	struct binary_function function =
		binary_function_at(site.binary, code_site_instruction(site));
	enum call_kind call = site.is_return ? code_site_call(arch, site) : CALL_NONE;
	struct go_rule go;

	/* Before Go 1.21, frame pointers lead on from there into a goroutine that is elsewhere. */
	if (site.is_return && go_rule_find(site, &go) &&
	    (go.role == GO_STARTS_STACK || go.role == GO_GROWS_STACK))
		traits |= SITE_OUTERMOST;

	/* Go plants an address in runtime.goexit at the bottom of each stack. */
	if (is_one_of(function.name, entry_functions, ARRAY_SIZE(entry_functions)) ||
	    call != CALL_NONE)
		traits |= SITE_RETURNED_TO;
	if (call != CALL_NONE && starts_function(site))
		traits |= SITE_STARTS_FUNCTION;
	if (call == CALL_INDIRECT)
		traits |= SITE_AFTER_INDIRECT_CALL;
	if (arch->link_register && arch->sets_frame_pointer(function.start_vaddr, site))
		traits |= SITE_HAS_FRAME_RECORD;
	return traits | (is_in_start_routine(arch, site) ? SITE_IN_START_ROUTINE : 0);
}

unsigned int rule_cache_traits(struct rule_cache *rules, const struct architecture *arch,
			       struct code_site site)
{
	struct code_key key = key_of(arch, site);
	uint16_t cached;

	if (code_cache_find(&rules->traits, key, &cached))
		return cached;

	READ_SCOPE(reads);
	unsigned int traits = find_traits(arch, site);

	rules->miss_count++;
	if (reads.rc)
		return SITE_UNREADABLE;
	code_cache_insert(&rules->traits, key, (uint16_t)traits);
	return traits;
}
