#include "capture/decode.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/prefetch.h"
#include "capture/heap/change_decode.h"
#include "capture/oom_decode.h"
#include "capture/registers.h"
#include "capture/script_decode.h"

/* By DWARF's numbers. */
#define ARM64_LR 30
#define ARM64_PC 32

#define MAX_PREFETCHED_BYTES (8 * KIB)

static struct cursor next_section(struct cursor *sections, uint32_t *type)
{
	*type = cursor_u32(sections);
	return cursor_take(sections, cursor_u32(sections));
}

struct section_counts {
	size_t pieces, script_frames, script_codes;
};

static struct section_counts count_sections(struct cursor sections)
{
	struct section_counts counts = { 0 };

	/* Another CPU wrote them, and each miss would wait for the one before. */
	prefetch_bytes(sections.pos, MIN(sections.left, MAX_PREFETCHED_BYTES));
	while (sections.left) {
		uint32_t type;

		next_section(&sections, &type);
		counts.pieces += type == SECTION_MEMORY;
		counts.script_frames += type == SECTION_SCRIPT_FRAME;
		counts.script_codes += type == SECTION_SCRIPT_CODE;
	}
	return counts;
}

static int compare_pieces(const void *a, const void *b)
{
	return COMPARE(((const struct stack_piece *)a)->address,
		       ((const struct stack_piece *)b)->address);
}

/* Two stacks and a frame-pointer chain can come in any order, and can overlap. */
static size_t tidy_pieces(struct stack_piece *pieces, size_t count)
{
	size_t kept = 0;
	uint64_t end = 0;

	if (count > 1)
		qsort(pieces, count, sizeof(*pieces), compare_pieces);
	for (size_t i = 0; i < count; i++) {
		struct stack_piece piece = pieces[i];
		uint64_t overlap = end > piece.address ? end - piece.address : 0;

		if (overlap >= piece.size)
			continue;
		end = piece.address + piece.size;
		pieces[kept++] =
			(struct stack_piece){ piece.address + overlap, piece.size - overlap,
					      piece.bytes + overlap };
	}
	return kept;
}

static struct call_chain chain_of(struct cursor section, size_t max_frames)
{
	size_t count = section.left / sizeof(uint64_t);

	return (struct call_chain){ .addresses = (const uint64_t *)section.pos,
				    .count = count,
				    .cut = count >= max_frames };
}

static bool read_wait(struct cursor section, struct wait_start *wait)
{
	static const enum wait_state states[] = { [RECORD_SLEEP] = WAIT_SLEEP,
						  [RECORD_UNINTERRUPTIBLE] = WAIT_UNINTERRUPTIBLE,
						  [RECORD_RUNNABLE] = WAIT_RUNNABLE };
	struct wait_start_record fields;

	cursor_copy(&section, &fields, sizeof(fields));
	if (section.failed || fields.state >= ARRAY_SIZE(states))
		return false;
	wait->id = fields.id;
	wait->thread = fields.thread;
	wait->since_ns = fields.since_ns;
	wait->state = states[fields.state];
	wait->site = fields.site;
	wait->futex = fields.futex;
	wait->is_throttled = fields.is_throttled;
	return true;
}

static bool read_wake_up(struct cursor section, struct wake_up *wake_up)
{
	static const enum waker wakers[] = { [RECORD_WAKER_THREAD] = WAKER_THREAD,
					     [RECORD_WAKER_UNCLEAR] = WAKER_UNCLEAR,
					     [RECORD_WAKER_INTERRUPT] = WAKER_INTERRUPT };
	struct wake_up_record fields;

	cursor_copy(&section, &fields, sizeof(fields));
	if (section.failed || fields.waker >= ARRAY_SIZE(wakers))
		return false;
	*wake_up = (struct wake_up){ fields.id, fields.thread, wakers[fields.waker],
				     fields.hides_kernel };
	return true;
}

static void read_sleeper(struct cursor section, struct sample *sample)
{
	struct sleeper_record fields;

	cursor_copy(&section, &fields, sizeof(fields));
	sample->wait.is_swept = true;
	sample->sleeper = (struct sleeper){
		.switch_count = fields.switch_count,
		.thread_pointer = fields.thread_pointer,
		.start_stack = fields.start_stack,
		.signal_stack = fields.signal_stack,
		.signal_stack_bytes = fields.signal_stack_bytes,
		.start_code = fields.start_code,
		.end_code = fields.end_code,
		.start_data = fields.start_data,
		.end_data = fields.end_data,
		.exe_bytes = fields.exe_bytes,
		.is_only_thread = fields.is_only_thread,
		.has_go_handler = fields.has_go_handler,
	};
}

