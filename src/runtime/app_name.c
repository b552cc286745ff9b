#include "runtime/app_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/utf8.h"

#define COMM_LEN 15
#define SIGNS_OF_CODE "\"'`$=;(){}<>|&\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Each list has its words between spaces. */
struct interpreter {
	const char *executables; /* without a version at their end */
	const char *naming; /* options whose value is the program */
	const char *valued; /* options whose value is the next word */
	const char *final; /* options after which no word is a program */
	const char *skipped; /* words that come before the program */
	bool joins_letters; /* so "-uc" is "-u -c", and "-mhttp" is "-m http" */
	/* If it has more options than can be listed: what a program's name ends in, or has in it.
	 */
	const char *endings;
};

/* clang-format off */
static const struct interpreter interpreters[] = {
	{ " python pypy ", " -m ", " -W -X -Q --check-hash-based-pycs ", " -c ", "", true, NULL },
	{ " java ", " -jar -m --module ",
	  " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules"
	  " --limit-modules --add-reads --add-exports --add-opens --patch-module --source"
	  " --enable-native-access ", "", "", false, NULL },
	{ " node nodejs ", "",
	  " -r --require --import --loader --experimental-loader -C --conditions --title --env-file ",
	  " -e --eval -p --print -pe ", " inspect ", false, " .js .mjs .cjs .ts .mts .cts " },
	{ " ruby ", "", " -I -r -C -E -X --encoding --enable --disable ", " -e ", "", true, NULL },
	{ " php ", " -f --file ", " -c -d -z -t --php-ini --define ",
	  " -r -B -R -E -S -a --run --server -- ", "", true, " .php .phar " },
	{ " perl ", "", " -I ", " -e -E ", "", true, NULL },
	{ " lua luajit ", "", " -l -j ", " -e ", "", true, NULL },
	{ " dotnet ", "",
	  " --depsfile --runtimeconfig --additionalprobingpath --additional-deps --fx-version"
	  " --roll-forward ", "", " exec ", false, " .dll .exe " },
	{ " sh bash dash ash zsh ksh ", "", " -o -O --rcfile --init-file ", " -c -s ", "", true, NULL },
};
/* clang-format on */

/* They run the program that an argument names, as MODULE:VARIABLE. */
static const char web_servers[] = " gunicorn uvicorn hypercorn daphne granian waitress-serve ";
static const char web_server_flags[] =
	" -D --daemon --preload --reload --factory --proxy-headers --reuse-port --capture-output --no-access-log ";

struct words {
	const char *next, *end;
};

/* NULL at the end. A word that the end has cut short is none. */
static const char *take(struct words *words)
{
	const char *word = words->next;
	const char *nul =
		word < words->end ? memchr(word, '\0', (size_t)(words->end - word)) : NULL;

	words->next = nul ? nul + 1 : words->end;
	return nul ? word : NULL;
}

static bool lists(const char *list, const char *word, size_t len)
{
	if (!len || memchr(word, ' ', len))
		return false;
	for (const char *at = list; (at = memmem(at, strlen(at), word, len)); at++) {
		if (at[-1] == ' ' && at[len] == ' ')
			return true;
	}
	return false;
}

static bool has(const char *list, const char *word)
{
	return lists(list, word, strlen(word));
}

static const char *base_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

/* "python3.13t" is python, and "php-fpm8.2" is not php. */
static const struct interpreter *interpreter_of(const char *executable)
{
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
		size_t len = strcspn(executable, "0123456789");

		if (lists(interpreters[i].executables, executable,
			  len - (len && executable[len - 1] == '-')))
			return &interpreters[i];
	}
	return NULL;
}

enum effect {
	EFFECT_NONE,
	EFFECT_NAMES,
	EFFECT_TAKES_VALUE,
	EFFECT_ENDS,
};

static enum effect effect_of(const struct interpreter *interpreter, const char *option, size_t len)
{
	if (lists(interpreter->final, option, len))
		return EFFECT_ENDS;
	if (lists(interpreter->naming, option, len))
		return EFFECT_NAMES;
	return lists(interpreter->valued, option, len) ? EFFECT_TAKES_VALUE : EFFECT_NONE;
}

/* *value is what the word has of the option's value, or NULL. */
static enum effect read_option(const struct interpreter *interpreter, const char *word,
			       const char **value)
{
	if (word[1] == '-' || !interpreter->joins_letters) {
		size_t len = strcspn(word, "=");

		*value = word[len] ? word + len + 1 : NULL;
		return effect_of(interpreter, word, len);
	}
	/* The rest is a value after Perl's -M, and after a sign, as in Ruby's -W:no-deprecated. */
	for (const char *letter = word + 1; isalnum((unsigned char)*letter); letter++) {
		enum effect effect = effect_of(interpreter, (char[]){ '-', *letter }, 2);

		*value = letter[1] ? letter + 1 : NULL;
		if (effect != EFFECT_NONE || *letter == 'M')
			return effect;
	}
	return EFFECT_NONE;
}

