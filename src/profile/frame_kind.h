/*
 * The kinds of frame, most of which are languages. This table is all that the formats, the page and
 * `top` know of a language, so a new one is a line here.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum frame_trait {
	FRAME_HAS_SUFFIX = 1, /* collapsed stacks end its name in "_[TAG]" */
	FRAME_OF_RUNTIME = 2, /* a language's runtime has named it */
	FRAME_SHOWS_FILE = 4, /* even without --lines: "<module>" says little alone */
};

#define FRAME_OF_SCRIPT (FRAME_HAS_SUFFIX | FRAME_OF_RUNTIME | FRAME_SHOWS_FILE)

/* Stored files have the tags, which therefore never change. */
/* clang-format off */
#define FOR_EACH_FRAME_KIND(X)                                                                 \
	/* kind    tag  label      OTLP's type  traits and colours */                          \
	X(NATIVE,  "",  "native",  "native",    0, 4, 48, 88, 62)                              \
	X(ROOT,    "r", "process", "unknown",   0, 220, 220, 7, 70)                            \
	X(KERNEL,  "k", "kernel",  "kernel",    FRAME_HAS_SUFFIX, 24, 34, 42, 54)              \
	X(JIT,     "j", "JIT",     "unknown",   FRAME_HAS_SUFFIX | FRAME_OF_RUNTIME, 92, 132, 52, 57) \
	X(INLINED, "i", "inlined", "unknown",   FRAME_HAS_SUFFIX, 168, 184, 50, 56)            \
	X(PYTHON,  "p", "Python",  "cpython",   FRAME_OF_SCRIPT, 206, 226, 78, 68)             \
	X(JS,      "js", "JavaScript", "v8js",  FRAME_OF_SCRIPT, 56, 76, 66, 52)               \
	X(RUBY,    "rb", "Ruby",   "ruby",      FRAME_OF_SCRIPT, 330, 350, 72, 72)             \
	X(PHP,     "php", "PHP",   "php",       FRAME_OF_SCRIPT, 188, 202, 62, 62)             \
	X(DOTNET,  "net", ".NET",  "dotnet",    FRAME_HAS_SUFFIX | FRAME_OF_RUNTIME, 270, 284, 50, 66) \
	X(ERLANG,  "erl", "Erlang", "beam",     FRAME_HAS_SUFFIX | FRAME_OF_RUNTIME, 308, 324, 44, 66) \
	X(PERL,    "pl", "Perl",   "perl",      FRAME_OF_SCRIPT, 226, 236, 36, 70)             \
	X(LUA,     "lua", "Lua",   "luajit",    FRAME_OF_SCRIPT, 78, 90, 34, 56)             \
	X(MARKER,  "m", "marker",  "unknown",   0, 220, 220, 7, 80)
/* clang-format on */

enum frame_kind {
#define X(kind, ...) FRAME_##kind,
	FOR_EACH_FRAME_KIND(X)
#undef X
	FRAME_KIND_COUNT
};

/* In HSL, as degrees and percentages. A frame's name picks its place in the range. */
struct colour_range {
	int first_hue, last_hue, saturation, lightness;
};

struct frame_style {
	const char *tag;
	const char *suffix; /* "_[k]", or "" */
	const char *label;
	const char *otlp_type; /* "unknown" where the semantic conventions have no word for it */
	unsigned int traits;
	struct colour_range colours;
};

extern const struct frame_style frame_styles[FRAME_KIND_COUNT];

static inline bool frame_kind_has(enum frame_kind kind, enum frame_trait trait)
{
	return frame_styles[kind].traits & trait;
}
