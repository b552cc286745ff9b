#include "symbol/kallsyms.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/hash.h"
#include "base/io/small_file.h"
#include "base/prefix.h"
#include "base/vector.h"

#define MAX_SYMBOLS 4000000
#define MAX_LINE_BYTES 1024 /* the kernel's names end at 512 */
#define READ_BYTES (16 * KIB) /* stdio would ask /proc for 1 KiB at a time */
#define MAX_FUNCTION_BYTES MIB
#define MAX_PADDING_BYTES 64
#define SMALLEST_PAGE_BYTES 4096

#define OWNER_KERNEL 0
#define RANK_NO_FUNCTION 0

struct symbol {
	uint64_t address;
	uint32_t name_offset;
	uint16_t owner; /* a hash of the module's name, to tell it from its neighbours */
	uint16_t rank; /* the highest at an address names it */
};

struct kallsyms {
	VECTOR(struct symbol) symbols;
	VECTOR(char) names;
	struct kernel_text text, scheduler;
	struct kernel_text padding; /* the last one read; open-ended until its function comes */
};

static bool ends_with(const char *text, const char *end)
{
	size_t len = strlen(text), end_len = strlen(end);

	return len >= end_len && strcmp(text + len - end_len, end) == 0;
}

size_t kallsyms_padding_prefix_len(const char *name)
{
	return starts_with(name, "__pfx_") || starts_with(name, "__cfi_") ? strlen("__pfx_") : 0;
}

/* The padding before a function, an assembler's label, or the edge of a section within the text. */
static bool is_label(const char *name)
{
	if (name[0] != '_')
		return name[0] == '$' || starts_with(name, ".L") ||
		       strcmp(name, "efi_header_end") == 0;
	if (kallsyms_padding_prefix_len(name))
		return true;
	return strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0 ||
	       strcmp(name, "_sinittext") == 0 || strcmp(name, "__pi__text") == 0 ||
	       (name[1] == '_' && (ends_with(name, "_text_start") || ends_with(name, "_text_end")));
}

