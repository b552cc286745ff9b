#include "runtime/runtimes.h"

#include "base/log.h"
#include "proc/maps.h"
#include "process/code_pages.h"
#include "runtime/attachments.h"
#include "runtime/script/merge.h"

#define NOTABLE_SAMPLES 5
#define NOTABLE_PERCENT 5
#define MAX_WALKS 3
#define NEW_CODE_NS (300 * NS_PER_MS)
#define MAX_SCRATCH_BYTES (256 * KIB)
#define MAX_SCRIPT_CODE_BYTES (16 * MIB)

struct nameless_program {
	pid_t pid;
	uint64_t samples;
};

struct runtimes {
	struct runtime_host host;
	struct open_runtimes open; /* the number of a sampler is its runtime's index, plus 1 */
	struct nameless_program *worst; /* by the same index */
	struct runtime_builds *builds;
	struct script_files *script_files;
	struct script_codes *script_codes;
	atomic_bool reads_live_memory;
};

struct runtimes_scratch {
	struct script_merger *merger;
	struct intern names;
};

/* Those of a process that take part in one walk. */
struct team {
	const struct attachment *members[MAX_ATTACHMENTS];
	size_t count;
};

static void on_build_mapped(void *context, const struct runtime_build *build,
			    const struct mapped_by *by)
{
	struct runtimes *runtimes = context;
	const struct runtime *runtime = build->runtime;
	const struct open_runtime *open = open_runtimes_find(&runtimes->open, runtime);

	if (runtime->script && !build->needs_no_sampler)
		script_files_add(runtimes->script_files, build, open - runtimes->open.items + 1,
				 by->mapping->tid);
	if (runtime->see_target)
		runtime->see_target(open->shared,
				    &(struct runtime_target){ by->pid, by->time_ns,
							      by->mapping->start, build });
}

struct runtimes *runtimes_new(const struct runtime *const *table, struct file_store *store,
			      struct runtime_host host)
{
	struct runtimes *runtimes = xzalloc(sizeof(*runtimes));

	runtimes->host = host;
	for (const struct runtime *const *entry = table; *entry; entry++) {
		void *shared = (*entry)->open ? (*entry)->open(&runtimes->host) : NULL;

		vector_push(&runtimes->open, (struct open_runtime){ *entry, shared });
	}
	runtimes->worst = xcalloc(runtimes->open.count + 1, sizeof(*runtimes->worst));
	runtimes->script_files = script_files_new(host.source);
	runtimes->script_codes = script_codes_new(host.source, MAX_SCRIPT_CODE_BYTES);
	runtimes->builds = runtime_builds_new(table, store,
					      (struct build_listener){ on_build_mapped, runtimes });
	return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
	runtime_builds_free(runtimes->builds);
	script_files_close(runtimes->script_files);
	script_codes_free(runtimes->script_codes);
	vector_for_each(open, &runtimes->open) {
		if (open->runtime->close)
			open->runtime->close(open->shared);
	}
	vector_done(&runtimes->open);
	free(runtimes->worst);
	free(runtimes);
}

struct runtimes_scratch *runtimes_scratch_new(const struct runtimes *runtimes)
{
	struct runtimes_scratch *scratch = xzalloc(sizeof(*scratch));

	scratch->merger = script_merger_new(runtimes->script_codes);
	return scratch;
}

void runtimes_scratch_free(struct runtimes_scratch *scratch)
{
	script_merger_free(scratch->merger);
	intern_done(&scratch->names);
	free(scratch);
}

struct script_files *runtimes_script_files(const struct runtimes *runtimes)
{
	return runtimes->script_files;
}

void runtimes_see(struct runtimes *runtimes, const struct event *event, bool selected)
{
	const struct event_source *source = &runtimes->host.source;

	/* New generated code may have to be read, and often lasts for just one query or command. */
	if (selected && event->type == EVENT_MAPPING && maps_path_is_generated(event->mapping.path))
		source->be_prompt(source->context, PROMPT_AT_ONCE, event->time_ns + NEW_CODE_NS);
	vector_for_each(open, &runtimes->open) {
		if (open->runtime->see_event)
			open->runtime->see_event(open->shared, event, selected);
	}
}

/* NULL unless one has walked the sample, for frames that are to be merged. */
static const struct open_runtime *script_runtime_of(const struct runtimes *runtimes,
						    const struct script_stack *stack)
{
	size_t index = (size_t)stack->sampler - 1;

	const struct script_runtime *script =
		index < runtimes->open.count ? runtimes->open.items[index].runtime->script : NULL;

	return script && script->describe ? &runtimes->open.items[index] : NULL;
}

