#include "runtime/luajit/luajit.h"

#include "luajit_sampler.object.h"
#include "runtime/builds.h"
#include "runtime/luajit/build.h"
#include "runtime/luajit/builtins.h"
#include "runtime/luajit/native_frames.h"
#include "runtime/luajit/outside.h"
#include "runtime/luajit/sources.h"
#include "runtime/script/text.h"

#define FIRST_LINE_BITS 23

/* What refine() needs of a description. Without a first line, `count` is a function's number. */
union mark {
	uint64_t bits;
	struct {
		uint64_t first_line : FIRST_LINE_BITS, count : 16;
		uint64_t parameters : LUA_PARAMETER_HASH_BITS;
	};
};

struct program {
	struct luajit_layout layout;
	uint64_t address; /* in LuaJIT's code */
	struct binary *binary; /* for the sample in hand */
	bool has_builtins;
	struct luajit_builtins builtins;
	struct lua_sources sources;
};

static void *open_host(const struct runtime_host *host)
{
	return xmemdup(host, sizeof(*host));
}

/* A program's sources can be read only while it lives. */
static void see_target(void *host, const struct runtime_target *target)
{
	runtime_hurry(host, PROMPT_AT_ONCE, target->time_ns);
}

static void *attach(void *host, const struct runtime_target *target)
{
	struct program *program = xzalloc(sizeof(*program));

	memcpy(&program->layout, &target->build->layout, sizeof(program->layout));
	program->address = target->address + RUNTIME_MIN_CODE_BYTES / 2;
	lua_sources_init(&program->sources, target->pid);
	return program;
}

static size_t evict_state(void *state)
{
	return lua_sources_clear(&((struct program *)state)->sources);
}

static void detach(void *state)
{
	evict_state(state);
	free(state);
}

static void read_builtins(struct program *program)
{
	READ_SCOPE(reads);
	for (size_t i = 0; i < LUAJIT_LIBRARIES; i++) {
		uint64_t vaddr = program->layout.library_vaddrs[i];

		if (vaddr)
			luajit_builtins_read(&program->builtins, i,
					     binary_bytes_from(program->binary, vaddr,
							       LUAJIT_LIBRARY_MAX_BYTES));
	}
	program->has_builtins = !reads.rc;
}

static bool begin(void *state, const struct event *sample, const struct code_map *code)
{
	struct program *program = state;
	struct code_location location = code->locate(code->context, program->address);

	program->binary = location.kind == CODE_BINARY ? location.binary : NULL;
	if (program->binary && !program->has_builtins)
		read_builtins(program);
	return program->binary;
}

static enum runtime_outcome step(void *state, struct runtime_step *step)
{
	const struct program *program = state;

	return luajit_step_native(step, program->binary, &program->layout);
}

/* 0 if it cannot be looked up. Each variable has its name, and the two ends of its scope. */
static uint64_t mark_of_function(const struct script_code *code)
{
	struct cursor variables = cursor_over(code->owner.bytes, code->owner.size);
	unsigned int count = code->traits / LUAJIT_CODE_KINDS;
	union mark mark = { 0 };

	if (code->file.cut || count == LUAJIT_MANY_PARAMETERS ||
	    code->version == LUAJIT_MANY_LINES || code->first_line >> FIRST_LINE_BITS)
		return 0;
	mark.first_line = (uint32_t)code->first_line;
	mark.count = code->version;
	for (unsigned int i = 0; i < count; i++) {
		const char *name = cursor_string(&variables);

		mark.parameters = lua_hash_parameter(mark.parameters, name, strlen(name));
		cursor_uleb(&variables);
		cursor_uleb(&variables);
	}
	return variables.failed ? 0 : mark.bits;
}

static void describe_function(const struct script_code *code, enum luajit_code_kind kind,
			      struct script_names *out)
{
	if (code->first_line == LUAJIT_BUILT_IN) {
		out->name = script_text(code->file);
		out->file = xstrdup("");
		return;
	}
	out->file = kind == LUAJIT_CODE_IN_STRING ? xstrdup("[string]") : script_text(code->file);
	out->name = code->first_line > 0 ? xasprintf("{function:%d}", code->first_line)
					 : xstrdup(code->first_line ? "{function}" : "{main}");
	if (kind == LUAJIT_CODE_IN_FILE && code->first_line > 0)
		out->mark = mark_of_function(code);
}

/* A C function shows only once it proves to have a name. Its native frame is there anyway. */
static bool describe(const struct script_code *code, struct script_names *out)
{
	enum luajit_code_kind kind = code->traits % LUAJIT_CODE_KINDS;

	if (kind <= LUAJIT_CODE_IN_STRING) {
		describe_function(code, kind, out);
		return true;
	}
	out->file = xstrdup("");
	out->name = xstrdup(kind == LUAJIT_CODE_COLLECTOR  ? "{collector}"
			    : kind == LUAJIT_CODE_COMPILER ? "{compiler}"
							   : "");
	out->mark = (union mark){ .count = (uint8_t)code->first_line }.bits;
	return kind != LUAJIT_CODE_IN_C;
}

static void foresee(void *state, const struct event *sample)
{
	struct lua_sources *sources = &((struct program *)state)->sources;

	sources->newest_sample_ns = MAX(sources->newest_sample_ns, sample->time_ns);
}

static void refine(void *state, const struct sample *sample, struct script_source *source)
{
	struct program *program = state;
	const union mark mark = { source->mark };
	const struct lua_signature signature = { mark.first_line,
						 (uint32_t)mark.first_line + mark.count,
						 mark.parameters };
	const char *name = NULL;

	if (!mark.first_line)
		name = program->builtins.names[mark.count];
	else if (source->file)
		name = lua_sources_name(&program->sources, sample, source->file, signature);
	if (mark.bits && name && name[0]) {
		source->name = name;
		source->is_hidden = false;
	}
}

static const struct script_runtime script = {
	.kind = FRAME_LUA,
	.sampler = luajit_sampler_object,
	.walk_outside = luajit_walk_outside,
	.describe = describe,
	.refine = refine,
	.role = luajit_native_role,
};

const struct runtime luajit_runtime = {
	.name = "luajit",
	.title = "LuaJIT",
	.file_names = { "luajit*", "libluajit*.so*" },
	.probe = luajit_probe,
	.is_small = true,
	.open = open_host,
	.close = free,
	.see_target = see_target,
	.attach = attach,
	.detach = detach,
	.foresee = foresee,
	.evict_state = evict_state,
	.begin = begin,
	.step = step,
	.steps_in_files = true,
	.script = &script,
};