/* Among aliases, people know the global one with the fewest underscores. */
static uint16_t rank_of(char type, const char *name)
{
	if (!strchr("TtWw", type) || strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
		return RANK_NO_FUNCTION;
	/* These share their code with the native system call and the ordinary function. */
	if (starts_with(name, "__ia32_") || starts_with(name, "__pi_"))
		return 1;

	size_t binding = type == 'T' ? 3 : 1 + (type == 't');
	return (uint16_t)(binding * 16 - MIN(strspn(name, "_"), 8));
}

static uint16_t owner_of(const char *module, size_t len)
{
	return (uint16_t)(hash_bytes(module, len) | 1);
}

/* "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static void add_line(struct kallsyms *kallsyms, char *line)
{
	char *rest;
	struct symbol symbol = { .address = strtoull(line, &rest, 16) };

	if (!symbol.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;

	char type = rest[1], *name = rest + 3;
	size_t len = strcspn(name, "\t\n");

	if (name[len] == '\t' && name[len + 1] == '[')
		symbol.owner = owner_of(name + len + 2, strcspn(name + len + 2, "]"));
	name[len] = '\0';
	if (symbol.owner == OWNER_KERNEL && strcmp(name, "_stext") == 0)
		kallsyms->text.start = symbol.address;
	if (symbol.owner == OWNER_KERNEL && strcmp(name, "_etext") == 0)
		kallsyms->text.end = symbol.address;
	if (symbol.owner == OWNER_KERNEL && strcmp(name, "__sched_text_start") == 0)
		kallsyms->scheduler.start = symbol.address;
	if (symbol.owner == OWNER_KERNEL && strcmp(name, "__sched_text_end") == 0)
		kallsyms->scheduler.end = symbol.address;
	if (symbol.owner == OWNER_KERNEL && kallsyms_padding_prefix_len(name))
		kallsyms->padding = (struct kernel_text){ .start = symbol.address };
	if (!len || is_label(name))
		return;
	if (kallsyms->padding.start && !kallsyms->padding.end)
		kallsyms->padding.end = symbol.address;
	if (symbol.address == kallsyms->padding.end &&
	    symbol.address - kallsyms->padding.start <= MAX_PADDING_BYTES)
		symbol.address = kallsyms->padding.start;

	symbol.rank = rank_of(type, name);
	if (symbol.rank != RANK_NO_FUNCTION) {
		symbol.name_offset = (uint32_t)kallsyms->names.count;
		vector_reserve(&kallsyms->names, kallsyms->names.count + len + 1);
		memcpy(kallsyms->names.items + kallsyms->names.count, name, len + 1);
		kallsyms->names.count += len + 1;
	}
	vector_push(&kallsyms->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	if (a->rank != b->rank)
		return COMPARE(b->rank, a->rank);
	return COMPARE(a->name_offset, b->name_offset);
}

/* Keeps the best name of each address, and of the other symbols those that end a function. */
static void sort_and_prune(struct kallsyms *kallsyms)
{
	struct symbol last = { .rank = RANK_NO_FUNCTION };
	size_t kept = 0;

	vector_sort(&kallsyms->symbols, compare_symbols);
	vector_for_each(symbol, &kallsyms->symbols) {
		if (symbol->address == last.address ||
		    (symbol->rank == RANK_NO_FUNCTION && last.rank == RANK_NO_FUNCTION))
			continue;
		last = *symbol;
		kallsyms->symbols.items[kept++] = last;
	}
	kallsyms->symbols.count = kallsyms->symbols.capacity = kept;
	kallsyms->symbols.items = xreallocarray(kallsyms->symbols.items, kept, sizeof(last));
}

static int explain_hiding(const char *path, struct error *err)
{
	if (small_file_number("/proc/sys/kernel/kptr_restrict", 0) >= 2)
		return error_set(
			err, -EPERM,
			"kernel.kptr_restrict=2 hides the addresses in %s even from root and CAP_SYSLOG; set it to 1",
			path);
	return error_set(
		err, -EPERM,
		"%s hides its addresses; grant CAP_SYSLOG, which suffices while kernel.kptr_restrict is 0 or 1",
		path);
}

int kallsyms_open(const char *path, struct kallsyms **out, struct error *err)
{
	/* On the stack, each sample of this thread would copy it into the ring. */
	AUTO(free) char *buffer = xmalloc(READ_BYTES);
	AUTO(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return error_sys(err, -errno, "open %s", path);
	setvbuf(file, buffer, _IOFBF, READ_BYTES);

	AUTO(kallsyms_free) struct kallsyms *kallsyms = xzalloc(sizeof(*kallsyms));
	char line[MAX_LINE_BYTES];
	size_t lines = 0;

	for (; lines < MAX_SYMBOLS && fgets(line, sizeof(line), file); lines++)
		add_line(kallsyms, line);
	if (ferror(file))
		return error_sys(err, -EIO, "read %s", path);
	if (!lines)
		return error_set(err, -ENODATA, "%s is empty; run in a privileged container", path);

	sort_and_prune(kallsyms);
	if (!kallsyms->symbols.count)
		return explain_hiding(path, err);
	*out = TAKE(kallsyms);
	return 0;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vector_done(&kallsyms->symbols);
	vector_done(&kallsyms->names);
	free(kallsyms);
}

struct kernel_text kallsyms_text(const struct kallsyms *kallsyms)
{
	return kallsyms->text;
}

struct kernel_text kallsyms_scheduler(const struct kallsyms *kallsyms)
{
	return kallsyms->scheduler;
}

bool kallsyms_is_function(const char *name)
{
	return !is_label(name) && rank_of('t', name) != RANK_NO_FUNCTION;
}

const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, const char *module)
{
	const struct symbol *symbols = kallsyms->symbols.items;
	size_t next = 0;

	for (size_t end = kallsyms->symbols.count; next < end;) {
		size_t middle = next + (end - next) / 2;

		if (symbols[middle].address <= address)
			next = middle + 1;
		else
			end = middle;
	}
	if (next == 0 || symbols[next - 1].rank == RANK_NO_FUNCTION)
		return NULL;

	const struct symbol *symbol = &symbols[next - 1];
	if (symbol->owner != (module ? owner_of(module, strlen(module)) : OWNER_KERNEL))
		return NULL;

	/* A module's data may lie apart from its code, with other code in between. */
	bool end_is_known = next < kallsyms->symbols.count &&
			    symbols[next].owner == symbol->owner &&
			    (symbol->owner == OWNER_KERNEL ||
			     (symbols[next].rank != RANK_NO_FUNCTION &&
			      symbols[next].address - symbol->address <= MAX_FUNCTION_BYTES));

	if (!end_is_known && address / SMALLEST_PAGE_BYTES != symbol->address / SMALLEST_PAGE_BYTES)
		return NULL;
	return kallsyms->names.items + symbol->name_offset;
}