static bool read_sections(struct cursor sections, size_t max_chain_frames,
			  struct stack_piece *pieces, struct script_decoder *script,
			  struct sample *sample)
{
	while (sections.left) {
		uint32_t type;
		struct cursor section = next_section(&sections, &type);
		struct user_registers registers;

		if (section.failed || section.left % sizeof(uint64_t))
			return false;
		if (type == SECTION_KERNEL_FRAMES) {
			sample->kernel_frames = chain_of(section, max_chain_frames);
		} else if (type == SECTION_USER_FRAMES) {
			sample->user_frames = chain_of(section, max_chain_frames);
		} else if (type == SECTION_REGISTERS) {
			cursor_copy(&section, &registers, sizeof(registers));
			registers_to_dwarf(&registers, sample);
		} else if (type == SECTION_LINK) {
			sample->registers[ARM64_PC] = cursor_u64(&section);
			sample->registers[ARM64_LR] = cursor_u64(&section);
		} else if (type == SECTION_CGROUP_NAME) {
			sample->cgroup_name = cursor_string(&section);
		} else if (type == SECTION_WAIT) {
			if (!read_wait(section, &sample->wait))
				return false;
		} else if (type == SECTION_WAKE_UP) {
			if (!read_wake_up(section, &sample->wake_up))
				return false;
		} else if (type == SECTION_HEAP_CHANGE) {
			if (!change_decode(section, &sample->heap))
				return false;
		} else if (type == SECTION_SLEEPER) {
			read_sleeper(section, sample);
		} else if (type == SECTION_MEMORY) {
			uint64_t address = cursor_u64(&section);

			pieces[sample->piece_count++] =
				(struct stack_piece){ address, section.left, section.pos };
		} else if (!script_decode_section(script, type, section)) {
			return false;
		}
	}
	sample->script = script->stack;
	sample->pieces = pieces;
	sample->piece_count = tidy_pieces(pieces, sample->piece_count);
	return true;
}

static void copy_comm(char out[COMM_SIZE], const char *comm)
{
	memcpy(out, comm, strnlen(comm, COMM_SIZE - 1));
}

struct event *decode_sample(struct cursor record, size_t max_chain_frames, struct stack_key *key)
{
	static const enum user_stack user_stacks[] = {
		[RECORD_STACK_NONE] = USER_STACK_NONE,
		[RECORD_STACK_COPIED] = USER_STACK_COPIED,
		[RECORD_STACK_WALKED] = USER_STACK_WALKED,
		[RECORD_STACK_IN_EXEC] = USER_STACK_IN_EXEC,
		[RECORD_STACK_IN_EXIT] = USER_STACK_IN_EXIT,
	};
	struct sample_record head;

	cursor_copy(&record, &head, sizeof(head));
	if (record.failed || head.user_stack >= ARRAY_SIZE(user_stacks))
		return NULL;

	struct section_counts counts = count_sections(record);
	size_t array_bytes = counts.pieces * sizeof(struct stack_piece) +
			     counts.script_frames * sizeof(struct script_frame) +
			     counts.script_codes * sizeof(struct script_code);
	struct event *event =
		event_alloc(EVENT_SAMPLE, (pid_t)head.pid, head.time_ns, array_bytes + record.left);
	struct stack_piece *pieces = (struct stack_piece *)(event + 1);
	struct script_frame *frames = (struct script_frame *)(pieces + counts.pieces);
	struct script_code *codes = (struct script_code *)(frames + counts.script_frames);
	struct script_decoder script = script_decode_start(&head, frames, codes);
	struct sample *sample = &event->sample;

	sample->count = 1;
	sample->start_time_ns = head.start_time_ns;
	sample->exec_count = head.exec_count;
	sample->cgroup_id = head.cgroup_id;
	sample->tid = (pid_t)head.tid;
	sample->cpu = head.cpu;
	copy_comm(sample->comm, head.comm);
	copy_comm(sample->thread_comm, head.thread_comm);
	sample->user_stack = user_stacks[head.user_stack];
	sample->abi = registers_abi(head.is_32_bit);
	sample->in_kernel = head.in_kernel;
	sample->capped = head.capped;
	sample->is_large = head.has_stack_pages || head.has_gaps;
	sample->ends_in_hole = head.ends_in_hole;
	sample->may_be_fiber = head.may_be_fiber;
	sample->code_pages = head.code_pages;
	sample->code_word = head.code_word;
	sample->weight = head.weight;
	*key = head.key;

