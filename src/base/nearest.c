#include "base/nearest.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define MIN_PART_LEN 3

/* The letters that have to be added, dropped, changed, or swapped with a neighbour. */
static size_t count_edits(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t rows[3][NEAREST_NAME_SIZE] = { { 0 } };

	for (size_t i = 0; i <= a_len; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *second = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], second[j - 2] + 1);
		}
	}
	return rows[a_len % 3][b_len];
}

static size_t distance_between(const char *wanted, const char *name)
{
	size_t wanted_len = strlen(wanted), len = strlen(name), most = 1 + wanted_len / 4;

	if (MAX(len, wanted_len) >= NEAREST_NAME_SIZE)
		return SIZE_MAX;
	if (wanted_len >= MIN_PART_LEN && strstr(name, wanted))
		return len - wanted_len;
	if (MAX(len, wanted_len) - MIN(len, wanted_len) > most)
		return SIZE_MAX;

	size_t edits = count_edits(wanted, wanted_len, name, len);
	return edits <= most ? edits : SIZE_MAX;
}

void nearest_consider(struct nearest *nearest, const char *name)
{
	size_t distance = distance_between(nearest->wanted, name), at = 0;

	if (distance == SIZE_MAX)
		return;
	for (; at < nearest->count && nearest->names[at].distance <= distance; at++) {
		if (strcmp(nearest->names[at].name, name) == 0)
			return;
	}
	if (at == NEAREST_COUNT)
		return;
	nearest->count = MIN(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > at; i--)
		nearest->names[i] = nearest->names[i - 1];
	nearest->names[at].distance = distance;
	snprintf(nearest->names[at].name, NEAREST_NAME_SIZE, "%s", name);
}

int nearest_advise(const struct nearest *nearest, struct error *err, int rc)
{
	char list[NEAREST_COUNT * (NEAREST_NAME_SIZE + 2)] = "";

	if (!nearest->count)
		return rc;
	for (size_t i = 0; i < nearest->count; i++) {
		size_t len = strlen(list);

		snprintf(list + len, sizeof(list) - len, "%s%s", i ? ", " : "",
			 nearest->names[i].name);
	}
	return error_advise(err, rc, "the nearest %s %s", nearest->count > 1 ? "are" : "is", list);
}
