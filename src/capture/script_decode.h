/* Turns the script sections of a sample's record into a script_stack. */
#pragma once

#include "base/cursor.h"
#include "bpf/records.h"
#include "event/script_stack.h"

struct script_decoder {
	struct script_stack stack;
	struct script_frame *frames;
	struct script_code *codes;
};

/* The arrays have room for each SECTION_SCRIPT_FRAME and SECTION_SCRIPT_CODE. */
struct script_decoder script_decode_start(const struct sample_record *head,
					  struct script_frame *frames, struct script_code *codes);

/* Ignores other sections. What it makes points into this one. False if it is malformed. */
bool script_decode_section(struct script_decoder *decoder, uint32_t type, struct cursor section);
