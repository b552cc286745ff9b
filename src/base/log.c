#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log_queue.h"
#include "base/utf8.h"

#define ERASE_LINE "\r\033[K"
#define PREFIX "hostprof: "
#define ERROR_LABEL "error: "

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum log_level current_level = LOG_LEVEL_NORMAL;
static bool status_shown;
static _Atomic log_diversion_fn current_diversion;

void log_divert(log_diversion_fn diversion)
{
	current_diversion = diversion;
}

void log_set_level(enum log_level level)
{
	current_level = level;
}

bool log_is_verbose(void)
{
	return current_level >= LOG_LEVEL_VERBOSE;
}

static bool on_terminal(void)
{
	const char *term = getenv("TERM");

	return isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

static bool use_colour(void)
{
	const char *no_colour = getenv("NO_COLOR");

	return on_terminal() && !(no_colour && *no_colour);
}

__attribute__((format(printf, 3, 0))) static void write_line(const char *label, const char *colour,
							     const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	utf8_make_printable(text, strlen(text));

	log_diversion_fn diversion = current_diversion;
	if (diversion && diversion(strcmp(label, ERROR_LABEL) == 0, label, text))
		return;

	bool coloured = colour && use_colour();
	char line[sizeof(text) + 64];

	snprintf(line, sizeof(line), PREFIX "%s%s%s%s\n", coloured ? colour : "", label,
		 coloured ? "\033[0m" : "", text);
	if (log_queue_add(line))
		return;

	pthread_mutex_lock(&lock);
	fprintf(stderr, "%s%s", status_shown ? ERASE_LINE : "", line);
	status_shown = false;
	pthread_mutex_unlock(&lock);
}

#define DEFINE_LOG(name, level, label, colour)           \
	void name(const char *format, ...)               \
	{                                                \
		va_list args;                            \
		if (current_level < (level))             \
			return;                          \
		va_start(args, format);                  \
		write_line(label, colour, format, args); \
		va_end(args);                            \
	}

DEFINE_LOG(log_error, LOG_LEVEL_QUIET, ERROR_LABEL, "\033[1;31m")
DEFINE_LOG(log_warning, LOG_LEVEL_QUIET, "warning: ", "\033[1;33m")
DEFINE_LOG(log_info, LOG_LEVEL_NORMAL, "", NULL)
DEFINE_LOG(log_verbose, LOG_LEVEL_VERBOSE, "", NULL)

void log_status(const char *format, ...)
{
	if (current_level == LOG_LEVEL_QUIET || !on_terminal())
		return;

	char text[256] = PREFIX;
	va_list args;

	va_start(args, format);
	vsnprintf(text + strlen(PREFIX), sizeof(text) - strlen(PREFIX), format, args);
	va_end(args);

	/* A line that wraps cannot be erased again. */
	struct winsize size;
	int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;

	pthread_mutex_lock(&lock);
	fprintf(stderr, ERASE_LINE "%.*s", width - 1, text);
	status_shown = true;
	pthread_mutex_unlock(&lock);
}

void log_clear_status(void)
{
	pthread_mutex_lock(&lock);
	if (status_shown)
		fputs(ERASE_LINE, stderr);
	status_shown = false;
	pthread_mutex_unlock(&lock);
}
