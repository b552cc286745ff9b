#include "top/listing.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "profile/copy.h"
#include "profile/identity.h"
#include "profile/waits.h"

#define NO_CALLER "[no caller]"

/* What is known of all stacks with one set of labels. */
struct owner {
	struct row row;
	int64_t pid;
	bool is_within_steps, matches;
};

struct function {
	uint64_t id;
	bool matches;
	bool is_in_matching_stack; /* one that matches as a whole, by its owner or its wait */
};

struct sifter {
	const struct profile *profile;
	const struct query *query;
	struct listing *listing;
	struct function_totals totals;
	struct function *functions; /* as in totals */
	VECTOR(struct owner) owners; /* by id of the labels */
	VECTOR(uint64_t) callees; /* innermost first */
	struct table places[PANE_COUNT]; /* of the rows, by id */
	struct table counted_processes; /* a set of struct membership */
};

struct membership {
	uint64_t row_id;
	int64_t pid;
};

static uint64_t id_of(const char *name)
{
	return hash_bytes(name, strlen(name));
}

static const char *label_or(const struct profile *profile, uint32_t labels, const char *key,
			    const char *fallback)
{
	return profile_label_text(profile, labels, key) ?: fallback;
}

/* NULL outside a container. */
static char *name_container(const struct profile *profile, uint32_t labels)
{
	const char *id = label_or(profile, labels, LABEL_CONTAINER_ID, NULL);
	const char *name = label_or(profile, labels, LABEL_CONTAINER, NULL);
	const char *pod = label_or(profile, labels, LABEL_POD, NULL);

	/* Replicas differ only in their pod. */
	if (name && pod)
		return xasprintf("%s in %s/%s",
				 label_or(profile, labels, LABEL_POD_CONTAINER, name),
				 label_or(profile, labels, LABEL_NAMESPACE, ""), pod);
	if (name)
		return xstrdup(name);
	return id ? xstrndup(id, 12) : NULL;
}

static struct row describe_owner(const struct profile *profile, uint32_t labels,
				 enum subject subject)
{
	/* Stacks lose their labels when a profile is full. */
	const char *other = "[other]";
	const char *comm = label_or(profile, labels, LABEL_PROCESS, other);
	AUTO(free) char *container = name_container(profile, labels);
	struct identity identity = identity_of_labels(profile, labels);
	struct row row = { .kind = FRAME_ROOT };

	if (subject == SUBJECT_CONTAINER) {
		const char *outside = labels == PROFILE_NONE ? other : "[host]";

		row.name = xstrdup(container ? container : outside);
		row.id = id_of(label_or(profile, labels, LABEL_CONTAINER_ID, outside));
	} else if (subject < SUBJECT_PROCESS) {
		const char *names[] = { [SUBJECT_APP] = identity.app ?: comm,
					[SUBJECT_UNIT] = identity.unit ?: "[no unit]",
					[SUBJECT_CGROUP] = identity.cgroup ?: other,
					[SUBJECT_PROGRAM] = comm };

		row.name = xstrdup(names[subject]);
		row.id = id_of(row.name);
	} else if (subject == SUBJECT_PROCESS) {
		row.name = container ? xasprintf("%s (%s)", comm, container) : xstrdup(comm);
		row.pid = identity.pid;
		row.app = identity.app;
		row.unit = identity.unit;
		row.id = id_of(comm) + (uint64_t)row.pid;
	} else {
		row.name = xstrdup(label_or(profile, labels, LABEL_THREAD, other));
		row.id = id_of(row.name);
	}
	return row;
}

static struct owner judge_owner(const struct sifter *sifter, uint32_t labels)
{
	const struct query *query = sifter->query;
	struct owner owner = { describe_owner(sifter->profile, labels, sifter->listing->owners),
			       .pid = identity_of_labels(sifter->profile, labels).pid,
			       .is_within_steps = true };
	char pid[24];

	snprintf(pid, sizeof(pid), "%" PRId64, owner.pid);
	owner.matches = strcasestr(owner.row.name, query->filter) ||
			strcasestr(owner.row.app ?: "", query->filter) ||
			strcasestr(owner.row.unit ?: "", query->filter) ||
			(owner.pid && strcmp(pid, query->filter) == 0);
	for (size_t i = 0; i < query->step_count; i++) {
		if (query->steps[i].subject == SUBJECT_FUNCTION)
			continue;

		struct row row = describe_owner(sifter->profile, labels, query->steps[i].subject);
		owner.is_within_steps &= row.id == query->steps[i].id;
		free(row.name);
	}
	return owner;
}

