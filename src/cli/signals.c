#include "cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define GIVE_UP_AFTER_S 3

static struct {
	int number;
	sighandler_t ours, inherited;
} dispositions[] = {
	{ SIGPIPE, SIG_IGN, SIG_DFL },
	{ SIGXFSZ, SIG_IGN, SIG_DFL },
	{ SIGCHLD, SIG_DFL, SIG_DFL },
};

static sigset_t inherited_mask, stop_signals;
static volatile sig_atomic_t countdown_s, stop_has_come;

void signals_init(void)
{
	pthread_sigmask(SIG_SETMASK, NULL, &inherited_mask);
	for (size_t i = 0; i < ARRAY_SIZE(dispositions); i++)
		dispositions[i].inherited = signal(dispositions[i].number, dispositions[i].ours);
}

void signals_restore(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(dispositions); i++)
		signal(dispositions[i].number, dispositions[i].inherited);
	pthread_sigmask(SIG_SETMASK, &inherited_mask, NULL);
}

int signals_watch_stop(struct error *err)
{
	struct sigaction hangup;

	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGTERM);
	/* Under nohup, the run is meant to outlast the terminal. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&stop_signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

	int fd = signalfd(-1, &stop_signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? error_sys(err, -errno, "watch for signals") : fd;
}

/* Says nothing, since stderr may be the very pipe that is full. */
static void give_up(int number)
{
	_exit(ERROR_FAILED);
}

static void start_countdown(int number)
{
	if (!stop_has_come)
		alarm((unsigned int)countdown_s);
	stop_has_come = true;
}

void signals_end_within(unsigned int seconds)
{
	sigset_t wanted = stop_signals;

	countdown_s = (sig_atomic_t)seconds;
	if (stop_has_come)
		alarm(seconds);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&stop_signals, number) == 1)
			signal(number, start_countdown);
	}
	signal(SIGALRM, give_up);
	sigaddset(&wanted, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

bool signals_stop_has_come(void)
{
	return stop_has_come;
}

void signals_allow_giving_up(int stop_fd)
{
	struct signalfd_siginfo seen;

	while (read(stop_fd, &seen, sizeof(seen)) > 0)
		continue;
	signals_end_within(GIVE_UP_AFTER_S);
}
