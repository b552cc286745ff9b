#include "capture/script_decode.h"

#include "base/macros.h"

struct script_decoder script_decode_start(const struct sample_record *head,
					  struct script_frame *frames, struct script_code *codes)
{
	static const enum script_walk walks[] = {
		[RECORD_SCRIPT_NONE] = SCRIPT_WALK_NONE,
		[RECORD_SCRIPT_WHOLE] = SCRIPT_WALK_WHOLE,
		[RECORD_SCRIPT_CUT] = SCRIPT_WALK_CUT,
		[RECORD_SCRIPT_FAILED] = SCRIPT_WALK_FAILED,
	};
	struct script_stack stack = {
		.walk = head->script_walk < ARRAY_SIZE(walks) ? walks[head->script_walk]
							      : SCRIPT_WALK_FAILED,
		.sampler = head->script_sampler,
		.version = head->script_version,
		.frames = frames,
		.codes = codes,
	};

	return (struct script_decoder){ stack, frames, codes };
}

static struct script_string take_part(struct cursor *section, struct script_part_record part)
{
	struct cursor bytes = cursor_take(section, roundup(part.size, sizeof(uint64_t)));

	return (struct script_string){ bytes.pos, part.size, part.char_bytes ?: 1, part.cut };
}

static bool is_whole_characters(struct script_string string)
{
	return (string.char_bytes == 1 || string.char_bytes == 2 || string.char_bytes == 4) &&
	       string.size % string.char_bytes == 0;
}

static bool decode_code(struct script_decoder *decoder, struct cursor section)
{
	struct script_code *code = &decoder->codes[decoder->stack.code_count++];
	struct script_code_record record;

	cursor_copy(&section, &record, sizeof(record));
	code->key = record.key;
	code->first_line = record.first_line;
	code->version = record.version;
	code->traits = record.traits;

	struct script_string *parts[RECORD_PART_COUNT] = { &code->name, &code->file, &code->owner,
							   &code->lines };
	bool is_whole = true;

	for (size_t i = 0; i < RECORD_PART_COUNT; i++) {
		*parts[i] = take_part(&section, record.parts[i]);
		is_whole &= is_whole_characters(*parts[i]);
	}
	return is_whole && !section.failed;
}

bool script_decode_section(struct script_decoder *decoder, uint32_t type, struct cursor section)
{
	size_t *count = &decoder->stack.frame_count;

	if (type == SECTION_SCRIPT_CODE)
		return decode_code(decoder, section);
	if (type == SECTION_SCRIPT_FRAME) {
		struct script_frame_record record;

		cursor_copy(&section, &record, sizeof(record));
		decoder->frames[(*count)++] = (struct script_frame){
			.code_key = record.code_key,
			.position = record.position,
			.detail = record.detail,
		};
	} else if (type == SECTION_SCRIPT_ENTRY) {
		if (!*count)
			return false;
		decoder->frames[*count - 1].is_entry = true;
		decoder->frames[*count - 1].stack_address = cursor_u64(&section);
	} else if (type == SECTION_SCRIPT_DISCARD) {
		while (*count && !decoder->frames[*count - 1].is_entry)
			--*count;
	}
	return !section.failed;
}
