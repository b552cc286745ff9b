#include "symbol/kernel_namer.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "symbol/kernel_build_id.h"
#include "symbol/kernel_jit.h"
#include "symbol/kernel_lookup.h"
#include "symbol/kernel_modules.h"
#include "symbol/kernel_programs.h"
#include "symbol/kernel_roles.h"
#include "symbol/native_name.h"

#define CACHE_BITS 13
#define ROLE_CACHE_BITS 11
/* The most that reading a distribution's kallsyms takes. */
#define KALLSYMS_BYTES (12 * MIB)
#define MIN_REREAD_INTERVAL_NS NS_PER_S

/* pprof and perf know by this name that the mapping starts at _stext. */
#define TEXT_PATH "[kernel.kallsyms]_stext"
#define TEXT_START UINT64_C(0xffffffff81000000)

struct cached_frame {
	uint64_t address;
	uint32_t frame_id;
};

struct cached_role {
	uint64_t address;
	enum kernel_role role;
};

struct kernel_namer {
	struct profile *profile;
	bool keeps_addresses;
	char build_id[KERNEL_BUILD_ID_SIZE];

	bool has_started;
	struct kernel_text text, scheduler;
	struct kernel_lookup *lookup;

	const char *kallsyms_path;
	size_t promised_bytes; /* for a reading at the start */
	struct kallsyms *kallsyms;
	uint64_t next_kallsyms_ns;
	struct kernel_modules modules;

	struct kernel_jit jit;
	uint64_t gap_end_ns; /* up to then, code came and went unseen */
	bool lacks_programs;
	uint64_t next_programs_ns;

	/* Only for the kernel's own functions, which never move. */
	struct cached_frame cache[1 << CACHE_BITS];
	struct cached_role roles[1 << ROLE_CACHE_BITS];
	VECTOR(enum kernel_role) chain_roles; /* of the stack in hand */
};

struct kernel_namer *kernel_namer_new(struct profile *profile, const char *kallsyms_path)
{
	struct kernel_namer *namer = xzalloc(sizeof(*namer));
	const char *slash = strrchr(kallsyms_path, '/');
	int folder_len = slash ? (int)(slash + 1 - kallsyms_path) : 0;
	AUTO(free) char *modules_path = xasprintf("%.*smodules", folder_len, kallsyms_path);

	namer->profile = profile;
	namer->kallsyms_path = kallsyms_path;
	memory_budget_promise(&namer->promised_bytes, KALLSYMS_BYTES);
	kernel_modules_init(&namer->modules, modules_path);
	/* By the time that its samples come here, a program may be gone. */
	kernel_programs_list(&namer->jit, clock_now_ns());
	return namer;
}

void kernel_namer_free(struct kernel_namer *namer)
{
	memory_budget_promise(&namer->promised_bytes, 0);
	kernel_lookup_free(namer->lookup);
	kallsyms_free(namer->kallsyms);
	kernel_modules_done(&namer->modules);
	kernel_jit_done(&namer->jit);
	vector_done(&namer->chain_roles);
	free(namer);
}

void kernel_namer_keep_addresses(struct kernel_namer *namer, const char *notes_path)
{
	namer->keeps_addresses = true;
	kernel_build_id_read(notes_path, namer->build_id);
}

void kernel_namer_set_profile(struct kernel_namer *namer, struct profile *profile)
{
	memset(namer->cache, 0, sizeof(namer->cache));
	namer->profile = profile;
}

void kernel_namer_apply(struct kernel_namer *namer, const struct event *event)
{
	if (event->type == EVENT_GAP) {
		kernel_jit_done(&namer->jit);
		namer->gap_end_ns = MAX(namer->gap_end_ns, event->gap_end_ns);
		namer->lacks_programs = true;
	} else if (event->time_ns >= namer->gap_end_ns) {
		kernel_jit_apply(&namer->jit, &event->kernel_symbol);
	}
}

/* On failure, the symbols that were read before stay. */
static int read_kallsyms(struct kernel_namer *namer, struct error *err)
{
	struct kallsyms *fresh;
	int rc = kallsyms_open(namer->kallsyms_path, &fresh, err);

	if (rc < 0)
		return rc;
	kallsyms_free(namer->kallsyms);
	namer->kallsyms = fresh;

	/* The symbols are a module's own only if it is listed after the reading as well. */
	vector_for_each(module, &namer->modules.listed)
		module->has_symbols = true;
	kernel_modules_catch_up(&namer->modules, UINT64_MAX);
	return 0;
}

