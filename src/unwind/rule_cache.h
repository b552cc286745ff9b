/*
 * Says how to unwind at a site in a binary, and remembers it in caches of fixed size. An answer
 * for which the file could not be read is not remembered.
 */
#pragma once

#include "base/intern.h"
#include "unwind/code_cache.h"
#include "unwind/frame_rule.h"
#include "unwind/go/rule.h"
#include "unwind/trace/rule.h"

enum rule_kind {
	RULE_COMPACT,
	RULE_ROW, /* ask rule_cache_row() */
	RULE_SIGNAL_FRAME, /* likewise */
	RULE_INFERRED, /* worked out from the code */
	RULE_GO,
	RULE_OUTERMOST,
	RULE_PLANTED, /* no call is there, but a function starts: a fiber would end in it */
	RULE_MISSING,
	RULE_MALFORMED,
	RULE_UNREADABLE,
};

/* The cache keeps only as much of one as its kind needs, so use site_rule_copy(). */
struct site_rule {
	uint8_t kind; /* enum rule_kind */
	bool had_malformed_cfi;
	bool after_clone; /* outermost if this is the child */
	union {
		struct compact_rule compact;
		struct go_rule go;
		struct traced_rule traced;
	};
};

struct site_rule site_rule_copy(const struct site_rule *rule);

/* In code without a file. */
struct generated_site {
	uint64_t version; /* of the process's code */
	uint64_t address;
	bool is_return;
};

/* What the code says of a site, for walks that have nothing else to go by. */
enum site_trait {
	SITE_RETURNED_TO = 1, /* it follows a call, or is planted as a return address */
	SITE_SIGNAL_RETURN = 2,
	SITE_OUTERMOST = 4,
	SITE_IN_START_ROUTINE = 8, /* main(), or what the C library runs it or a thread from */
	SITE_UNREADABLE = 16,
	SITE_HAS_FRAME_RECORD = 32, /* fp points at its own; only told with a link register */
	SITE_AFTER_INDIRECT_CALL = 64,
	SITE_PLANTED = 128, /* as RULE_PLANTED */
	SITE_STARTS_FUNCTION = 256, /* so the call before it never returns */
};

struct rule_cache {
	struct code_cache rule_ids, row_ids, traits, callees;
	struct intern rules; /* each distinct struct site_rule */
	struct cached_row *rows; /* the latest */
	uint64_t rows_kept, miss_count;
};

void rule_cache_init(struct rule_cache *rules);
void rule_cache_enlarge(struct rule_cache *rules, unsigned int doublings);
void rule_cache_done(struct rule_cache *rules);

/* What these point to is good until the next query. The row is NULL if the file is gone. */
const struct site_rule *rule_cache_rule(struct rule_cache *rules, const struct architecture *arch,
					struct code_site site);
const struct cfi_row *rule_cache_row(struct rule_cache *rules, const struct architecture *arch,
				     struct code_site site);

/* What a trace says, whatever CFI does. */
const struct site_rule *rule_cache_traced(struct rule_cache *rules, const struct architecture *arch,
					  struct code_site site);

/* NULL unless it has been added. */
const struct site_rule *rule_cache_find_generated(struct rule_cache *rules,
						  const struct architecture *arch,
						  struct generated_site site);
void rule_cache_add_generated(struct rule_cache *rules, const struct architecture *arch,
			      struct generated_site site, const struct site_rule *rule);

/* Adds the traces that went through the code to miss_count, by their length. */
void rule_cache_count_trace(struct rule_cache *rules, const struct code_reader *code);

/* What an indirect call has been seen to lead to. A later one of these replaces an earlier. */
enum callee {
	CALLEE_UNKNOWN,
	CALLEE_COMPILED,
	CALLEE_GENERATED, /* without frame pointers */
};

void rule_cache_note_callee(struct rule_cache *rules, const struct architecture *arch,
			    struct code_site site, enum callee callee);
enum callee rule_cache_callee(const struct rule_cache *rules, const struct architecture *arch,
			      struct code_site site);

/* A set of enum site_trait. */
unsigned int rule_cache_traits(struct rule_cache *rules, const struct architecture *arch,
			       struct code_site site);
