#include "format/pprof/message.h"

#include "format/pprof/fields.h"

#define MAX_SAMPLE_BYTES (2 * MIB)
#define FREE_TABLE_BYTES (64 * MIB) /* once unpacked */
#define TABLE_BYTES_PER_FILE_BYTE 256
#define MAX_TABLE_BYTES GIB
#define MALLOC_OVERHEAD 24
#define FREE_WORK (256 * MIB)
#define WORK_PER_PLAIN_BYTE 64
#define WORK_PER_FILE_BYTE 2048
#define WORK_OF_SAMPLE 64

void pprof_fail(struct pprof_message *message, const char *fault)
{
	if (!message->fault)
		message->fault = fault;
}

void pprof_spend(struct pprof_message *message, uint64_t work)
{
	if (work > message->work_left)
		pprof_fail(
			message,
			"it expands to far more frames and names than a profile of its size; if you trust it, pipe it through zcat");
	message->work_left -= MIN(work, message->work_left);
}

void pprof_spend_on(struct pprof_message *message, const char *text)
{
	pprof_spend(message, text ? strlen(text) : 0);
}

void pprof_check_room(struct pprof_message *message, const struct profile *profile)
{
	if (profile_is_full(profile))
		pprof_fail(message, "it has more stacks than fit in the memory limit");
}

static void *allocate_within(void *budget, size_t size)
{
	size_t *left = budget;

	*left -= MIN(*left, size + MALLOC_OVERHEAD);
	return *left ? malloc(size) : NULL;
}

static void release(void *budget, void *memory)
{
	free(memory);
}

static void unpack_tables(struct pprof_message *message, uint64_t file_bytes)
{
	VECTOR(uint8_t) bytes = { 0 };
	struct cursor cur = message->input;
	size_t budget =
		MIN(FREE_TABLE_BYTES + TABLE_BYTES_PER_FILE_BYTE * file_bytes, MAX_TABLE_BYTES);

	for (struct pprof_field field; budget && pprof_next_field(&cur, &field);) {
		if (field.number == PPROF_FIELD_SAMPLE)
			continue;

		size_t len = field.whole.left;

		budget -= MIN(budget, len + MALLOC_OVERHEAD);
		if (!budget)
			break;
		vector_reserve(&bytes, bytes.count + len);
		cursor_copy(&field.whole, bytes.items + bytes.count, len);
		bytes.count += len;
	}
	if (!cur.failed && bytes.count && budget)
		message->tables = pprof__profile__unpack(
			&(ProtobufCAllocator){ allocate_within, release, &budget }, bytes.count,
			bytes.items);
	vector_done(&bytes);
	if (!message->tables)
		pprof_fail(
			message,
			budget ? "it is damaged or cut short"
			       : "its tables take over 1 GiB, or far more than those of a profile of its size");
}

static void read_strings(struct pprof_message *message)
{
	for (size_t i = 0; i < message->tables->n_strings; i++) {
		ProtobufCBinaryData from = message->tables->strings[i];
		size_t len = MIN(from.len, 2 * (size_t)PROFILE_MAX_NAME_BYTES);
		char *text = xzalloc(len + 1);

		for (size_t at = 0; at < len; at++)
			text[at] = (char)(from.data[at] ? from.data[at] : '?');
		vector_push(&message->strings, text);
	}
	if (!message->strings.count || message->strings.items[0][0])
		pprof_fail(message, "its strings do not start with an empty one");
}

bool pprof_message_init(struct pprof_message *message, struct cursor input, uint64_t file_bytes)
{
	uint64_t work = MIN(WORK_PER_PLAIN_BYTE * input.left, WORK_PER_FILE_BYTE * file_bytes);

	*message = (struct pprof_message){ .input = input, .work_left = FREE_WORK + work };
	unpack_tables(message, file_bytes);
	if (message->tables)
		read_strings(message);
	return message->tables;
}

void pprof_message_done(struct pprof_message *message)
{
	pprof__profile__free_unpacked(message->tables, NULL);
	vector_for_each(text, &message->strings)
		free(*text);
	vector_done(&message->strings);
}

const char *pprof_string(struct pprof_message *message, uint64_t index)
{
	if (index < message->strings.count)
		return message->strings.items[index];
	pprof_fail(message, "it refers to a string that it lacks");
	return "";
}

const char *pprof_text_or_null(struct pprof_message *message, uint64_t index)
{
	return pprof_string(message, index)[0] ? pprof_string(message, index) : NULL;
}

bool pprof_for_each_sample(struct pprof_message *message,
			   bool (*visit)(void *context, const Pprof__Sample *sample), void *context)
{
	struct cursor cur = message->input;
	bool holds = true;

	for (struct pprof_field field;
	     holds && !message->fault && pprof_next_field(&cur, &field);) {
		if (field.number != PPROF_FIELD_SAMPLE)
			continue;
		if (field.contents.left > MAX_SAMPLE_BYTES) {
			pprof_fail(message, "a sample takes over 2 MiB");
			break;
		}
		pprof_spend(message, WORK_OF_SAMPLE);

		Pprof__Sample *sample =
			pprof__sample__unpack(NULL, field.contents.left, field.contents.pos);

		if (!sample || !sample->n_values ||
		    sample->n_values != message->tables->n_sample_types)
			pprof_fail(message,
				   "a sample is damaged, or lacks one value for each type");
		else
			holds = visit(context, sample);
		pprof__sample__free_unpacked(sample, NULL);
	}
	return holds;
}
