#include "symbol/kernel_lookup.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/io/small_file.h"
#include "kernel_lookup.skel.h"

/* Marks a function's alias for the early boot. The kernel prefers it for its hot return thunk. */
#define EARLY_PREFIX "__pi_"
#define COMPAT_PREFIX "__ia32_"

struct kernel_lookup {
	struct kernel_lookup_bpf *skeleton;
	struct kernel_text text;
	char name[sizeof(((struct kernel_lookup_bpf *)NULL)->bss->name)];
};

static bool run(const struct bpf_program *program)
{
	struct bpf_test_run_opts options = { .sz = sizeof(options) };

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0 && !options.retval;
}

static uint64_t address_of(struct kernel_lookup *lookup, const char *name)
{
	struct kernel_lookup_bpf *skeleton = lookup->skeleton;

	snprintf(skeleton->bss->name, sizeof(skeleton->bss->name), "%s", name);
	return run(skeleton->progs.find_address) ? skeleton->bss->address : 0;
}

static struct kernel_text range_of(struct kernel_lookup *lookup, const char *start, const char *end)
{
	struct kernel_text range = { address_of(lookup, start), address_of(lookup, end) };

	return range.start && range.end ? range : (struct kernel_text){ 0 };
}

/* A container may have the file masked, and so be meant to do without the names. */
static bool is_kallsyms_masked(void)
{
	char start[32];

	small_file_read(KALLSYMS_PATH, start, sizeof(start));
	return !start[0];
}

struct kernel_lookup *kernel_lookup_open(void)
{
	if (is_kallsyms_masked())
		return NULL;

	AUTO(kernel_lookup_free) struct kernel_lookup *lookup = xzalloc(sizeof(*lookup));

	lookup->skeleton = kernel_lookup_bpf__open_and_load();
	if (lookup->skeleton)
		lookup->text = range_of(lookup, "_stext", "_etext");
	return lookup->text.start ? TAKE(lookup) : NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	kernel_lookup_bpf__destroy(lookup->skeleton);
	free(lookup);
}

struct kernel_text kernel_lookup_scheduler(struct kernel_lookup *lookup)
{
	return range_of(lookup, "__sched_text_start", "__sched_text_end");
}

struct kernel_text kernel_lookup_text(const struct kernel_lookup *lookup)
{
	return lookup->text;
}

/* A system call without arguments is one function under both names. */
static void prefer_native_call(struct kernel_lookup *lookup, char *name, size_t size)
{
	AUTO(free) char *native = xasprintf("__x64_%s", name + strlen(COMPAT_PREFIX));
	uint64_t address = address_of(lookup, native);

	if (address && address == address_of(lookup, name))
		snprintf(name, size, "%s", native);
}

const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address)
{
	struct kernel_lookup_bpf *skeleton = lookup->skeleton;
	const char *name = skeleton->bss->name;

	if (!kernel_text_holds(lookup->text, address))
		return NULL;
	skeleton->bss->address = address;
	/* Without a symbol, the kernel writes the address. */
	if (!run(skeleton->progs.find_name) || strncmp(name, "0x", 2) == 0)
		return NULL;
	name += kallsyms_padding_prefix_len(name);
	if (strncmp(name, EARLY_PREFIX, strlen(EARLY_PREFIX)) == 0)
		name += strlen(EARLY_PREFIX);
	snprintf(lookup->name, sizeof(lookup->name), "%s", name);
	if (strncmp(name, COMPAT_PREFIX, strlen(COMPAT_PREFIX)) == 0)
		prefer_native_call(lookup, lookup->name, sizeof(lookup->name));
	return kallsyms_is_function(lookup->name) ? lookup->name : NULL;
}
