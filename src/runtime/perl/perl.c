#include "runtime/perl/perl.h"

#include "base/utf8.h"
#include "perl_sampler.object.h"
#include "runtime/perl/build.h"
#include "runtime/perl/layout.h"
#include "runtime/perl/natives.h"
#include "runtime/perl/outside.h"
#include "runtime/perl/pairing.h"
#include "runtime/script/text.h"

static bool is_utf8(struct script_string string)
{
	for (size_t at = 0, len; at < string.size; at += len) {
		len = utf8_char_len((const char *)string.bytes + at, string.size - at);
		if (!len)
			return string.cut && string.size - at < 4;
	}
	return true;
}

/* Perl keeps a name in Latin-1 if it can. */
static char *name_text(struct script_string string)
{
	if (is_utf8(string))
		return script_text(string);

	char *text = xzalloc(3 * string.size + 1);
	for (size_t i = 0, len = 0; i < string.size; i++)
		len += utf8_put(string.bytes[i], text + len);
	return text;
}

static bool describe(const struct script_code *code, struct script_names *out)
{
	static const char *const words[PERL_CODE_COUNT] = {
		[PERL_CODE_SUB] = "anonymous",	 [PERL_CODE_MAIN] = "main",
		[PERL_CODE_REQUIRE] = "require", [PERL_CODE_DO] = "do",
		[PERL_CODE_EVAL] = "eval",	 [PERL_CODE_SORT] = "sort",
		[PERL_CODE_PATTERN] = "pattern", [PERL_CODE_DEFER] = "defer",
	};
	AUTO(free) char *name = name_text(code->name);
	AUTO(free) char *package = name_text(code->owner);
	bool has_name = name[0] && strcmp(name, "__ANON__") != 0;
	AUTO(free)
	char *line = code->first_line > 0 ? xasprintf(":%d", code->first_line) : xstrdup("");

	out->file = script_text(code->file);
	out->name = xasprintf("%s%s%s%s%s%s%s", package, code->owner.cut ? "..." : "",
			      package[0] ? "::" : "", has_name ? "" : "<",
			      has_name ? name : words[code->traits % PERL_CODE_COUNT], line,
			      has_name ? "" : ">");
	return true;
}

static enum loop_role role_of(void *natives, const struct sample *sample,
			      const struct user_stack_trace *native, size_t index)
{
	return perl_natives_role(natives, &native->frames[index].code, sample->abi);
}

static bool sift(void *natives, const struct sample *sample, struct user_stack_trace *native,
		 struct script_frame *frames, size_t *count)
{
	struct perl_loops loops;

	perl_natives_find_loops(natives, native, sample->abi, &loops);
	*count = perl_pair(&loops, &sample->script, frames, native);
	return true;
}

static const struct script_runtime script = {
	.kind = FRAME_PERL,
	.sampler = perl_sampler_object,
	.walk_outside = perl_walk_outside,
	.describe = describe,
	.role = role_of,
	.sift = sift,
};

const struct runtime perl_runtime = {
	.name = "perl",
	.title = "Perl",
	.file_names = { "perl", "perl5.*", "libperl.so*" },
	.probe = perl_probe,
	.open = perl_natives_new,
	.close = perl_natives_free,
	.script = &script,
};
