#include "top/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "top/keys.h"

/* The alternate screen, no cursor, no wrapping; and back. CAN ends a half-written sequence. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\030\033[m\033[?7h\033[?25h\033[?1049l"

#define USUAL_WIDTH 80
#define USUAL_HEIGHT 24
#define MAX_SIZE 1000
#define REST_OF_KEY_MS 50
#define STALL_MS 2000

/* All that end a process and can be caught, but for those that stop us in good order. */
static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,   SIGBUS,
				     SIGFPE,  SIGSEGV, SIGSYS,	SIGUSR1,   SIGUSR2,
				     SIGALRM, SIGXCPU, SIGPROF, SIGVTALRM, SIGPWR };

static struct termios found;
static atomic_bool is_entered;
static int screen_fd = STDOUT_FILENO;

/* Gives up on a terminal that takes nothing, as when its connection is dead: we must stay
 * stoppable. */
static void write_all(const void *bytes, size_t len)
{
	struct pollfd room = { .fd = screen_fd, .events = POLLOUT };

	for (size_t done = 0; done < len;) {
		ssize_t written = write(screen_fd, (const char *)bytes + done, len - done);

		if (written > 0)
			done += (size_t)written;
		else if (errno == EAGAIN ? poll(&room, 1, STALL_MS) == 0 : errno != EINTR)
			return;
	}
}

/* One that is not our controlling terminal has no foreground, and never stops us. */
static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDIN_FILENO);

	return group < 0 || group == getpgrp();
}

bool terminal_is_usable(void)
{
	const char *term = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && is_in_foreground() &&
	       !(term && strcmp(term, "dumb") == 0);
}

static void take_over(void)
{
	struct termios raw = found;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
	raw.c_iflag &= ~(tcflag_t)IXON;
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	is_entered = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	write_all(ENTER, strlen(ENTER));
}

bool terminal_enter(void)
{
	if (!is_in_foreground())
		return false;
	if (!is_entered && tcgetattr(STDIN_FILENO, &found) == 0)
		take_over();
	return is_entered;
}

void terminal_leave(void)
{
	if (!atomic_exchange(&is_entered, false))
		return;
	if (is_in_foreground())
		tcsetattr(STDIN_FILENO, TCSANOW, &found);
	write_all(LEAVE, strlen(LEAVE));
}

static void leave_and_die(int number)
{
	terminal_leave();
	raise(number);
	/* The first process of a container is deaf to its own signals. */
	_exit(128 + number);
}

int terminal_open(struct error *err)
{
	static char signal_stack[64 * KIB];
	struct sigaction dying = { .sa_handler = leave_and_die,
				   .sa_flags = SA_RESETHAND | SA_NODEFER | SA_ONSTACK };
	sigset_t watched;

	/* O_NONBLOCK on stdout itself would reach the shell, which shares it. */
	int reopened = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (reopened >= 0)
		screen_fd = reopened;

	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &dying, NULL);

	sigemptyset(&watched);
	sigaddset(&watched, SIGWINCH);
	sigaddset(&watched, SIGTSTP);
	sigaddset(&watched, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &watched, NULL);

	int fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? error_sys(err, -errno, "watch the terminal") : fd;
}

/* Not by SIGSTOP: the kernel drops SIGTSTP where there is no shell that could continue us. */
static void suspend(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	terminal_leave();
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void terminal_take_signals(int fd)
{
	struct signalfd_siginfo seen;

	while (read(fd, &seen, sizeof(seen)) > 0) {
		if (seen.ssi_signo == SIGTSTP)
			suspend();
		/* After a SIGSTOP, the shell has put its own modes in place. */
		if (seen.ssi_signo == SIGCONT && is_entered && is_in_foreground())
			take_over();
	}
}

struct page terminal_page(void)
{
	struct winsize size = { 0 };

	/* kubectl exec and docker exec tell the size only after the start. */
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct page){ .width = size.ws_col ? MIN(size.ws_col, MAX_SIZE) : USUAL_WIDTH,
			      .height = size.ws_row ? MIN(size.ws_row, MAX_SIZE) : USUAL_HEIGHT };
}

void terminal_paint(const struct page *page)
{
	const char *no_colour = getenv("NO_COLOR");
	AUTO(bytes_done) struct bytes bytes = { 0 };

	page_write_screen(page, !(no_colour && *no_colour), &bytes);
	if (is_entered)
		write_all(bytes.items, bytes.count);
}

int terminal_read_keys(int keys[TERMINAL_MAX_KEYS])
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char bytes[TERMINAL_MAX_KEYS];
	/* The other half is for the rest of a key that came in two parts. */
	ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes) / 2);
	int count = 0;

	if (got <= 0)
		return got < 0 && (errno == EINTR || errno == EAGAIN) ? 0 : -1;
	for (size_t at = 0, len = (size_t)got; at < len;) {
		size_t used = key_decode(bytes + at, len - at, &keys[count]);

		if (!used && len < sizeof(bytes) && poll(&input, 1, REST_OF_KEY_MS) > 0 &&
		    read(STDIN_FILENO, bytes + len, 1) == 1) {
			len++;
			continue;
		}
		at = used ? at + used : len;
		count++;
	}
	return count;
}
