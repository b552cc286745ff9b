#include "runtime/ruby/ruby.h"

#include "ruby_sampler.object.h"
#include "runtime/ruby/build.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/outside.h"
#include "runtime/ruby/yjit.h"
#include "runtime/script/compiled.h"
#include "runtime/script/text.h"

static void *open_loops(const struct runtime_host *host)
{
	static const struct loop_recipe recipe = { "rb_vm_exec", .caller = "rb_iseq_eval" };

	return script_loops_new(&recipe);
}

/* As 3.4's backtraces: "Cart#total", "Cart.empty", "block (2 levels) in Cart#total". */
static bool describe(const struct script_code *code, struct script_names *out)
{
	AUTO(free)
	char *label = code->traits & RUBY_MAIN	     ? xstrdup("<main>")
		      : code->traits & RUBY_REQUIRED ? xstrdup("<top (required)>")
						     : script_text(code->name);
	AUTO(free) char *class = script_owner_text(code);
	const char *in = strstr(label, " in ");
	const char *method = in ? in + strlen(" in ") : label;
	/* Not "<main>" or "<class:Cart>", nor a class that goes by its address. */
	bool has_class = class[0] && class[0] != '#' &&
			 !(method[0] == '<' && method[1] >= 'a' && method[1] <= 'z');

	out->file = script_text(code->file);
	out->name = !has_class ? TAKE(label)
			       : xasprintf("%.*s%s%c%s", (int)(method - label), label, class,
					   code->traits & RUBY_OF_SINGLETON ? '.' : '#', method);
	return true;
}

static const struct script_runtime script = {
	.kind = FRAME_RUBY,
	.sampler = ruby_sampler_object,
	.walk_outside = ruby_walk_outside,
	.has_run_for_each_loop = true,
	.describe = describe,
	.role = compiled_code_role,
};

const struct runtime ruby_runtime = {
	.name = "ruby",
	.title = "Ruby",
	.file_names = { "ruby", "ruby[1-9]*", "libruby*.so*" },
	.probe = ruby_probe,
	.open = open_loops,
	.close = script_loops_free,
	.step = ruby_yjit_step,
	.script = &script,
};