void runtimes_learn(struct runtimes *runtimes, const struct event *sample)
{
	const struct open_runtime *open = script_runtime_of(runtimes, &sample->sample.script);

	if (open)
		script_codes_learn(runtimes->script_codes, open->runtime->script,
				   &sample->sample.script);
}

void runtimes_foresee(const struct process *process, const struct event *sample)
{
	attachments_for_each(attachment, process->runtimes) {
		if (attachment->runtime->foresee)
			attachment->runtime->foresee(attachment->state, sample);
	}
}

void runtimes_begin_batch(struct runtimes *runtimes, const struct event_list *batch)
{
	script_codes_begin_batch(runtimes->script_codes);
	/* All at once, since a sample may rely on a slightly later one from another CPU. */
	vector_for_each(event, batch) {
		if ((*event)->type == EVENT_SAMPLE)
			runtimes_learn(runtimes, *event);
	}
}

static enum runtime_outcome step_with_team(void *context, struct runtime_step *step)
{
	const struct team *team = context;
	enum runtime_outcome outcome = RUNTIME_DECLINED;

	for (size_t i = 0; i < team->count && outcome == RUNTIME_DECLINED; i++) {
		const struct attachment *member = team->members[i];

		if (member->runtime->steps_in_files ||
		    step->position.frame.code.kind == CODE_ANONYMOUS)
			outcome = member->runtime->step(member->state, step);
	}
	return outcome;
}

static bool confirm(const struct team *team)
{
	bool all_confirm = true;

	for (size_t i = 0; i < team->count; i++) {
		const struct attachment *member = team->members[i];

		all_confirm &= !member->runtime->confirm || member->runtime->confirm(member->state);
	}
	return all_confirm;
}

/* Names that a runtime does not confirm may have been freed, and are not to be trusted anyway. */
static void end_at_first_claimed_frame(struct user_stack_trace *trace)
{
	for (size_t i = 0; i < trace->count; i++) {
		if (trace->frames[i].kind != FRAME_NATIVE) {
			trace->frames[i].name = trace->frames[i].file = NULL;
			trace->count = i + 1;
			trace->has_refused_frame = false;
			trace->truncation = TRUNCATION_RUNTIME;
		}
	}
}

struct user_stack_trace runtimes_walk(struct runtimes *runtimes, struct unwinder *unwinder,
				      struct process *process, const struct event *sample)
{
	struct attachments *attachments =
		attachments_update(process, sample->time_ns, &runtimes->open, runtimes->builds);
	struct process_locator locator;
	struct code_map code = process_code_map(process, &locator);
	struct team team = { 0 };
	struct runtime_stepper stepper = { step_with_team, .context = &team };

	code.pages = attachments->code_pages;
	code.time_ns = sample->time_ns;
	attachments_for_each(attachment, attachments) {
		const struct runtime *runtime = attachment->runtime;

		if (runtime->confirm && !runtimes->reads_live_memory)
			runtimes->reads_live_memory = true;
		if (runtime->step &&
		    (!runtime->begin || runtime->begin(attachment->state, sample, &code)))
			team.members[team.count++] = attachment;
		stepper.steps_in_files |= runtime->steps_in_files;
	}

	struct user_stack_trace trace;
	bool is_confirmed = false;

	for (int i = 0; i < MAX_WALKS && !is_confirmed; i++) {
		trace = unwinder_walk(unwinder, &sample->sample, &code,
				      team.count ? &stepper : NULL);
		is_confirmed = confirm(&team);
	}
	code_pages_rest(code.pages);
	if (!is_confirmed)
		end_at_first_claimed_frame(&trace);
	return trace;
}

bool runtimes_read_live_memory(const struct runtimes *runtimes)
{
	return runtimes->reads_live_memory;
}

static void count_generated_code(struct attachments *attachments, const struct event *sample,
				 const struct user_stack_trace *trace)
{
	bool is_generated = false, is_named = false;

	for (size_t i = 0; i < trace->count; i++) {
		is_generated |= trace->frames[i].code.kind == CODE_ANONYMOUS;
		is_named |= trace->frames[i].name != NULL;
	}
	if (is_generated)
		*(is_named ? &attachments->named : &attachments->unnamed) += sample->sample.count;
}

static void *state_of(const struct process *process, const struct runtime *runtime)
{
	attachments_for_each(attachment, process->runtimes) {
		if (attachment->runtime == runtime)
			return attachment->state;
	}
	return NULL;
}

