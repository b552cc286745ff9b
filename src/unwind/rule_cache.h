/*
 * Says how to unwind at a site in a binary, and remembers it in caches of fixed size. An answer
 * for which the file could not be read is not remembered.
 */
#pragma once

#include "base/intern.h"
#include "unwind/code_cache.h"
#include "unwind/frame_rule.h"
#include "unwind/go/rule.h"

enum rule_kind {
	RULE_COMPACT,
	RULE_ROW, /* ask rule_book_row() */
	RULE_SIGNAL_FRAME, /* likewise */
	RULE_INFERRED, /* compact, but worked out from the code */
	RULE_GO,
	RULE_OUTERMOST,
	RULE_MISSING,
	RULE_MALFORMED,
	RULE_UNREADABLE,
};

struct site_rule {
	union {
		struct compact_rule compact;
		struct go_rule go;
	};
	uint8_t kind; /* enum rule_kind */
	bool had_malformed_cfi;
	bool after_clone; /* outermost if this is the child */
};

/* What the code says of a site, for walks that have nothing else to go by. */
enum site_trait {
	SITE_RETURNED_TO = 1, /* it follows a call, or is planted as a return address */
	SITE_SIGNAL_RETURN = 2,
	SITE_OUTERMOST = 4,
	SITE_IN_START_ROUTINE = 8, /* main(), or what the C library runs it or a thread from */
	SITE_UNREADABLE = 16,
	SITE_HAS_FRAME_RECORD = 32, /* fp points at its own; only told with a link register */
};

struct rule_book {
	struct code_cache rule_ids, row_ids, traits;
	struct intern rules; /* each distinct struct site_rule */
	struct cached_row *rows; /* the latest */
	uint64_t rows_kept, miss_count;
};

void rule_book_init(struct rule_book *book);
void rule_book_enlarge(struct rule_book *book, unsigned int doublings);
void rule_book_done(struct rule_book *book);

/* What these two point to is good until the next query. The row is NULL if the file is gone. */
const struct site_rule *rule_book_rule(struct rule_book *book, const struct architecture *arch,
				       struct code_site site);
const struct cfi_row *rule_book_row(struct rule_book *book, const struct architecture *arch,
				    struct code_site site);

/* A set of enum site_trait. */
unsigned int rule_book_traits(struct rule_book *book, const struct architecture *arch,
			      struct code_site site);