/* After an option that is not known, a word may be its value, unless its ending tells. */
static bool can_be_program(const struct interpreter *interpreter, const char *word,
			   bool follows_option)
{
	const char *dot = strrchr(word, '.');

	return !interpreter->endings || !follows_option || (dot && has(interpreter->endings, dot));
}

/* Leaves words at the program's arguments. NULL if there is none. */
static const char *find_program(const struct interpreter *interpreter, struct words *words)
{
	bool follows_option = false;

	for (const char *word; (word = take(words)) && strcmp(word, "-") != 0;) {
		const char *value = NULL;

		if (strcmp(word, "--") == 0)
			return has(interpreter->final, word) ? NULL : take(words);
		if (word[0] == '@' || word[0] == '+')
			return NULL; /* Java's file of options, or a shell's negated one */
		if (word[0] != '-' && has(interpreter->skipped, word))
			continue;
		if (word[0] != '-')
			return can_be_program(interpreter, word, follows_option) ? word : NULL;

		enum effect effect = read_option(interpreter, word, &value);
		if (effect == EFFECT_ENDS)
			return NULL;
		if (effect == EFFECT_NAMES)
			return value ?: take(words);
		/* Such a value is more likely an option, after a word that was misread. */
		if (effect == EFFECT_TAKES_VALUE && !value && (take(words) ?: "-")[0] == '-')
			return NULL;
		follows_option = effect == EFFECT_NONE && !value &&
				 (word[1] == '-' || !interpreter->joins_letters);
	}
	return NULL;
}

/* The length of "shop.wsgi:app" at the start, without a factory's arguments; or 0. */
static size_t target_len(const char *word)
{
	size_t len = strspn(word, NAME_LETTERS ".");

	if (!len || isdigit((unsigned char)word[0]))
		return 0;
	if (word[len] == ':' && !isdigit((unsigned char)word[len + 1]))
		len += 1 + strspn(word + len + 1, NAME_LETTERS ".");
	return strchr("(]", word[len]) ? len : 0;
}

/* NULL unless a word that is no option's value has that form. */
static const char *find_target(struct words *words)
{
	const char *before = "";

	for (const char *word; (word = take(words)); before = word) {
		if (target_len(word) &&
		    (before[0] != '-' || strchr(before, '=') || has(web_server_flags, before)))
			return word;
	}
	return NULL;
}

static void set_name(char name[APP_NAME_SIZE], const char *text, size_t len)
{
	snprintf(name, APP_NAME_SIZE, "%.*s", (int)MIN(len, APP_NAME_SIZE), text);
	utf8_make_printable(name, strlen(name));
}

/* As "gunicorn: worker [shop.wsgi:app]" or "puma 6.4.2 (tcp://...)", of which one word is safe. */
static void name_by_title(const char *title, char name[APP_NAME_SIZE])
{
	const char *word = title + (title[0] == '['), *bracket = strrchr(title, '[');
	size_t len = strspn(word, NAME_LETTERS "-");

	if (lists(web_servers, word, len) && bracket && target_len(bracket + 1))
		set_name(name, bracket + 1, target_len(bracket + 1));
	else if (len && strchr(" :", word[len]))
		set_name(name, word, len);
}

/* A title takes the place of all the words, and leaves NULs or nothing after it. */
static bool is_title(const char *first, struct words rest)
{
	const char *second = take(&rest);

	return (!second || !*second) && first[0] != '/' && !interpreter_of(base_of(first));
}

/* The kernel takes comm from the path that was run, so a first word that agrees is no secret. */
static void name_by_link(const char *comm, const char *first, char name[APP_NAME_SIZE])
{
	size_t len = strcspn(first, " :");
	const char *slash = memrchr(first, '/', len), *base = slash ? slash + 1 : first;

	len -= (size_t)(base - first);
	if (len && MIN(len, COMM_LEN) == strlen(comm) && strncmp(base, comm, strlen(comm)) == 0)
		set_name(name, base, len);
}

void app_name_of(const char *executable, const char *comm, const char *words, size_t len,
		 char name[APP_NAME_SIZE])
{
	struct words rest = { words, words + len };

	set_name(name, executable, strlen(executable));
	name_by_link(comm, words, name);

	const struct interpreter *interpreter = interpreter_of(executable) ?: interpreter_of(name);
	if (!interpreter || !len)
		return;
	take(&rest);
	if (is_title(words, rest)) {
		name_by_title(words, name);
		return;
	}

	const char *program = find_program(interpreter, &rest);
	if (!program || !*program || strpbrk(program, SIGNS_OF_CODE))
		return;

	const char *base = base_of(program),
		   *target = has(web_servers, base) ? find_target(&rest) : NULL;
	set_name(name, target ?: base, target ? target_len(target) : strlen(base));
}
