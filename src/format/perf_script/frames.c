#include "format/perf_script/frames.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/prefix.h"

#define UNKNOWN "[unknown]"
#define ARROW "->"
#define INLINED_MARK "_[i]"
#define OPERATOR "operator"
/* More than a name keeps, since its parameters go. */
#define MAX_SYMBOL_BYTES (4 * (size_t)PROFILE_MAX_NAME_BYTES)

static bool follows(const char *text, const char *at, const char *word)
{
	return (size_t)(at - text) >= strlen(word) && starts_with(at - strlen(word), word);
}

/* file is the last part of the DSO's path. The first match counts. */
static enum frame_kind kind_of(struct perf_script_text address, const char *file)
{
	static const struct {
		const char *glob;
		enum frame_kind kind;
	} files[] = {
		{ "inlined", FRAME_INLINED },	   { "perf-[0-9]*.map", FRAME_JIT },
		{ "jitted-[0-9]*.so", FRAME_JIT }, { "\\[JIT] *", FRAME_JIT },
		{ "\\[vsyscall]", FRAME_NATIVE },  { "\\[kernel.*", FRAME_KERNEL },
		{ "\\[guest.*", FRAME_KERNEL },	   { "vmlinux*", FRAME_KERNEL },
		{ "*.ko", FRAME_KERNEL },	   { "*.ko.[gxz]*", FRAME_KERNEL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (fnmatch(files[i].glob, file, 0) == 0)
			return files[i].kind;
	}
	return address.len == PERF_SCRIPT_ADDRESS_DIGITS && starts_with(address.start, "ff")
		       ? FRAME_KERNEL
		       : FRAME_NATIVE;
}

/* Not those in a template or a lambda's name, nor Go's "(*T)", nor those that are the name. */
static void cut_parameters(char *name)
{
	size_t depth = 0;

	for (char *at = name; (at = strpbrk(at, "<>{}[]()")); at++) {
		bool is_operator = follows(name, at, OPERATOR) || follows(name, at, OPERATOR "<");

		if (*at == '(' && !depth && at > name && at[-1] != '.' && !is_operator &&
		    !starts_with(at, "(anonymous namespace)")) {
			*at = '\0';
			return;
		}
		if (strchr(">}])", *at))
			depth -= depth > 0;
		else if (*at != '<' || !is_operator)
			depth++;
	}
}

/* "Lcom/shop/Cart;::total" names its class by a type descriptor. */
static bool is_descriptor(const char *name)
{
	const char *at = name;

	while (isalnum((unsigned char)*at) || *at == '_')
		at++;
	return name[0] == 'L' && *at == '/';
}

static char *tidy(char *name)
{
	char *out = name;

	cut_parameters(name);
	for (const char *at = name; *at; at++) {
		if (*at != '"' && *at != '\'')
			*out++ = (char)(*at == ';' ? ':' : *at);
	}
	*out = '\0';
	return name + is_descriptor(name);
}

static uint32_t add_named(struct profile *profile, char *name, enum frame_kind kind)
{
	char *end = name + strlen(name);

	if (follows(name, end, INLINED_MARK)) {
		*(end - strlen(INLINED_MARK)) = '\0';
		kind = FRAME_INLINED;
	}
	return profile_intern_frame(profile, (struct frame){ .name = tidy(name), .kind = kind });
}

static uint32_t add_unnamed(struct profile *profile, const char *file, enum frame_kind kind)
{
	if (!file[0] || strcmp(file, UNKNOWN) == 0)
		return profile_marker(profile, MARKER_UNKNOWN);

	AUTO(free) char *name = xasprintf("[%s]", file);

	return profile_intern_frame(profile,
				    (struct frame){ .name = name, .kind = kind, .unnamed = true });
}

void perf_script_add_frames(struct profile *profile, const struct perf_script_frame *from,
			    struct frame_ids *stack)
{
	AUTO(free)
	char *name = xstrndup(from->symbol.start, MIN(from->symbol.len, MAX_SYMBOL_BYTES));
	AUTO(free) char *dso = xstrndup(from->dso.start, MIN(from->dso.len, MAX_SYMBOL_BYTES));
	char *end = dso + strlen(dso);

	if (follows(dso, end, " (deleted)"))
		*(end - strlen(" (deleted)")) = '\0';

	const char *file = basename(dso);
	enum frame_kind kind = kind_of(from->address, file);

	if (!name[0] || strcmp(name, UNKNOWN) == 0) {
		vector_push(stack, add_unnamed(profile, file, kind));
		return;
	}
	/* In other code, an arrow is part of a name: "operator->", or Rust's "fn() -> T". */
	for (char *at = name + strlen(name); kind == FRAME_JIT && at > name; at--) {
		if (starts_with(at, ARROW)) {
			vector_push(stack, add_named(profile, at + strlen(ARROW), FRAME_INLINED));
			*at = '\0';
		}
	}
	vector_push(stack, add_named(profile, name, kind));
}

uint32_t perf_script_root_frame(struct profile *profile, struct perf_script_text comm)
{
	AUTO(free) char *name = xstrndup(comm.start, comm.len);

	for (char *at = name; (at = strchr(at, ' '));)
		*at = '_';
	return profile_intern_frame(profile, (struct frame){ .name = name, .kind = FRAME_ROOT });
}
