#include "process/process_table.h"

#include "base/memory_budget.h"
#include "base/table.h"
#include "proc/vdso.h"
#include "process/mapping_tracker.h"
#include "process/unmap_watch.h"

/* The exit is announced before the work of it, which is sampled too. */
#define AFTERLIFE_NS (50 * NS_PER_MS)
#define MAX_URGENT_UNMAP_LOOKS 8
#define READ_AHEAD_EVENTS 512
#define INIT_PID 1 /* its children are services, and have nothing in common */
/* The address spaces of more than that share one bound, so that they squeeze only each other. */
#define LARGE_SPACE_BYTES (256 * KIB)
#define MAX_LARGE_SPACES_BYTES memory_budget_share(4, 128 * MIB)
#define GROWTH_BETWEEN_LOOKS memory_budget_share(64, 16 * MIB)

struct process_table {
	struct file_store *store;
	struct lookahead *lookahead;
	struct process_listener listener;
	struct binary *vdso;
	struct table by_pid;
	struct mapping_tracker mappings;
};

struct process_table *process_table_new(struct file_store *store, struct lookahead *lookahead,
					struct process_listener listener)
{
	struct process_table *table = xzalloc(sizeof(*table));

	table->store = store;
	table->lookahead = lookahead;
	table->listener = listener;
	mapping_tracker_init(&table->mappings, store, lookahead);
	table->vdso = vdso_open_own();
	table->by_pid = TABLE_OF(pid_t, struct process *);
	return table;
}

void process_table_free(struct process_table *table)
{
	process_table_retire_all(table);
	table_done(&table->by_pid);
	mapping_tracker_done(&table->mappings);
	if (table->vdso)
		binary_free(table->vdso);
	free(table);
}

static void end_program(struct process_table *table, struct process *process)
{
	if (process->samples)
		table->listener.retired(table->listener.context, process);
	process->samples = 0;
	process->knows_exec_count = false;
	root_leave(TAKE(process->first_root));
	mapping_tracker_end_program(process);
}

static void retire(struct process_table *table, struct process *process)
{
	table_remove(&table->by_pid, &process->pid);
	end_program(table, process);
	root_leave(process->root);
	free(process);
}

/* Retires the processes, or only those that have exited, whose last event is before that time. */
static void retire_older(struct process_table *table, uint64_t time_ns, bool only_exited)
{
	VECTOR(struct process *) old = { 0 };

	table_for_each(struct process *, process, &table->by_pid) {
		if ((*process)->last_event_ns < time_ns && ((*process)->has_exited || !only_exited))
			vector_push(&old, *process);
	}
	vector_for_each(process, &old)
		retire(table, *process);
	vector_done(&old);
}

static struct process *find(const struct process_table *table, pid_t pid)
{
	struct process **process = table_find(&table->by_pid, &pid);

	return process ? *process : NULL;
}

/* The process of the event. A start time of 0 matches whichever has that pid. */
static struct process *identify(struct process_table *table, const struct event *event,
				uint64_t start_time_ns)
{
	struct process *process = find(table, event->pid);

	if (process && start_time_ns && process->start_time_ns &&
	    process->start_time_ns != start_time_ns)
		retire(table, TAKE(process));
	if (!process) {
		process = xzalloc(sizeof(*process));
		process->pid = event->pid;
		process->family = event->pid;
		process->vdso = table->vdso;
		process->lookahead = table->lookahead;
		*(struct process **)table_insert(&table->by_pid, &event->pid, NULL) = process;
	}
	if (start_time_ns)
		process->start_time_ns = start_time_ns;
	process->last_event_ns = event->time_ns;
	return process;
}

static void note_exec_count(struct process_table *table, struct process *process,
			    uint32_t exec_count)
{
	if (process->knows_exec_count && process->exec_count != exec_count)
		end_program(table, process);
	process->exec_count = exec_count;
	process->knows_exec_count = true;
}

