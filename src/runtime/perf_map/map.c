#include "runtime/perf_map/map.h"

#include <string.h>

#include "base/memory_budget.h"
#include "base/vector.h"

#define MALLOC_OVERHEAD 16

/* What one line said. Without text, it stands for the withdrawal of earlier lines. */
struct label {
	struct time_span written;
	uint64_t sequence;
	uint32_t references;
	char text[];
};

struct range {
	uint64_t start, end;
	struct label *label;
	struct label *replaced; /* the label before it, if any */
};

/* Sorted, and not overlapping. Each range holds a reference to its labels. */
struct ranges {
	struct range *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct perf_map {
	struct ranges ranges;
	size_t label_bytes, max_bytes;
	uint64_t next_sequence;
	uint64_t gaps_until_ns;
	bool was_refused;
};

static size_t label_cost(const struct label *label)
{
	return sizeof(*label) + strlen(label->text) + MALLOC_OVERHEAD;
}

static struct label *label_new(struct perf_map *map, const char *text, size_t len,
			       struct time_span written)
{
	struct label *label = xzalloc(sizeof(*label) + len + 1);

	label->written = written;
	label->sequence = map->next_sequence++;
	label->references = 1;
	memcpy(label->text, text, len);
	map->label_bytes += label_cost(label);
	return label;
}

static void label_release(struct perf_map *map, struct label *label)
{
	if (!label || --label->references)
		return;
	map->label_bytes -= label_cost(label);
	free(label);
}

static void ranges_done(struct perf_map *map, struct ranges *ranges)
{
	vector_for_each(range, ranges) {
		label_release(map, range->label);
		label_release(map, range->replaced);
	}
	vector_done(ranges);
}

static void append(struct ranges *ranges, struct range range)
{
	struct range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;

	if (last && last->end == range.start && last->label == range.label &&
	    last->replaced == range.replaced) {
		last->end = range.end;
		return;
	}
	range.label->references++;
	if (range.replaced)
		range.replaced->references++;
	vector_push(ranges, range);
}

/* The labels of an address that both ranges cover. */
static struct range supersede(struct range older, struct range newer)
{
	if (newer.replaced)
		return newer;
	if (strcmp(older.label->text, newer.label->text) == 0)
		return older;

	/* A file that is written anew mostly repeats itself, so look through its withdrawal. */
	bool rewritten = !older.label->text[0] &&
			 older.label->written.after_ns == newer.label->written.after_ns;
	newer.replaced = rewritten ? older.replaced : older.label;
	return newer;
}

/* The first range that ends after address, or an empty one at the end of memory. */
static struct range next_range(const struct ranges *ranges, size_t *index, uint64_t address)
{
	while (*index < ranges->count && ranges->items[*index].end <= address)
		++*index;
	if (*index == ranges->count)
		return (struct range){ .start = UINT64_MAX, .end = UINT64_MAX };
	return ranges->items[*index];
}

/* Takes both lists. */
static struct ranges overlay(struct perf_map *map, struct ranges older, struct ranges newer)
{
	struct ranges merged = { 0 };
	size_t old_index = 0, new_index = 0;

	for (uint64_t at = 0; at < UINT64_MAX;) {
		struct range old = next_range(&older, &old_index, at);
		struct range new = next_range(&newer, &new_index, at);
		bool in_old = old.start <= at, in_new = new.start <= at;
		uint64_t end = MIN(in_old ? old.end : old.start, in_new ? new.end : new.start);
		struct range range = in_new ? new : old;

		if (in_old && in_new)
			range = supersede(old, new);
		if (in_old || in_new)
			append(&merged, (struct range){ at, end, range.label, range.replaced });
		at = end;
	}
	ranges_done(map, &older);
	ranges_done(map, &newer);
	return merged;
}

/* A merge sort of lines, which are in the order of the file. Takes their references. */
// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
static struct ranges flatten(struct perf_map *map, const struct range *lines, size_t count)
{
	size_t in_order = 1;