static void read_kallsyms_if_due(struct kernel_namer *namer, uint64_t time_ns)
{
	struct error err;

	if (time_ns < namer->next_kallsyms_ns)
		return;
	namer->next_kallsyms_ns = time_ns + MIN_REREAD_INTERVAL_NS;
	if (memory_budget_allows(KALLSYMS_BYTES))
		read_kallsyms(namer, &err);
}

static void start_naming(struct kernel_namer *namer, uint64_t time_ns)
{
	struct error err;

	namer->has_started = true;
	if (strcmp(namer->kallsyms_path, KALLSYMS_PATH) == 0)
		namer->lookup = kernel_lookup_open();
	if (namer->lookup) {
		namer->text = kernel_lookup_text(namer->lookup);
		namer->scheduler = kernel_lookup_scheduler(namer->lookup);
	} else if (read_kallsyms(namer, &err) == 0) {
		namer->text = kallsyms_text(namer->kallsyms);
		namer->scheduler = kallsyms_scheduler(namer->kallsyms);
	} else {
		log_warning("kernel frames will have no names: %s", err.text);
	}
	memory_budget_promise(&namer->promised_bytes, 0);

	/* Some were loaded after the first list and before the first event, as ours are. */
	if (!namer->lacks_programs)
		kernel_programs_list(&namer->jit, time_ns);
}

/* Good until the next call. */
static const char *name_in_kernel(struct kernel_namer *namer, uint64_t address, uint64_t time_ns)
{
	if (namer->lookup) {
		const char *name = kernel_lookup_find(namer->lookup, address);

		if (name || !kernel_text_holds(namer->text, address))
			return name;
		if (!namer->kallsyms)
			read_kallsyms_if_due(namer, time_ns);
	}
	return namer->kallsyms ? kallsyms_find(namer->kallsyms, address, NULL) : NULL;
}

static const char *name_in_module(struct kernel_namer *namer, uint64_t address, uint64_t time_ns)
{
	kernel_modules_catch_up(&namer->modules, time_ns);

	const struct kernel_module *module = kernel_modules_find(&namer->modules, address, time_ns);
	if (module && !module->has_symbols) {
		read_kallsyms_if_due(namer, time_ns);
		module = kernel_modules_find(&namer->modules, address, time_ns);
	}
	if (!module || !module->has_symbols)
		return NULL;
	return kallsyms_find(namer->kallsyms, address, module->name);
}

static const char *name_in_jit(struct kernel_namer *namer, uint64_t address, uint64_t time_ns)
{
	if (namer->lacks_programs && time_ns >= MAX(namer->gap_end_ns, namer->next_programs_ns)) {
		/* Later programs are announced by events, each at its time. */
		kernel_programs_list(&namer->jit, namer->gap_end_ns);
		namer->lacks_programs = false;
		namer->next_programs_ns = time_ns + MIN_REREAD_INTERVAL_NS;
	}
	return kernel_jit_find(&namer->jit, address);
}

/* From malloc(). The kernel and its modules are C and Rust, as programs are. */
static char *readable(const char *symbol)
{
	return symbol ? native_name_of_symbol(symbol) : NULL;
}

static uint32_t intern(struct kernel_namer *namer, const char *name)
{
	return profile_intern_frame(namer->profile,
				    (struct frame){ .name = name ? name : "[unknown]",
						    .kind = FRAME_KERNEL,
						    .unnamed = !name });
}

static uint32_t intern_in_text(struct kernel_namer *namer, const char *name, uint64_t address)
{
	struct kernel_text text = namer->text;

	if (!namer->keeps_addresses || !kernel_text_holds(text, address))
		return intern(namer, name);

	struct profile_mapping mapping = { .path = TEXT_PATH,
					   .build_id = namer->build_id,
					   .start = TEXT_START,
					   .end = TEXT_START + (text.end - text.start) };
	struct frame frame = { .name = name,
			       .kind = FRAME_KERNEL,
			       .mapping_id = profile_intern_mapping(namer->profile, mapping),
			       .address = TEXT_START + (address - text.start) };

	return profile_intern_frame(namer->profile, frame);
}

static size_t slot_of(uint64_t address, int bits)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

	return address * golden_ratio >> (64 - bits);
}