static void note_root(struct process_table *table, struct process *process,
		      const struct event *event)
{
	struct root *old = process->root;

	if (!event->lifecycle.root.inode)
		return;
	process->root = lookahead_enter_root(table->lookahead, event->lifecycle.root);
	if (event->type != EVENT_EXEC_END && !process->first_root && old &&
	    !root_is(old, event->lifecycle.root))
		process->first_root = old;
	else
		root_leave(old);
}

static struct process *identify_by_lifecycle(struct process_table *table, const struct event *event)
{
	struct process *process = identify(table, event, event->lifecycle.start_time_ns);

	note_exec_count(table, process, event->lifecycle.exec_count);
	memcpy(process->comm, event->lifecycle.comm, COMM_SIZE);
	note_root(table, process, event);
	return process;
}

static bool has_user_stack(const struct event *event)
{
	return event->type == EVENT_SAMPLE && sample_has_user_stack(&event->sample);
}

/* Returns whether it started one. */
static bool start_early_snapshot(struct process_table *table, const struct event *event)
{
	struct process *process = has_user_stack(event) ? find(table, event->pid) : NULL;

	return process && mapping_tracker_read_early(&table->mappings, process, event->time_ns);
}

void process_table_read_ahead(struct process_table *table, struct event *const *events,
			      size_t count)
{
	if (!start_early_snapshot(table, events[0]))
		return;
	for (size_t i = 1; i < MIN(count, READ_AHEAD_EVENTS); i++)
		start_early_snapshot(table, events[i]);
}

bool process_table_refresh(struct process_table *table, struct process *process, uint64_t time_ns)
{
	return mapping_tracker_refresh(&table->mappings, process, time_ns);
}

static bool wait_for_file(const void *context, const struct region *region)
{
	if (region->claim)
		file_claim_wait(region->claim, UINT64_MAX);
	return false;
}

void process_table_wait_for_files(const struct process *process)
{
	address_space_has(process->space, wait_for_file, NULL);
}

bool process_table_preload(struct process_table *table, pid_t pid)
{
	struct event seen = { EVENT_CODE_IN_USE, pid, clock_now_ns(), .lifecycle.tid = pid };
	struct process *process = identify(table, &seen, 0);

	if (!mapping_tracker_preload(&table->mappings, process, &seen.lifecycle.root))
		return false;
	/* It may leave this root before its first sample. */
	lookahead_see(table->lookahead, &seen, true);
	note_root(table, process, &seen);
	if (process->root)
		shared_fd_release(root_descriptor(process->root));
	/* An interpreter among them must be known to the sampler from the first sample on. */
	process_table_wait_for_files(process);
	return true;
}

static void apply_fork(struct process_table *table, const struct event *event)
{
	struct process *previous = find(table, event->pid);

	if (previous)
		retire(table, previous);

	struct process *child = identify_by_lifecycle(table, event);
	const struct process *parent = find(table, event->lifecycle.parent_pid);

	if (event->lifecycle.parent_pid != INIT_PID)
		child->family = parent ? parent->family : event->lifecycle.parent_pid;
	if (!parent || (parent->knows_exec_count && parent->exec_count != child->exec_count))
		return;
	child->space = address_space_share(parent->space);
	child->knows_all_mappings = parent->knows_all_mappings;
	child->has_inherited_files = true;
	child->has_put_off_files = parent->has_put_off_files;
	child->knows_moved_text = parent->knows_moved_text;
	child->text_watch = parent->text_watch;
	child->root = root_enter(parent->root);
	child->first_root = root_enter(parent->first_root);
	child->executable = file_claim_hold(parent->executable);
}

static void apply_exec_begin(struct process_table *table, const struct event *event)
{
	struct process *process = identify(table, event, 0);

	end_program(table, process);
	process->knows_all_mappings = event->time_ns >= table->mappings.gap_end_ns;
	process->awaits_executable = process->knows_moved_text = process->knows_all_mappings;
}

static void apply_exit(struct process_table *table, const struct event *event)
{
	struct process *process = identify(table, event, event->lifecycle.start_time_ns);

	if (!process->has_exited)
		table->listener.exited(table->listener.context, process, event);
	process->has_exited = true;
}