	while (in_order < count && lines[in_order - 1].end <= lines[in_order].start)
		in_order++;
	if (in_order == count)
		return (struct ranges){ xmemdup(lines, count * sizeof(*lines)), count, count };
	return overlay(map, flatten(map, lines, count / 2),
		       flatten(map, lines + count / 2, count - count / 2));
}

/* What a dropped line had replaced goes with it. */
static void drop_older_lines(struct perf_map *map)
{
	uint64_t oldest = map->next_sequence;
	struct ranges kept = { 0 };

	vector_for_each(range, &map->ranges)
		oldest = MIN(oldest, range->label->sequence);

	uint64_t last_dropped = oldest + (map->next_sequence - oldest) / 4;
	vector_for_each(range, &map->ranges) {
		if (range->label->sequence > last_dropped)
			append(&kept, *range);
	}
	ranges_done(map, &map->ranges);
	map->ranges = kept;
	perf_map_note_gaps(map, UINT64_MAX);
}

void perf_map_note_gaps(struct perf_map *map, uint64_t until_ns)
{
	map->gaps_until_ns = MAX(map->gaps_until_ns, until_ns);
}

static int hex_digit(char letter)
{
	if (letter >= '0' && letter <= '9')
		return letter - '0';
	letter |= 'a' - 'A';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static const char *skip_blanks(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

/* Returns what follows the number and its blanks, or NULL. The line's newline stops it. */
static const char *parse_number(const char *text, uint64_t *out)
{
	if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
		text += 2;

	const char *first = text;
	*out = 0;
	for (int digit; (digit = hex_digit(*text)) >= 0; text++) {
		if (*out >> 60)
			return NULL;
		*out = *out << 4 | (uint64_t)digit;
	}

	const char *next = skip_blanks(text);
	return text > first && next > text ? next : NULL;
}

static bool parse_line(struct perf_map *map, const char *line, const char *newline,
		       struct time_span written, struct range *out)
{
	uint64_t start, size;
	const char *rest = parse_number(skip_blanks(line), &start);
	const char *name = rest ? parse_number(rest, &size) : NULL;

	if (!name || !size || size > UINT64_MAX - start)
		return false;

	size_t len = (size_t)(newline - name);
	while (len && (name[len - 1] == '\r' || name[len - 1] == ' '))
		len--;
	if (!len || memchr(name, '\0', len))
		return false;
	*out = (struct range){ .start = start,
			       .end = start + size,
			       .label =
				       label_new(map, name, MIN(len, PERF_MAP_MAX_NAME), written) };
	return true;
}

struct perf_map *perf_map_new(size_t max_bytes)
{
	struct perf_map *map = xzalloc(sizeof(*map));

	map->max_bytes = max_bytes;
	return map;
}

void perf_map_free(struct perf_map *map)
{
	ranges_done(map, &map->ranges);
	free(map);
}

/* Merging copies the old ranges once, and the new ones up to three times. */
static size_t bytes_to_add(const struct perf_map *map, const char *text, size_t len)
{
	size_t lines = 0;

	for (size_t i = 0; i < len; i++)
		lines += text[i] == '\n';
	return len + lines * (sizeof(struct label) + MALLOC_OVERHEAD) +
	       (map->ranges.count + 3 * lines) * sizeof(struct range);
}

bool perf_map_was_refused(const struct perf_map *map)
{
	return map->was_refused;
}

void perf_map_add(struct perf_map *map, const char *text, size_t len, struct time_span written)
{
	VECTOR(struct range) lines = { 0 };
	const char *end = text + len;

	/* The lines that are left out may have replaced any of the others. */
	if (memory_budget_is_limited() && !memory_budget_allows(bytes_to_add(map, text, len))) {
		ranges_done(map, &map->ranges);
		map->was_refused = true;
		return;
	}
	for (const char *newline; (newline = memchr(text, '\n', (size_t)(end - text)));) {
		struct range line;

		if (parse_line(map, text, newline, written, &line))
			vector_push(&lines, line);
		text = newline + 1;
	}
	if (lines.count)
		map->ranges = overlay(map, map->ranges, flatten(map, lines.items, lines.count));
	vector_done(&lines);
	while (map->ranges.count && perf_map_memory_bytes(map) > map->max_bytes)
		drop_older_lines(map);
}

void perf_map_withdraw(struct perf_map *map, struct time_span when)
{
	struct label *withdrawal = label_new(map, "", 0, when);
	struct ranges withdrawn = { 0 };

	vector_for_each(range, &map->ranges) {
		struct range next = { range->start, range->end, withdrawal, range->label };

		append(&withdrawn, range->label->text[0] ? next : *range);
	}
	label_release(map, withdrawal);
	ranges_done(map, &map->ranges);
	map->ranges = withdrawn;
}

static int compare_to_range(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct range *range = item;

	return *address < range->start ? -1 : *address >= range->end;
}

static const struct label *label_at(const struct perf_map *map, const struct range *range,
				    uint64_t time_ns)
{
	const struct label *label = range->label, *replaced = range->replaced;

	if (label->written.by_ns <= time_ns)
		return label;
	/* The only line ever for an address may come late, from a writer that buffers. */
	if (!replaced)
		return time_ns < map->gaps_until_ns ? NULL : label;
	if (replaced->written.by_ns > time_ns)
		return NULL;
	if (time_ns <= label->written.after_ns || strcmp(label->text, replaced->text) == 0)
		return replaced;
	return NULL;
}

struct perf_map_answer perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
	if (!map->ranges.count)
		return (struct perf_map_answer){ 0 };

	const struct range *range = bsearch(&address, map->ranges.items, map->ranges.count,
					    sizeof(*range), compare_to_range);
	const struct label *label = range ? label_at(map, range, time_ns) : NULL;

	if (!label || !label->text[0])
		return (struct perf_map_answer){ .listed = range };
	return (struct perf_map_answer){ label->text, true, label->written };
}

size_t perf_map_memory_bytes(const struct perf_map *map)
{
	return map->label_bytes + map->ranges.capacity * sizeof(struct range);
}