/* Returns whether the frame has a name. */
static bool find_frame(struct kernel_namer *namer, uint64_t address, uint64_t time_ns,
		       uint32_t *frame_id)
{
	struct cached_frame *cached = &namer->cache[slot_of(address, CACHE_BITS)];

	if (address && cached->address == address) {
		*frame_id = cached->frame_id;
		return true;
	}

	AUTO(free) char *name = readable(name_in_kernel(namer, address, time_ns));
	if (name) {
		*frame_id = intern_in_text(namer, name, address);
		*cached = (struct cached_frame){ address, *frame_id };
		return true;
	}

	const char *program = name_in_jit(namer, address, time_ns);
	if (!program)
		name = readable(name_in_module(namer, address, time_ns));
	*frame_id = intern(namer, program ?: name);
	return program || name;
}

static enum kernel_role role_of(struct kernel_namer *namer, uint64_t address, uint64_t time_ns)
{
	struct cached_role *cached = &namer->roles[slot_of(address, ROLE_CACHE_BITS)];

	if (cached->address == address)
		return cached->role;
	if (namer->text.start && !kernel_text_holds(namer->text, address))
		return ROLE_OTHER;

	const char *name = name_in_kernel(namer, address, time_ns);
	if (!name)
		return ROLE_OTHER;

	*cached = (struct cached_role){ address, kernel_role_of(name) };
	if (cached->role != ROLE_SWITCH && kernel_text_holds(namer->scheduler, address))
		cached->role = ROLE_SCHEDULER;
	return cached->role;
}

/* Good until the next call. */
static struct kernel_roles roles_of(struct kernel_namer *namer, const struct kernel_stack *kernel)
{
	namer->chain_roles.count = 0;
	for (size_t i = 0; i < kernel->chain.count; i++)
		vector_push(&namer->chain_roles,
			    role_of(namer, kernel->chain.addresses[i] - 1, kernel->time_ns));
	return (struct kernel_roles){ namer->chain_roles.items, namer->chain_roles.count };
}

static bool can_name(struct kernel_namer *namer, const struct kernel_stack *kernel)
{
	if (!namer->has_started)
		start_naming(namer, kernel->time_ns);
	return namer->lookup || namer->kallsyms;
}

bool kernel_namer_is_interrupt(struct kernel_namer *namer, const struct kernel_stack *kernel)
{
	if (kernel->wake_up.waker == WAKER_INTERRUPT)
		return true;
	if (!kernel->chain.count || !can_name(namer, kernel))
		return kernel->wake_up.waker == WAKER_UNCLEAR;
	return kernel_span_of_waker(roles_of(namer, kernel)).is_interrupt;
}

bool kernel_namer_append(struct kernel_namer *namer, const struct kernel_stack *kernel,
			 struct frame_ids *stack)
{
	const struct call_chain *chain = &kernel->chain;
	bool all_named = true;

	/* A module has to be seen before its first sample, so this cannot wait for one. */
	if (kernel->time_ns >= namer->modules.read_ns + MIN_REREAD_INTERVAL_NS)
		kernel_modules_catch_up(&namer->modules, kernel->time_ns);
	if (!chain->count || kernel->wake_up.hides_kernel)
		return true;
	if (!can_name(namer, kernel)) {
		/* Without names, a tower of frames would say no more than one does. */
		vector_push(stack, intern(namer, NULL));
		return false;
	}

	struct kernel_span span = { .end = chain->count };
	if (kernel->wait.id)
		span = kernel_span_of_wait(roles_of(namer, kernel), &kernel->wait);
	else if (kernel->wake_up.id)
		span = kernel_span_of_waker(roles_of(namer, kernel));
	else if (chain->is_at_tracepoint)
		span = kernel_span_of_tracepoint(roles_of(namer, kernel));

	for (size_t i = span.end; i-- > span.innermost;) {
		bool is_return_address =
			i > 0 || kernel->wait.id || kernel->wake_up.id || chain->is_at_tracepoint;
		uint32_t frame_id;

		if (kernel->wait.id && kernel_role_is_scheduler(namer->chain_roles.items[i]))
			continue;
		all_named &= find_frame(namer, chain->addresses[i] - is_return_address,
					kernel->time_ns, &frame_id);
		vector_push(stack, frame_id);
	}
	return all_named;
}
