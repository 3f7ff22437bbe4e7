#include "host/record/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ };

struct error *signals_catch(struct signals *signals)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
		sigaddset(&set, caught[i]);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN) /* nohup */
		sigdelset(&set, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &set, &signals->old_mask);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? error_from_errno(errno, "cannot catch signals") : NULL;
}

/* A terminal signals the whole group; a kill(1) reaches only us. */
bool signals_read(struct signals *signals)
{
	struct signalfd_siginfo info;
	bool stop = false;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGINT && info.ssi_signo != SIGTERM && info.ssi_signo != SIGHUP)
			continue;
		stop = true;
		if (info.ssi_code != SI_KERNEL)
			signals->to_pass_on = (int)info.ssi_signo;
	}
	return stop;
}

static void do_nothing(int number)
{
}

void signals_disregard(struct signals *signals)
{
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
		sigaction(caught[i], &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
			  NULL);
	pthread_sigmask(SIG_SETMASK, &signals->old_mask, NULL);
	close(fd_take(&signals->fd));
}

bool signals_stop_is_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}