void runtimes_name_frames(struct runtimes *runtimes, struct runtimes_scratch *scratch,
			  struct process *process, const struct event *sample,
			  struct user_stack_trace *trace)
{
	const struct open_runtime *walker = script_runtime_of(runtimes, &sample->sample.script);

	if (intern_memory_bytes(&scratch->names) > MAX_SCRATCH_BYTES)
		intern_done(&scratch->names);
	if (walker)
		script_merge(scratch->merger, walker->runtime->script, walker->shared,
			     state_of(process, walker->runtime), &sample->sample, trace);
	vector_for_each(open, &runtimes->open) {
		if (trace->count && open->runtime->name_frames)
			open->runtime->name_frames(open->shared, sample, trace, &scratch->names);
	}
	count_generated_code(process->runtimes, sample, trace);
}

struct runtime_remains runtimes_end_program(struct runtimes *runtimes, const struct event *event)
{
	struct runtime_remains remains = { 0 };

	vector_for_each(open, &runtimes->open) {
		if (open->runtime->end_program)
			open->runtime->end_program(open->shared, event, &remains);
	}
	return remains;
}

static void note_if_nameless(struct nameless_program *worst, const struct process *process)
{
	const struct attachments *tally = process->runtimes;

	if (tally->unnamed > MAX(tally->named, worst->samples) &&
	    tally->unnamed >= MAX(NOTABLE_SAMPLES, process->samples * NOTABLE_PERCENT / 100))
		*worst = (struct nameless_program){ process->pid, tally->unnamed };
}

/* Go's tables are a kind of CFI, so it needs no runtime here. */
static const char *name_without_runtime(const struct process *process)
{
	struct binary *binary = process_executable_binary(process);

	if (!binary)
		return NULL;
	return binary_go_table(binary) ? "go" : "native";
}

struct runtime_description runtimes_retire(struct runtimes *runtimes, struct process *process)
{
	const char *version;

	attachments_update(process, process->last_event_ns, &runtimes->open, runtimes->builds);

	const struct runtime *runtime = attachments_principal(process, &runtimes->open, &version);
	const char *name = runtime ? runtime->name : name_without_runtime(process);
	struct runtime_description description = { name ? xstrdup(name) : NULL,
						   version ? xstrdup(version) : NULL };

	if (runtime)
		note_if_nameless(&runtimes->worst[open_runtimes_find(&runtimes->open, runtime) -
						  runtimes->open.items],
				 process);
	attachments_detach(process);
	return description;
}

void runtimes_tidy(struct runtimes *runtimes, uint64_t horizon_ns)
{
	vector_for_each(open, &runtimes->open) {
		if (open->runtime->tidy)
			open->runtime->tidy(open->shared, horizon_ns);
	}
}

static void expire_states(void *context, const struct process *process)
{
	if (process->runtimes)
		code_pages_evict(process->runtimes->code_pages);
	attachments_for_each(attachment, process->runtimes) {
		if (attachment->runtime->expire_state)
			attachment->runtime->expire_state(attachment->state);
	}
}

void runtimes_expire(const struct process_table *processes)
{
	process_table_for_each(processes, expire_states, NULL);
}

static void evict_states(void *context, const struct process *process)
{
	size_t *bytes_left = context;

	if (*bytes_left && process->runtimes)
		*bytes_left -= MIN(*bytes_left, code_pages_evict(process->runtimes->code_pages));
	attachments_for_each(attachment, process->runtimes) {
		size_t freed = *bytes_left && attachment->runtime->evict_state
				       ? attachment->runtime->evict_state(attachment->state)
				       : 0;

		*bytes_left -= MIN(*bytes_left, freed);
	}
}

bool runtimes_evict(struct runtimes *runtimes, const struct process_table *processes, size_t bytes)
{
	size_t bytes_left = bytes;

	vector_for_each(open, &runtimes->open) {
		if (open->runtime->evict && open->runtime->evict(open->shared, bytes))
			return true;
	}
	process_table_for_each(processes, evict_states, &bytes_left);
	return bytes_left < bytes || script_codes_evict(runtimes->script_codes, bytes);
}

void runtimes_advise(const struct runtimes *runtimes)
{
	for (size_t i = 0; i < runtimes->open.count; i++) {
		const struct runtime *runtime = runtimes->open.items[i].runtime;

		if (runtimes->worst[i].samples && runtime->advice)
			log_info("%s process %d runs generated code that has no names; %s",
				 runtime->name, runtimes->worst[i].pid, runtime->advice);
	}
}