/* Nobody knows who was affected, so every process is read again when it is next sampled. */
static void apply_gap(struct process_table *table, const struct event *event)
{
	table->mappings.gap_end_ns = MAX(table->mappings.gap_end_ns, event->gap_end_ns);
	table_for_each(struct process *, process, &table->by_pid) {
		mapping_tracker_forget(*process);
		(*process)->next_snapshot_ns = 0;
	}
}

static size_t own_bytes(const struct process *process)
{
	return address_space_memory_bytes(process->space) / address_space_sharers(process->space);
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(address_space_memory_bytes((*(struct process *const *)b)->space),
		       address_space_memory_bytes((*(struct process *const *)a)->space));
}

bool process_table_evict(struct process_table *table, size_t bytes)
{
	VECTOR(struct process *) mapped = { 0 };
	size_t freed = 0;

	table_for_each(struct process *, process, &table->by_pid) {
		if ((*process)->space && !(*process)->has_exited)
			vector_push(&mapped, *process);
	}
	vector_sort(&mapped, largest_first);
	for (size_t i = 0; i < mapped.count && freed < bytes; i++) {
		if (address_space_sharers(mapped.items[i]->space) == 1)
			freed += own_bytes(mapped.items[i]);
		mapping_tracker_forget(mapped.items[i]);
	}
	vector_done(&mapped);
	return freed;
}

/* One event can copy a whole address space, so this cannot wait for the end of a batch. */
static void bound_spaces(struct process_table *table)
{
	size_t large_bytes = 0;

	if (table->mappings.grown_bytes < GROWTH_BETWEEN_LOOKS)
		return;
	table_for_each(struct process *, entry, &table->by_pid) {
		struct process *process = *entry;

		if (address_space_memory_bytes(process->space) < LARGE_SPACE_BYTES)
			continue;
		if (process->has_exited)
			mapping_tracker_forget(process);
		large_bytes += own_bytes(process);
	}

	size_t excess = large_bytes - MIN(large_bytes, MAX_LARGE_SPACES_BYTES);
	if (!memory_budget_measure_room())
		excess = MAX(excess, table->mappings.grown_bytes);
	if (excess)
		process_table_evict(table, excess);
	table->mappings.grown_bytes = 0;
}

void process_table_apply(struct process_table *table, const struct event *event)
{
	bound_spaces(table);
	switch (event->type) {
	case EVENT_MAPPING:
		mapping_tracker_apply(&table->mappings, identify(table, event, 0), event);
		break;
	case EVENT_FORK:
		apply_fork(table, event);
		break;
	case EVENT_EXEC_BEGIN:
		apply_exec_begin(table, event);
		break;
	case EVENT_EXEC_END:
	case EVENT_CODE_IN_USE:
		identify_by_lifecycle(table, event);
		break;
	case EVENT_EXIT:
		apply_exit(table, event);
		break;
	case EVENT_DISCOVERY:
		mapping_tracker_discover(&table->mappings, identify_by_lifecycle(table, event),
					 event);
		break;
	case EVENT_GAP:
		apply_gap(table, event);
		break;
	case EVENT_SAMPLE:
	case EVENT_KERNEL_SYMBOL:
	case EVENT_WAIT_REPORT:
	case EVENT_HEAP_CHANGE:
		break;
	}
}

enum event_reach process_table_reach(const struct process_table *table, const struct event *event)
{
	if (event->type == EVENT_GAP || table->mappings.grown_bytes >= GROWTH_BETWEEN_LOOKS)
		return REACH_ALL_PROCESSES;
	if (event->type != EVENT_SAMPLE)
		return REACH_OWN_PROCESS;

	const struct process *process = find(table, event->pid);
	bool is_changed =
		process && (process->start_time_ns != event->sample.start_time_ns ||
			    process->exec_count != event->sample.exec_count ||
			    (has_user_stack(event) &&
			     mapping_tracker_needs_reading(&table->mappings, process, event)));

