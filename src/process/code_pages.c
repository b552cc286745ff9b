#include "process/code_pages.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/io/read_scope.h"
#include "base/memory_budget.h"
#include "base/vector.h"

#define PAGE_BYTES (4 * KIB)
#define MAX_PAGES 64
#define MAX_OPEN_PROGRAMS 128
#define WORD_BYTES 8
/* Code that is rewritten often may differ from two equal copies in the time between them. */
#define DISTRUST_NS (10 * NS_PER_S)

struct page {
	uint64_t address;
	uint8_t *bytes; /* NULL if it could not be read */
	uint16_t change_start, change_end; /* of the last change that was found */
	/* From when on the copy of those bytes, and of the rest, is taken for what ran. */
	uint64_t change_ns, rest_ns;
	uint8_t read_words[PAGE_BYTES / WORD_BYTES / NBBY]; /* a bit where a read has begun */
};

struct code_pages {
	pid_t pid;
	int (*open)(pid_t pid, struct remote_memory **out);
	struct remote_memory *memory; /* or NULL */
	bool has_ended, is_stalled;
	uint64_t version, read_ns;
	struct code_history history;
	VECTOR(struct page) pages;
	size_t last_index;
	uint8_t joined[CODE_PAGES_MAX_READ_BYTES];
};

static _Atomic(uint64_t) last_version;
static atomic_uint open_count;

struct code_pages *code_pages_new(pid_t pid, int (*open)(pid_t pid, struct remote_memory **out))
{
	return xmemdup(&(struct code_pages){ pid, open, .version = ++last_version },
		       sizeof(struct code_pages));
}

static void close_memory(struct code_pages *pages)
{
	if (pages->memory)
		open_count--;
	remote_memory_free(TAKE(pages->memory));
}

static void drop_pages(struct code_pages *pages)
{
	vector_for_each(page, &pages->pages)
		free(page->bytes);
	pages->pages.count = pages->last_index = 0;
	pages->version = ++last_version;
}

size_t code_pages_evict(struct code_pages *pages)
{
	size_t bytes = pages->pages.count * PAGE_BYTES;

	close_memory(pages);
	drop_pages(pages);
	vector_done(&pages->pages);
	return bytes;
}

void code_pages_free(struct code_pages *pages)
{
	code_pages_evict(pages);
	free(pages);
}

uint64_t code_pages_version(const struct code_pages *pages)
{
	return pages->version;
}

struct code_history code_pages_history(const struct code_pages *pages)
{
	return pages->history;
}

static int fetch(struct code_pages *pages, const struct remote_span *spans, size_t count, void *out)
{
	if (pages->has_ended || pages->is_stalled)
		return -ESRCH;

	int rc = 0;
	if (!pages->memory) {
		rc = pages->open(pages->pid, &pages->memory);
		open_count += rc == 0;
	}
	if (rc == 0)
		rc = pages->memory->read(pages->memory, spans, count, out);
	if (rc == 0)
		pages->history.copied_ns = clock_now_ns();
	pages->has_ended = rc == -ESRCH;
	pages->is_stalled = rc < 0 && rc != -EFAULT;
	return rc;
}

static void distrust(struct code_pages *pages, struct page *page)
{
	page->change_ns = page->rest_ns = pages->history.copied_ns + DISTRUST_NS;
	pages->history.settled_ns = page->change_ns;
}

static bool changes_what_was_read(const struct page *page, const uint8_t *bytes)
{
	for (size_t at = 0; at < PAGE_BYTES; at += WORD_BYTES) {
		if (isset(page->read_words, at / WORD_BYTES) &&
		    memcmp(page->bytes + at, bytes + at, WORD_BYTES) != 0)
			return true;
	}
	return false;
}

static void renew(struct code_pages *pages, struct page *page, const uint8_t *bytes)
{
	if (memcmp(page->bytes, bytes, PAGE_BYTES) == 0)
		return;

	uint16_t start = 0, end = PAGE_BYTES;

	while (page->bytes[start] == bytes[start])
		start++;
	while (page->bytes[end - 1] == bytes[end - 1])
		end--;
	if (changes_what_was_read(page, bytes))
		distrust(pages, page);
	memcpy(page->bytes, bytes, PAGE_BYTES);
	page->change_start = start;
	page->change_end = end;
	page->rest_ns = page->change_ns;
	page->change_ns = MAX(page->change_ns, pages->history.copied_ns);
	pages->history.settled_ns = MAX(pages->history.settled_ns, page->change_ns);
	pages->version = ++last_version;
}

