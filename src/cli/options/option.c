#include "cli/options/option.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/vector.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 80

struct parser {
	const struct option_group *groups;
	char *const *next_word;
	void *settings;
	struct error *err;
	VECTOR(const char *) given; /* the names of the options so far */
};

struct match {
	const struct option_spec *option; /* or NULL */
	void *settings;
};

/* By its letter if that is not 0, and else by the first len bytes of name. */
static struct match find(const struct parser *parser, char letter, const char *name, size_t len)
{
	for (const struct option_group *group = parser->groups; group->options; group++) {
		for (const struct option_spec *option = group->options; option->name; option++) {
			if (letter ? option->letter == letter
				   : strncmp(option->name, name, len) == 0 && !option->name[len])
				return (struct match){ option, (char *)parser->settings +
								       group->settings_offset };
		}
	}
	return (struct match){ 0 };
}

/* The option that starts most like name, if there is a likeness at all. */
static const char *nearest_name(const struct parser *parser, const char *name)
{
	const char *nearest = NULL;
	size_t longest = 2;

	for (const struct option_group *group = parser->groups; group->options; group++) {
		for (const struct option_spec *option = group->options; option->name; option++) {
			size_t shared = 0;

			while (name[shared] && name[shared] == option->name[shared])
				shared++;
			if (shared > longest) {
				longest = shared;
				nearest = option->name;
			}
		}
	}
	return nearest;
}

/* value is what was attached to the option, or NULL. */
static int apply(struct parser *parser, struct match match, const char *spelling, const char *value)
{
	const struct option_spec *option = match.option;

	vector_push(&parser->given, option->name);
	if (!option->value_name && value)
		return error_usage(parser->err, -EINVAL, "%s takes no value", spelling);
	if (option->value_name) {
		if (!value && *parser->next_word && strcmp(*parser->next_word, "--") != 0)
			value = *parser->next_word++;
		if (!value || !*value)
			return error_usage(parser->err, -EINVAL, "%s needs a value: %s %s",
					   spelling, spelling, option->value_name);
	}
	if (!option->apply) {
		*((bool *)match.settings + option->flag_offset) = true;
		return 0;
	}

	int rc = option->apply(match.settings, value, parser->err);
	return rc < 0 ? error_wrap(parser->err, rc, "%s", spelling) : 0;
}

static int parse_long(struct parser *parser, const char *name)
{
	size_t len = strcspn(name, "=");
	struct match match = find(parser, 0, name, len);
	char spelling[64];

	snprintf(spelling, sizeof(spelling), "--%.*s", (int)len, name);
	if (match.option)
		return apply(parser, match, spelling, name[len] ? name + len + 1 : NULL);

	const char *nearest = nearest_name(parser, name);
	if (nearest)
		return error_usage(parser->err, -EINVAL, "unknown option %s; did you mean --%s?",
				   spelling, nearest);
	return error_usage(parser->err, -EINVAL, "unknown option %s; see --help", spelling);
}

static int parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const char spelling[] = { '-', *letters, '\0' };
		struct match match = find(parser, *letters, "", 0);

		if (!match.option)
			return error_usage(parser->err, -EINVAL, "unknown option %s; see --help",
					   spelling);
		if (match.option->value_name)
			return apply(parser, match, spelling, letters[1] ? letters + 1 : NULL);

		int rc = apply(parser, match, spelling, NULL);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int parse_words(struct parser *parser, struct operands *rest)
{
	bool after_dashes = false;

	for (const char *word; (word = *parser->next_word) && word[0] == '-' && word[1];) {
		parser->next_word++;
		after_dashes = strcmp(word, "--") == 0;
		if (after_dashes)
			break;

		int rc = word[1] == '-' ? parse_long(parser, word + 2)
					: parse_letters(parser, word + 1);
		if (rc < 0)
			return rc;
	}
	*rest = (struct operands){ parser->next_word, after_dashes };
	return 0;
}

int option_parse(const struct option_group *groups, char *const *words, void *settings,
		 struct operands *rest, struct error *err)
{
	struct parser parser = { groups, words, settings, .err = err };
	int rc = parse_words(&parser, rest);

	vector_done(&parser.given);
	return rc;
}

static bool is_among(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcasecmp(word, words[i]) == 0)
			return true;
	}
	return false;
}

static int apply_switch(struct parser *parser, struct match match, const char *variable,
			const char *text)
{
	static const char *const on[] = { "1", "true", "yes", "on" };
	static const char *const off[] = { "", "0", "false", "no", "off" };

	if (is_among(text, on, ARRAY_SIZE(on)))
		return apply(parser, match, variable, NULL);
	if (is_among(text, off, ARRAY_SIZE(off)))
		return 0;
	return error_usage(parser->err, -EINVAL, "%s: '%s' is neither true nor false", variable,
			   text);
}

static int apply_variable(struct parser *parser, const char *name)
{
	/* Images often set HOSTPROF_VERSION to say which one they hold. */
	static const char *const never[] = { "help", "version" };
	struct match match = find(parser, 0, name, strlen(name));
	char variable[64];
	int rc = 0;

	snprintf(variable, sizeof(variable), "HOSTPROF_%s", name);
	for (char *at = variable; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper(*at));

	char *text = getenv(variable);
	if (!text || !match.option || is_among(name, never, ARRAY_SIZE(never)) ||
	    is_among(name, parser->given.items, parser->given.count))
		return 0;
	if (!match.option->value_name)
		return apply_switch(parser, match, variable, text);

	/* Split in place, since settings may borrow their values for good. */
	for (const char *line; rc == 0 && (line = strsep(&text, "\n"));)
		rc = *line ? apply(parser, match, variable, line) : 0;
	return rc;
}

int option_parse_with_environment(const struct option_group *groups, char *const *words,
				  void *settings, struct operands *rest, struct error *err)
{
	struct parser parser = { groups, words, settings, .err = err };
	int rc = parse_words(&parser, rest);

	for (const struct option_group *group = groups; group->options; group++) {
		for (const struct option_spec *option = group->options; rc == 0 && option->name;
		     option++)
			rc = apply_variable(&parser, option->name);
	}
	vector_done(&parser.given);
	return rc;
}

int option_check_folder(const char *path, struct error *err)
{
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISDIR(st.st_mode))
		return error_usage(err, -ENOTDIR, "'%s' is not a directory", path);
	return 0;
}

/* Writes text from HELP_COLUMN on, folded at spaces. The line so far reaches column. */
static void write_folded(const char *text, int column, FILE *out)
{
	const size_t room = HELP_WIDTH - HELP_COLUMN;

	if (column + 2 > HELP_COLUMN) {
		fputc('\n', out);
		column = 0;
	}
	for (; *text; column = 0) {
		size_t len = strlen(text);
		const char *space = len > room ? memrchr(text, ' ', room + 1) : NULL;

		if (space)
			len = (size_t)(space - text);
		fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", (int)len, text);
		text += space ? len + 1 : len;
	}
}

void option_write_help(const struct option_group *groups, FILE *out)
{
	for (const struct option_group *group = groups; group->options; group++) {
		if (group->title)
			fprintf(out, "\n%s:\n", group->title);
		for (const struct option_spec *option = group->options; option->name; option++) {
			int column = option->letter ? fprintf(out, "  -%c, ", option->letter)
						    : fprintf(out, "      ");

			column += fprintf(out, "--%s", option->name);
			if (option->value_name)
				column += fprintf(out, " %s", option->value_name);
			write_folded(option->help, column, out);
		}
	}
}
