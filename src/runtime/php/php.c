#include "runtime/php/php.h"

#include "php_sampler.object.h"
#include "runtime/php/build.h"
#include "runtime/php/jit.h"
#include "runtime/php/outside.h"
#include "runtime/script/loops.h"
#include "runtime/script/text.h"

static void *open_loops(const struct runtime_host *host)
{
	static const struct loop_recipe recipe = { .loop = "execute_ex" };

	return script_loops_new(&recipe);
}

static void *attach(void *loops, const struct runtime_target *target)
{
	const struct php_jit jit = { .engine_address = target->address };

	return xmemdup(&jit, sizeof(jit));
}

/* Versions spell a closure's name in three ways, and only the last has its line. */
static bool describe(const struct script_code *code, struct script_names *out)
{
	AUTO(free) char *name = script_text(code->name);
	AUTO(free) char *class = script_owner_text(code);
	const char *separator = class[0] ? "::" : "";

	out->file = script_text(code->file);
	if (strstr(name, "{closure"))
		out->name = xasprintf("%s%s{closure:%d}", class, separator, code->first_line);
	else
		out->name = xasprintf("%s%s%s", class, separator, name[0] ? name : "{main}");
	return true;
}

/* The rest of its generated code is PCRE's, for which the function that calls that stands. */
static enum loop_role role_of(void *loops, const struct sample *sample,
			      const struct user_stack_trace *native, size_t index)
{
	const struct code_location *code = &native->frames[index].code;

	return code->kind == CODE_ANONYMOUS ? LOOP_ROLE_COMPILED
					    : script_loops_role(loops, code, sample->abi);
}

static const struct script_runtime script = {
	.kind = FRAME_PHP,
	.sampler = php_sampler_object,
	.walk_outside = php_walk_outside,
	.has_run_for_each_loop = true,
	.describe = describe,
	.role = role_of,
};

const struct runtime php_runtime = {
	.name = "php",
	.title = "PHP",
	.file_names = { "php", "php[5-9]*", "php-fpm*", "libphp*.so*" },
	.probe = php_probe,
	.open = open_loops,
	.close = script_loops_free,
	.attach = attach,
	.detach = free,
	.step = php_jit_step,
	.script = &script,
};