	const void *sections = memcpy(codes + counts.script_codes, record.pos, record.left);
	if (!read_sections(cursor_over(sections, record.left), max_chain_frames, pieces, &script,
			   sample)) {
		event_release(event);
		return NULL;
	}
	sample->kernel_frames.is_at_tracepoint = head.is_at_tracepoint;
	return event;
}

struct event *decode_lifecycle(struct cursor record)
{
	static const enum event_type types[] = {
		[LIFECYCLE_FORK] = EVENT_FORK,
		[LIFECYCLE_EXEC] = EVENT_EXEC_END,
		[LIFECYCLE_EXIT] = EVENT_EXIT,
		[LIFECYCLE_DISCOVERY] = EVENT_DISCOVERY,
		[LIFECYCLE_CODE_IN_USE] = EVENT_CODE_IN_USE,
	};
	struct lifecycle_record fields;

	cursor_copy(&record, &fields, sizeof(fields));
	if (record.failed || fields.type >= ARRAY_SIZE(types))
		return NULL;

	struct event *event = event_alloc(types[fields.type], (pid_t)fields.pid, fields.time_ns,
					  fields.is_oom_kill ? sizeof(struct oom_room) : 0);
	event->lifecycle = (struct lifecycle_event){
		.start_time_ns = fields.start_time_ns,
		.exec_count = fields.exec_count,
		.root = { fields.root_mount_id, fields.root_inode },
		.tid = (pid_t)fields.tid,
		.parent_pid = (pid_t)fields.parent_pid,
		.neighbour_pid = (pid_t)fields.neighbour_pid,
		.is_new_program = fields.is_new_program,
		.wait_status = fields.wait_status,
		.oom_kill = fields.is_oom_kill ? oom_decode(record, (struct oom_room *)(event + 1))
					       : NULL,
		.selected = fields.selected,
	};
	copy_comm(event->lifecycle.comm, fields.comm);
	return event;
}

static struct event *decode_mapping(struct cursor body, uint16_t misc, uint64_t time_ns)
{
	pid_t pid = (pid_t)cursor_u32(&body);
	struct mapping_event mapping = { .tid = (pid_t)cursor_u32(&body) };

	mapping.start = cursor_u64(&body);
	mapping.end = mapping.start + cursor_u64(&body);
	mapping.file_offset = cursor_u64(&body);

	uint32_t device_major = cursor_u32(&body);
	uint32_t device_minor = cursor_u32(&body);
	uint64_t inode = cursor_u64(&body);
	uint64_t generation = cursor_u64(&body);
	/* Some kernels hand us the build id in their place, if another tool has asked for it. */
	if (!(misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		mapping.device = makedev(device_major, device_minor);
		mapping.inode = inode;
		mapping.generation = (uint32_t)generation;
	}
	mapping.is_writable = cursor_u32(&body) & PROT_WRITE;
	cursor_skip(&body, 4); /* flags */
	mapping.path = cursor_string(&body);
	return body.failed ? NULL : event_new_mapping(pid, time_ns, &mapping);
}

static struct event *decode_kernel_symbol(struct cursor body, uint64_t time_ns)
{
	struct kernel_symbol_event symbol = { .start = cursor_u64(&body) };

	symbol.size = cursor_u32(&body);
	cursor_skip(&body, 2); /* the type */
	symbol.removed = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;

	const char *name = cursor_string(&body);
	if (body.failed)
		return NULL;

	struct event *event = event_alloc(EVENT_KERNEL_SYMBOL, 0, time_ns, strlen(name) + 1);
	symbol.name = memcpy(event + 1, name, strlen(name) + 1);
	event->kernel_symbol = symbol;
	return event;
}

struct event *decode_side_band(struct cursor record)
{
	struct perf_event_header header;

	cursor_copy(&record, &header, sizeof(header));
	struct cursor body = cursor_take(&record, record.left - sizeof(uint64_t));
	uint64_t time_ns = cursor_u64(&record);

	if (record.failed)
		return NULL;
	if (header.type == PERF_RECORD_MMAP2)
		return decode_mapping(body, header.misc, time_ns);
	if (header.type == PERF_RECORD_KSYMBOL)
		return decode_kernel_symbol(body, time_ns);
	if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC)
		return event_alloc(EVENT_EXEC_BEGIN, (pid_t)cursor_u32(&body), time_ns, 0);
	return NULL;
}