static void forget_failures(struct code_pages *pages)
{
	size_t kept = 0;

	vector_for_each(page, &pages->pages) {
		if (page->bytes)
			pages->pages.items[kept++] = *page;
	}
	pages->pages.count = kept;
	pages->last_index = 0;
	pages->is_stalled = false;
}

void code_pages_refresh(struct code_pages *pages, uint64_t time_ns)
{
	struct remote_span spans[MAX_PAGES];

	if (pages->read_ns > time_ns || pages->has_ended)
		return;
	pages->read_ns = clock_now_ns();
	forget_failures(pages);

	size_t count = pages->pages.count;
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct remote_span){ pages->pages.items[i].address, PAGE_BYTES };

	AUTO(free) uint8_t *bytes = xmalloc(count * PAGE_BYTES);
	bool has_all = fetch(pages, spans, count, bytes) == 0;

	for (size_t i = 0; i < count; i++) {
		if (has_all || fetch(pages, &spans[i], 1, bytes + i * PAGE_BYTES) == 0)
			renew(pages, &pages->pages.items[i], bytes + i * PAGE_BYTES);
	}
}

static struct page *add_page(struct code_pages *pages, uint64_t address, unsigned int *reads_left)
{
	if (!*reads_left || pages->has_ended || !memory_budget_allows(PAGE_BYTES))
		return NULL;
	--*reads_left;

	AUTO(free) uint8_t *bytes = xmalloc(PAGE_BYTES);
	int rc = fetch(pages, &(struct remote_span){ address, PAGE_BYTES }, 1, bytes);

	if (pages->pages.count == MAX_PAGES && rc < 0)
		return NULL;
	if (pages->pages.count == MAX_PAGES)
		drop_pages(pages);
	pages->last_index = pages->pages.count;
	vector_push(&pages->pages, (struct page){ .address = address,
						  .bytes = rc == 0 ? TAKE(bytes) : NULL,
						  .change_ns = pages->history.copied_ns,
						  .rest_ns = pages->history.copied_ns });
	return &pages->pages.items[pages->last_index];
}

static struct page *find_page(struct code_pages *pages, uint64_t address)
{
	for (size_t tried = 0; tried < pages->pages.count; tried++) {
		size_t index = (pages->last_index + tried) % pages->pages.count;

		if (pages->pages.items[index].address == address - address % PAGE_BYTES) {
			pages->last_index = index;
			return &pages->pages.items[index];
		}
	}
	return NULL;
}

/* The copy from that address to the end of its page, or NULL. */
static const uint8_t *bytes_at(struct code_pages *pages, uint64_t address, unsigned int *reads_left)
{
	size_t offset = address % PAGE_BYTES;
	struct page *page =
		find_page(pages, address) ?: add_page(pages, address - offset, reads_left);

	if (!page || !page->bytes)
		return NULL;
	setbit(page->read_words, offset / WORD_BYTES);
	return page->bytes + offset;
}

struct cursor code_pages_read(struct code_pages *pages, uint64_t address, size_t max_len,
			      unsigned int *reads_left)
{
	size_t len = MIN(max_len, sizeof(pages->joined));
	size_t first_len = MIN(len, PAGE_BYTES - address % PAGE_BYTES);
	const uint8_t *bytes = bytes_at(pages, address, reads_left);

	if (!bytes) {
		read_scope_fail(-EIO);
		return (struct cursor){ .failed = true };
	}
	if (first_len == len)
		return cursor_over(bytes, len);

	memcpy(pages->joined, bytes, first_len);
	bytes = bytes_at(pages, address + first_len, reads_left);
	if (bytes)
		memcpy(pages->joined + first_len, bytes, len - first_len);
	return cursor_over(pages->joined, bytes ? len : first_len);
}

void code_pages_note_rewrite(struct code_pages *pages, uint64_t address)
{
	struct page *page = find_page(pages, address);

	if (page && page->bytes)
		distrust(pages, page);
}

bool code_pages_predate(const struct code_pages *pages, uint64_t address, size_t len,
			uint64_t time_ns)
{
	size_t known = 0;

	vector_for_each(page, &pages->pages) {
		uint64_t start = MAX(address, page->address);
		uint64_t end = MIN(address + len, page->address + PAGE_BYTES);
		bool is_changed = start < page->address + page->change_end &&
				  end > page->address + page->change_start;

		if (start < end && page->bytes &&
		    (is_changed ? page->change_ns : page->rest_ns) <= time_ns)
			known += end - start;
	}
	return known == len;
}

void code_pages_rest(struct code_pages *pages)
{
	if (pages->has_ended || open_count > MAX_OPEN_PROGRAMS)
		close_memory(pages);
}
