/*
 * usage: varied          Reaches the same kernel functions through many system calls, faults and interrupts.
 *        varied brief    Spins for 100 ms, and ends.
 *        varied switch   Two processes, ping and pong, hand a byte to and fro.
 *        varied watch    Makes a short system call over and over. Each second it logs the time that it lost.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static char block[1 << 14];
static volatile long sink;

NOINLINE static void pass_through(const int *ends)
{
	for (int i = 0; i < 20; i++) {
		sink += write(ends[1], block, 4096);
		sink += poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, 100);
		sink += read(ends[0], block, sizeof(block));
	}
}

NOINLINE static void use_files(void)
{
	static const char *const paths[] = { "/proc/self/stat", "/proc/meminfo", "/dev/urandom", "/dev/zero",
					     "/init" };
	struct stat status;

	for (size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++) {
		int from = open(paths[i], O_RDONLY),
		    to = open("/scratch", O_WRONLY | O_CREAT | O_TRUNC, 0600);
		sink += read(from, block, sizeof(block)) + write(to, block, sizeof(block)) +
			stat(paths[i], &status);
		close(from);
		close(to);
	}
	sink += unlink("/scratch") + getrandom(block, sizeof(block), 0);
}

/* The kernel's own copy faults half of the pages in. */
NOINLINE static void fault_pages(int zeros)
{
	size_t size = 32 * (size_t)4096;
	char *memory = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0; at < size; at += 4096)
		memory[at] = 1;
	sink += read(zeros, memory + size, size);
	munmap(memory, 2 * size);
}

NOINLINE static void fork_and_wait(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

static void on_timer(int number)
{
	sink++;
}

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

NOINLINE static void spin_briefly(void)
{
	for (long end = now_us() + 100000; now_us() < end;) {
		for (int i = 0; i < 100000; i++)
			sink += i;
	}
}

/* Unlike a count of rounds, the sum of the pauses does not depend on how fast the emulation is just now. */
static void watch_for_pauses(void)
{
	const long shortest_pause_us = 20;

	for (int log = open("/dev/kmsg", O_WRONLY);;) {
		long start = now_us(), lost = 0;
		for (long last = start, now; last < start + 1000000; last = now) {
			sink += getppid();
			now = now_us();
			lost += now - last >= shortest_pause_us ? now - last : 0;
		}
		char line[32]; /* dprintf would seek, which this file refuses. */
		sink += write(log, line, snprintf(line, sizeof(line), "<0>lost %ld\n", lost));
	}
}

NOINLINE static void play_ping(int in, int out)
{
	for (prctl(PR_SET_NAME, "ping");;)
		sink += write(out, block, 1) + read(in, block, 1);
}

NOINLINE static void play_pong(int in, int out)
{
	for (prctl(PR_SET_NAME, "pong"); read(in, block, 1) == 1;)
		sink += write(out, block, 1);
}

static void switch_tasks(void)
{
	int there[2], back[2];

	if (pipe(there) || pipe(back))
		err(1, "cannot make its pipes");
	if (fork())
		play_ping(back[0], there[1]);
	play_pong(there[0], back[1]);
}

int main(int argc, char **argv)
{
	struct sockaddr_in self = { AF_INET, htons(7000), { htonl(INADDR_LOOPBACK) } };
	int pipe_ends[2], local_ends[2], zeros = open("/dev/zero", O_RDONLY),
					 udp = socket(AF_INET, SOCK_DGRAM, 0);

	if (argc > 1 && *argv[1] == 'w')
		watch_for_pauses();
	if (argc > 1 && *argv[1] == 's')
		switch_tasks();
	if (argc > 1) {
		spin_briefly();
		return 0;
	}
	if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, local_ends) ||
	    bind(udp, (struct sockaddr *)&self, sizeof(self)) ||
	    connect(udp, (struct sockaddr *)&self, sizeof(self)))
		err(1, "cannot make its sockets");
	signal(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, NULL);
	for (int round = 0;; round++) {
		pass_through(pipe_ends);
		pass_through(local_ends);
		pass_through((int[]){ udp, udp });
		use_files();
		fault_pages(zeros);
		if (round % 4 == 0)
			fork_and_wait();
	}
}
