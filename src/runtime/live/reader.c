#include "runtime/live/reader.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

#define PAGE_BYTES (4 * KIB)
#define PAGE_SLOTS 61 /* a prime, since a runtime's regions are aligned alike */

struct live_pages {
	uint64_t addresses[PAGE_SLOTS]; /* 0 if free */
	uint8_t bytes[PAGE_SLOTS][PAGE_BYTES];
};

void live_reader_init(struct live_reader *reader, struct remote_memory *memory)
{
	*reader = (struct live_reader){ .memory = memory };
}

bool live_reader_open(struct live_reader *reader, pid_t pid, struct live_refusal *refusal)
{
	struct remote_memory *memory;

	if (reader->memory || reader->is_hopeless)
		return reader->memory;

	int rc = remote_memory_open(pid, &memory);
	bool is_refused = rc == -EPERM || rc == -EACCES;

	if (is_refused && !atomic_exchange(&refusal->has_warned, true)) {
		log_warning(
			"the memory of process %d may not be read, so its %s names only if it writes a perf map; that needs CAP_SYS_PTRACE",
			pid, refusal->what_has);
	}
	*reader = (struct live_reader){ rc == 0 ? memory : NULL,
					.is_hopeless = is_refused || rc == -ESRCH };
	return rc == 0;
}

void live_reader_done(struct live_reader *reader)
{
	if (reader->memory)
		remote_memory_free(reader->memory);
	free(reader->pages);
}

size_t live_reader_memory_bytes(const struct live_reader *reader)
{
	return reader->pages ? sizeof(*reader->pages) : 0;
}

size_t live_reader_evict(struct live_reader *reader)
{
	size_t bytes = live_reader_memory_bytes(reader);

	free(TAKE(reader->pages));
	return bytes;
}

void live_reader_refresh(struct live_reader *reader)
{
	if (reader->pages)
		memset(reader->pages->addresses, 0, sizeof(reader->pages->addresses));
	reader->page_reads = 0;
}

int live_reader_fetch(struct live_reader *reader, const struct remote_span *spans, size_t count,
		      void *out)
{
	if (reader->outage == -ESRCH)
		return -ESRCH;

	int rc = reader->memory->read(reader->memory, spans, count, out);
	reader->outage = rc == -EFAULT ? 0 : rc;
	return rc;
}

static const uint8_t *page_at(struct live_reader *reader, uint64_t address)
{
	struct remote_span span = { address - address % PAGE_BYTES, PAGE_BYTES };
	size_t slot = address / PAGE_BYTES % PAGE_SLOTS;

	if (reader->failed || !span.address)
		return NULL;
	if (!reader->pages)
		reader->pages = xzalloc(sizeof(*reader->pages));

	struct live_pages *pages = reader->pages;
	if (pages->addresses[slot] != span.address) {
		if (reader->page_reads >= LIVE_MAX_PAGE_READS)
			return NULL;
		reader->page_reads++;
		pages->addresses[slot] = 0;
		if (live_reader_fetch(reader, &span, 1, pages->bytes[slot]) < 0)
			return NULL;
		pages->addresses[slot] = span.address;
	}
	return pages->bytes[slot];
}

void live_reader_copy(struct live_reader *reader, uint64_t address, void *out, size_t len)
{
	for (size_t done = 0; done < len;) {
		const uint8_t *page = page_at(reader, address + done);
		size_t offset = (address + done) % PAGE_BYTES;
		size_t part = MIN(len - done, PAGE_BYTES - offset);

		if (!page) {
			reader->failed = true;
			memset(out, 0, len);
			return;
		}
		memcpy((uint8_t *)out + done, page + offset, part);
		done += part;
	}
}

uint64_t live_reader_uint(struct live_reader *reader, uint64_t address, size_t size)
{
	uint64_t value = 0;

	live_reader_copy(reader, address, &value, MIN(size, sizeof(value)));
	return value;
}

void live_reader_string(struct live_reader *reader, uint64_t address, char *out, size_t size)
{
	size_t len = 0;

	for (; len + 1 < size; len++) {
		out[len] = (char)live_reader_uint(reader, address + len, 1);
		if (!out[len])
			return;
	}
	out[len] = '\0';
}
