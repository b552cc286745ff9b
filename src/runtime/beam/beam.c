#include "runtime/beam/beam.h"

#include "base/utf8.h"
#include "beam_sampler.object.h"
#include "runtime/beam/build.h"
#include "runtime/beam/outside.h"
#include "runtime/beam/scheduler.h"
#include "runtime/beam/stack.h"
#include "runtime/script/text.h"

#define ELIXIR_PREFIX "Elixir."

static void *attach(void *shared, const struct runtime_target *target)
{
	const struct beam_scheduler scheduler = { .engine_address = target->address };

	return xmemdup(&scheduler, sizeof(scheduler));
}

static char *file_of(struct script_string file)
{
	struct cursor chars = cursor_over(file.bytes, file.size);
	char *text = xmalloc(2 * file.size + 1);
	size_t len = 0;

	while (chars.left >= sizeof(uint16_t))
		len += utf8_put(cursor_u16(&chars), text + len);
	text[len] = '\0';
	return text;
}

/* As each language writes it. */
static bool describe(const struct script_code *code, struct script_names *out)
{
	AUTO(free) char *function = script_text(code->name);
	AUTO(free) char *module = script_owner_text(code);
	bool is_elixir = strncmp(module, ELIXIR_PREFIX, strlen(ELIXIR_PREFIX)) == 0;

	out->name = xasprintf("%s%c%s/%u", module + (is_elixir ? strlen(ELIXIR_PREFIX) : 0),
			      is_elixir ? '.' : ':', function, code->traits);
	out->file = file_of(code->file);
	return true;
}

static const struct script_runtime script = {
	.kind = FRAME_ERLANG,
	.sampler = beam_sampler_object,
	.walk_outside = beam_walk_outside,
	.describe = describe,
	.role = beam_scheduler_role,
	.sift = beam_stack_sift,
};

const struct runtime beam_runtime = {
	.name = "beam",
	.title = "Erlang/OTP",
	.file_names = { "beam.smp", "beam.*.smp" },
	.probe = beam_probe,
	.attach = attach,
	.detach = free,
	.step = beam_scheduler_step,
	.script = &script,
};