	return is_changed ? REACH_OWN_PROCESS : REACH_NONE;
}

struct process *process_table_sample(struct process_table *table, const struct event *event)
{
	bound_spaces(table);

	const struct sample *sample = &event->sample;
	bool is_new = !find(table, event->pid);
	struct process *process = identify(table, event, sample->start_time_ns);

	if (has_user_stack(event)) {
		if (sample->user_stack != USER_STACK_RECORDED)
			note_exec_count(table, process, sample->exec_count);
		mapping_tracker_read_for(&table->mappings, process, event);
	}
	/* An exit can take so long that its process has been retired. */
	if (is_new && sample->user_stack == USER_STACK_IN_EXIT)
		process->has_exited = true;

	/* Within an exec, the name changes before we hear that the program has. */
	if (sample->user_stack != USER_STACK_IN_EXEC || !process->comm[0])
		memcpy(process->comm, sample->comm, COMM_SIZE);
	if (sample->cgroup_name)
		container_id_of_cgroup(sample->cgroup_name, process->container_id);
	process->samples += sample->count;
	process->was_sampled = true;
	return process;
}

static int compare_last_look(const void *a, const void *b)
{
	return COMPARE((*(struct process *const *)a)->last_unmap_look_ns,
		       (*(struct process *const *)b)->last_unmap_look_ns);
}

/* Each in turn: a few of those that could block an umount, and one of the others. */
static void watch_for_unmapping(struct process_table *table, uint64_t horizon_ns)
{
	VECTOR(struct process *) urgent = { 0 };
	struct process *other = NULL;

	table_for_each(struct process *, entry, &table->by_pid) {
		struct process *process = *entry;

		mapping_tracker_drop_early_read(process); /* unused, it would keep its files open */
		unmap_watch_finish(process, horizon_ns);
		if (!process->space || process->has_exited ||
		    process->last_unmap_look_ns + NS_PER_S / 2 >= horizon_ns)
			continue;
		if (unmap_watch_is_urgent(process))
			vector_push(&urgent, process);
		else if (!other || process->last_unmap_look_ns < other->last_unmap_look_ns)
			other = process;
	}
	vector_sort(&urgent, compare_last_look);
	for (size_t i = 0; i < MIN(urgent.count, MAX_URGENT_UNMAP_LOOKS); i++)
		unmap_watch_start(urgent.items[i]);
	if (other)
		unmap_watch_start(other);
	vector_done(&urgent);
}

static bool resume_claim(const void *context, const struct region *region)
{
	if (region->claim)
		file_claim_resume(region->claim);
	return false;
}

/* The lookahead is about to forget them, and so could not open them in time for a later sample. */
static void open_files_of_the_living(struct process_table *table)
{
	table_for_each(struct process *, entry, &table->by_pid) {
		struct process *process = *entry;

		if (process->has_put_off_files && !process->has_exited)
			address_space_has(process->space, resume_claim, NULL);
		process->has_put_off_files = false;
	}
}

void process_table_end_batch(struct process_table *table, uint64_t horizon_ns)
{
	retire_older(table, horizon_ns - MIN(horizon_ns, AFTERLIFE_NS), true);

	/* Only missed exits can fill it. Whoever is still alive is read again when sampled. */
	for (uint64_t idle_ns = 1024 * NS_PER_S; idle_ns && table->by_pid.count > PROCESS_TABLE_MAX;
	     idle_ns /= 4)
		retire_older(table, horizon_ns - MIN(horizon_ns, idle_ns), false);

	watch_for_unmapping(table, horizon_ns);
	open_files_of_the_living(table);
	lookahead_forget(table->lookahead, horizon_ns);
	file_store_sweep(table->store);
}

void process_table_for_each(const struct process_table *table,
			    void (*visit)(void *context, const struct process *process),
			    void *context)
{
	table_for_each(struct process *, process, &table->by_pid)
		visit(context, *process);
}

void process_table_retire_all(struct process_table *table)
{
	retire_older(table, UINT64_MAX, false);
}
