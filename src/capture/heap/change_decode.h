/* Turns the records of bpf/heap/records.h into events. */
#pragma once

#include "base/cursor.h"
#include "event/event.h"

bool change_decode(struct cursor section, struct heap_change *out);

bool change_decode_is_notice(struct cursor record);
struct event *change_decode_notice(struct cursor record); /* NULL if it is malformed */
