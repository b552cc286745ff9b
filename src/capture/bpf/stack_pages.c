#include "capture/bpf/stack_pages.h"

#include "base/macros.h"

/* The pages of a sample that was lost stay until its CPU sends others. */
#define MAX_HELD_PAGES (4 * MAX_DEEP_STACK_BYTES / COPY_STEP_BYTES)

void stack_pages_done(struct stack_pages *pages)
{
	vector_done(&pages->held);
	vector_done(&pages->joined);
}

bool stack_pages_is_page(struct cursor record)
{
	return cursor_u64(&record) == STACK_PAGE_MARKER;
}

static void append(struct stack_pages *pages, const void *bytes, size_t len)
{
	vector_reserve(&pages->joined, pages->joined.count + len);
	memcpy(pages->joined.items + pages->joined.count, bytes, len);
	pages->joined.count += len;
}

static void take_out(struct stack_pages *pages, uint32_t cpu, bool joins)
{
	size_t kept = 0;

	vector_for_each(page, &pages->held) {
		if (page->cpu != cpu)
			memmove(&pages->held.items[kept++], page, sizeof(*page));
		else if (joins)
			append(pages, &page->section, sizeof(page->section) + page->section.size);
	}
	pages->held.count = kept;
}

bool stack_pages_add(struct stack_pages *pages, struct cursor record)
{
	const struct stack_page_record *page = (const void *)record.pos;

	if (record.left != sizeof(*page) ||
	    page->section.size > sizeof(page->address) + sizeof(page->bytes))
		return false;
	if (page->is_first)
		take_out(pages, page->cpu, false);
	if (pages->held.count == MAX_HELD_PAGES)
		take_out(pages, pages->held.items[0].cpu, false);
	vector_push(&pages->held, *page);
	return true;
}

struct cursor stack_pages_join(struct stack_pages *pages, struct cursor record, bool has_room)
{
	struct sample_record head;
	struct cursor sections = record;

	cursor_copy(&sections, &head, sizeof(head));
	if (sections.failed || !head.has_stack_pages)
		return record;
	if (!has_room) {
		head.capped = true;
		head.ends_in_hole = false;
	}
	pages->joined.count = 0;
	append(pages, &head, sizeof(head));
	append(pages, sections.pos, sections.left);
	take_out(pages, head.cpu, has_room);
	return cursor_over(pages->joined.items, pages->joined.count);
}

void stack_pages_tidy(struct stack_pages *pages)
{
	if (!pages->joined.count && !pages->held.count)
		stack_pages_done(pages);
	pages->joined.count = 0;
}