static void sifter_prepare(struct sifter *sifter)
{
	const struct query *query = sifter->query;

	for (size_t i = 0; i < query->step_count; i++) {
		const struct step *step = &query->steps[i];

		if (step->subject == SUBJECT_FUNCTION) {
			vector_push(&sifter->callees, step->id);
			sifter->listing->callee = step;
		} else {
			sifter->listing->owners =
				step->subject < SUBJECT_PROCESS ? SUBJECT_PROCESS : SUBJECT_THREAD;
		}
	}
	for (uint32_t labels = 0; labels <= profile_label_set_count(sifter->profile); labels++)
		vector_push(&sifter->owners, judge_owner(sifter, labels));

	function_totals_init(&sifter->totals, sifter->profile);
	sifter->functions = xcalloc(sifter->totals.functions.count, sizeof(*sifter->functions));
	for (size_t i = 0; i < sifter->totals.functions.count; i++) {
		const struct function_total *total = &sifter->totals.functions.items[i];

		sifter->functions[i].id = id_of(total->name);
		sifter->functions[i].matches = strcasestr(total->name, query->filter);
	}
}

static void sifter_done(struct sifter *sifter)
{
	vector_for_each(owner, &sifter->owners)
		free(owner->row.name);
	vector_done(&sifter->owners);
	vector_done(&sifter->callees);
	free(sifter->functions);
	function_totals_done(&sifter->totals);
	for (size_t i = 0; i < PANE_COUNT; i++)
		table_done(&sifter->places[i]);
	table_done(&sifter->counted_processes);
}

static struct function *function_at(const struct sifter *sifter, struct stack stack, size_t place)
{
	return &sifter->functions[sifter->totals.of_frame[frame_path_at(stack.frames, place)]];
}

static enum frame_kind kind_at(const struct sifter *sifter, struct stack stack, size_t place)
{
	return profile_frame(sifter->profile, frame_path_at(stack.frames, place)).kind;
}

/*
 * Where the callees start in the stack, or its depth if they are not in it. Of a recursion it
 * takes the outermost call, since its caller is the one that tells something.
 */
static size_t find_callees(const struct sifter *sifter, struct stack stack)
{
	size_t count = sifter->callees.count;

	for (size_t start = 0; start + count <= stack.depth; start++) {
		size_t same = 0;

		while (same < count && function_at(sifter, stack, start + same)->id ==
					       sifter->callees.items[count - 1 - same])
			same++;
		if (same == count && (!count || kind_at(sifter, stack, start) != FRAME_ROOT))
			return start;
	}
	return stack.depth;
}

/* Adds the stack to the row like model, which is made if need be. */
static struct row *count_in_row(struct sifter *sifter, enum pane pane, struct row model,
				const char *name, struct stack stack)
{
	struct rows *rows = &sifter->listing->panes[pane];
	bool is_new;
	size_t *place = table_insert(&sifter->places[pane], &model.id, &is_new);

	if (is_new) {
		*place = rows->count;
		model.name = xstrdup(name);
		vector_push(rows, model);
	}

	struct row *row = &rows->items[*place];
	row->total += stack.count;
	row->off_cpu += profile_stack_part(sifter->profile, stack, QUANTITY_OFF_CPU_TIME);
	return row;
}

static void count_owner(struct sifter *sifter, const struct owner *owner, struct stack stack,
			enum marker wait)
{
	struct row *row = count_in_row(sifter, PANE_OWNERS, owner->row, owner->row.name, stack);
	struct membership membership = { row->id, owner->pid };
	struct frame leaf =
		profile_frame(sifter->profile, frame_path_at(stack.frames, stack.depth - 1));
	bool is_new;

	table_insert(&sifter->counted_processes, &membership, &is_new);
	row->process_count += is_new;
	row->matches |= owner->matches;
	if (leaf.kind == FRAME_KERNEL)
		row->kernel += stack.count;
	else if (wait == MARKER_IO_WAIT)
		row->io_wait += stack.count;
	else if (wait == MARKER_RUNNABLE)
		row->runnable += stack.count;
	else if (wait == MARKER_THROTTLED)
		row->over_quota += stack.count;
}

/* Returns whether the filter lets it through. */
static bool count_caller(struct sifter *sifter, struct stack stack, size_t callees_at,
			 bool matches_whole)
{
	enum frame_kind kind = callees_at ? kind_at(sifter, stack, callees_at - 1) : FRAME_ROOT;
	const char *name = NO_CALLER;

	if (kind != FRAME_ROOT) {
		uint32_t function =
			sifter->totals.of_frame[frame_path_at(stack.frames, callees_at - 1)];

		name = sifter->totals.functions.items[function].name;
	}
	if (!matches_whole && !strcasestr(name, sifter->query->filter))
		return false;
	count_in_row(sifter, PANE_FUNCTIONS, (struct row){ .id = id_of(name), .kind = kind }, name,
		     stack);
	return true;
}

