#include "runtime/cpython/cpython.h"

#include "cpython_sampler.object.h"
#include "runtime/cpython/build.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/outside.h"
#include "runtime/cpython/text.h"
#include "runtime/cpython/trampoline.h"
#include "runtime/script/loops.h"

#define MAX_JIT_FRAMES 3 /* a trace, and the stubs that enter it */

static bool probe(const struct elf_image *elf, const char *path, struct runtime_build *out)
{
	if (!python_build_is_in(elf))
		return false;

	struct python_build build = python_build_of(elf);

	snprintf(out->version, sizeof(out->version), "%s", build.version);
	out->obstacle = build.obstacle;
	memcpy(&out->layout, &build.abi, sizeof(build.abi));
	return true;
}

static void *open_loops(const struct runtime_host *host)
{
	static const struct loop_recipe recipe = { "_PyEval_EvalFrameDefault",
						   .handler_prefix = "_TAIL_CALL_" };

	return script_loops_new(&recipe);
}

static bool has_frames(void *loops, const struct event *sample, const struct code_map *code)
{
	return sample->sample.script.frame_count;
}

static bool describe(const struct script_code *code, struct script_names *out)
{
	*out = (struct script_names){ .name = python_text_to_utf8(code->name),
				      .file = python_text_to_utf8(code->file) };
	/* From 3.13, a frame of this code lies between a class's caller and its __init__. */
	return strcmp(out->name, "__init__") != 0 || strcmp(out->file, "__init__") != 0;
}

static bool is_unclaimed_and_generated(const struct user_frame *frame)
{
	return frame->code.kind == CODE_ANONYMOUS && frame->kind == FRAME_NATIVE;
}

/* The loop calls no generated code but that of its own JIT. */
static bool is_called_by_loop(void *loops, enum abi abi, const struct user_stack_trace *native,
			      size_t index)
{
	size_t end = MIN(native->count, index + MAX_JIT_FRAMES + 1);

	while (index < end && is_unclaimed_and_generated(&native->frames[index]))
		index++;
	return index < end &&
	       script_loops_role(loops, &native->frames[index].code, abi) >= LOOP_ROLE_LOOP;
}

static enum loop_role role_of(void *loops, const struct sample *sample,
			      const struct user_stack_trace *native, size_t index)
{
	const struct user_frame *frame = &native->frames[index];
	unsigned int minor = sample->script.version;
	enum loop_role role = script_loops_role(loops, &frame->code, sample->abi);

	/* Under `-X perf`, each call of the loop comes from generated code of the same name. */
	if (minor >= 12 && index && is_unclaimed_and_generated(frame) &&
	    script_loops_role(loops, &frame[-1].code, sample->abi) == LOOP_ROLE_LOOP)
		return LOOP_ROLE_TRAMPOLINE;
	if (minor >= 13 && is_unclaimed_and_generated(frame) &&
	    is_called_by_loop(loops, sample->abi, native, index))
		return LOOP_ROLE_COMPILED;
	return role == LOOP_ROLE_HANDLER && minor < 14 ? LOOP_ROLE_OTHER : role;
}

static const struct script_runtime script = {
	.kind = FRAME_PYTHON,
	.sampler = cpython_sampler_object,
	.walk_outside = python_walk_outside,
	.describe = describe,
	.line_at = python_line_at,
	.role = role_of,
};

const struct runtime cpython_runtime = {
	.name = "python",
	.title = "Python",
	.file_names = { "python", "python[23]", "python[23].[0-9]*", "libpython[23]*.so*" },
	.probe = probe,
	.open = open_loops,
	.close = script_loops_free,
	.begin = has_frames,
	.step = python_trampoline_step,
	.script = &script,
};
