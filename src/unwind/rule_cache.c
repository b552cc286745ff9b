#include "unwind/rule_cache.h"

#include <errno.h>

/* 65,536 sites with rules and 16,384 with traits: 1.3 MB once they are all in use. */
#define RULE_SET_BITS 14
#define TRAIT_SET_BITS 12
#define ROW_SET_BITS 7
#define ROW_COUNT 256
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
	intern_done(&rules->rules);
	free(rules->rows);
}

static struct code_key key_of(const struct architecture *arch, struct code_site site)
{
	return (struct code_key){ binary_id(site.binary) << 3 | arch->abi << 1 | site.is_return,
				  site.elf_vaddr };
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; name && i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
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
	if (entry_vaddr && (function.start_vaddr == entry_vaddr ||
			    arch->runs_straight_to(arch, entry_vaddr, site)))
		return RULE_OUTERMOST;
	return rc == -ENOENT ? RULE_MISSING : RULE_MALFORMED;
}

static struct site_rule find_rule(const struct architecture *arch, struct code_site site)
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
	if (rule.kind != RULE_MISSING && rule.kind != RULE_MALFORMED)
		return rule;

	struct binary_function function =
		binary_function_at(site.binary, code_site_instruction(site));
	rule.had_malformed_cfi = rule.kind == RULE_MALFORMED;
	if (arch->infer_rules(arch, function.name ? function.start_vaddr : 0, site, &row) &&
	    frame_rule_compact(arch, &row, &rule.compact))
		rule.kind = RULE_INFERRED;
	return rule;
}

static uint16_t keep_rule(struct rule_cache *rules, const struct site_rule *rule)
{
	if (intern_count(&rules->rules) == MAX_DISTINCT_RULES) {
		code_cache_clear(&rules->rule_ids);
		intern_done(&rules->rules);
		rules->rules = (struct intern){ 0 };
	}
	return (uint16_t)intern_add(&rules->rules, rule, sizeof(*rule));
}

const struct site_rule *rule_cache_rule(struct rule_cache *rules, const struct architecture *arch,
					struct code_site site)
{
	static const struct site_rule unreadable = { .kind = RULE_UNREADABLE };
	struct code_key key = key_of(arch, site);
	uint16_t id;

	if (code_cache_find(&rules->rule_ids, key, &id))
		return intern_get(&rules->rules, id).bytes;

	READ_SCOPE(reads);
	struct site_rule rule = find_rule(arch, site);

	rules->miss_count++;
	if (reads.rc)
		return &unreadable;
	id = keep_rule(rules, &rule);
	code_cache_insert(&rules->rule_ids, key, id);
	return intern_get(&rules->rules, id).bytes;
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

	unsigned int traits = kind == RULE_OUTERMOST ? SITE_OUTERMOST : 0;
	struct binary_function function =
		binary_function_at(site.binary, code_site_instruction(site));
	struct go_rule go;

	/* Before Go 1.21, frame pointers lead on from there into a goroutine that is elsewhere. */
	if (site.is_return && go_rule_find(site, &go) &&
	    (go.role == GO_STARTS_STACK || go.role == GO_GROWS_STACK))
		traits |= SITE_OUTERMOST;

	/* Go plants an address in runtime.goexit at the bottom of each stack. */
	if (is_one_of(function.name, entry_functions, ARRAY_SIZE(entry_functions)) ||
	    (site.is_return && arch->follows_call(arch, site)))
		traits |= SITE_RETURNED_TO;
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