/* Whether the filter is the whole name of the stack's kind of wait, such as "io-wait". */
static bool is_wait_asked_for(const struct sifter *sifter, struct stack stack)
{
	struct frame leaf =
		profile_frame(sifter->profile, frame_path_at(stack.frames, stack.depth - 1));
	const char *filter = sifter->query->filter;

	return waits_is_marker(leaf.kind, leaf.name) && strcasestr(leaf.name, filter) &&
	       strlen(filter) >= strlen(leaf.name) - strlen("[]");
}

/* Returns whether the filter lets the stack through. */
static bool mark_functions(struct sifter *sifter, struct stack stack, bool matches_whole)
{
	bool matches = matches_whole;

	for (size_t i = 0; i < stack.depth; i++) {
		struct function *function = function_at(sifter, stack, i);

		function->is_in_matching_stack |= matches_whole;
		matches = matches || (function->matches && kind_at(sifter, stack, i) != FRAME_ROOT);
	}
	return matches;
}

static void sift_stacks(struct sifter *sifter)
{
	struct listing *listing = sifter->listing;
	struct copier copier;

	copier_init(&copier, listing->shown, sifter->profile);
	for (uint32_t id = 0; id < profile_stack_count(sifter->profile); id++) {
		struct stack whole = profile_stack(sifter->profile, id);
		struct stack_halves halves = waits_split(sifter->profile, whole);
		struct stack stack = halves.own;
		const struct owner *owner = &sifter->owners.items[stack.labels_id];
		size_t callees_at = find_callees(sifter, stack);

		if (!owner->is_within_steps || callees_at == stack.depth)
			continue;
		listing->whole += stack.count;

		bool matches_whole = owner->matches || is_wait_asked_for(sifter, stack);
		if (listing->callee ? count_caller(sifter, stack, callees_at, matches_whole)
				    : mark_functions(sifter, stack, matches_whole)) {
			count_owner(sifter, owner, stack, halves.wait);
			copier_add(&copier, whole);
		}
	}
	copier_add_times(&copier);
	copier_done(&copier);
}

static void list_functions(struct sifter *sifter)
{
	struct function_totals shown;

	function_totals_init(&shown, sifter->listing->shown);
	vector_for_each(total, &shown.functions) {
		/* What is shown is part of the profile, so this finds the name and adds none. */
		uint32_t index =
			intern_add(&sifter->totals.names, total->name, strlen(total->name));
		const struct function *function = &sifter->functions[index];

		if (total->kind == FRAME_ROOT || !total->tally.total ||
		    !(function->matches || function->is_in_matching_stack))
			continue;
		vector_push(
			&sifter->listing->panes[PANE_FUNCTIONS],
			(struct row){ .id = function->id,
				      .name = xstrdup(total->name),
				      .kind = total->kind,
				      .matches = function->matches && total->kind != FRAME_MARKER,
				      .self = total->tally.self,
				      .total = total->tally.total,
				      .off_cpu = total->tally.off_cpu });
	}
	function_totals_done(&shown);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->matches != b->matches)
		return COMPARE(b->matches, a->matches);
	if (a->total != b->total)
		return COMPARE(b->total, a->total);
	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : strcmp(a->name, b->name);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->matches, a->matches) ?: COMPARE(b->self, a->self) ?: compare_by_total(a, b);
}

void listing_init(struct listing *listing, const struct profile *profile, const struct query *query)
{
	struct sifter sifter = {
		.profile = profile,
		.query = query,
		.listing = listing,
		.places = { TABLE_OF(uint64_t, size_t), TABLE_OF(uint64_t, size_t) },
		.counted_processes = TABLE_OF(struct membership, char),
	};

	*listing = (struct listing){ .owners = query->owners, .shown = copy_empty(profile) };
	sifter_prepare(&sifter);
	sift_stacks(&sifter);
	if (!listing->callee)
		list_functions(&sifter);
	sifter_done(&sifter);
	for (size_t i = 0; i < PANE_COUNT; i++)
		vector_sort(&listing->panes[i],
			    query->order == BY_SELF ? compare_by_self : compare_by_total);
}

void listing_done(struct listing *listing)
{
	for (size_t i = 0; i < PANE_COUNT; i++) {
		vector_for_each(row, &listing->panes[i])
			free(row->name);
		vector_done(&listing->panes[i]);
	}
	if (listing->shown)
		profile_free(listing->shown);
	*listing = (struct listing){ 0 };
}
