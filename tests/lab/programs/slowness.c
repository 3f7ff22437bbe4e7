/*
 * Runs in a Linux guest, and is slow in a known way.
 *
 *   slowness compute          Only computes.
 *   slowness port             Writes to the serial port's scratch register.
 *   slowness naps US          Sleeps for so many microseconds at a time.
 *   slowness memory MIB       Goes round that much memory.
 *   slowness spinlock         One thread holds a spinlock of the kernel's for long, and another wants it.
 *   slowness waits IDLERS     Threads wait for a mutex, a socket, a pipe and a timer, and so many idle.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

enum {
	SCRATCH_PORT = 0x3ff,
	PAGE = 4096,
	SLEEPERS = 300,
	THREAD_STACK = 64 << 10,
	TURN_US = 300000,
};

static uint32_t futex_word;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int sockets[2], pipes[2];

static OWN_FRAME void compute(void)
{
	for (volatile uint64_t sum = 0;; sum++) {
	}
}

static OWN_FRAME void poke_port(void)
{
	int fd = open("/dev/port", O_WRONLY);

	while (pwrite(fd, "", 1, SCRATCH_PORT) == 1) {
	}
	err(1, "/dev/port");
}

static OWN_FRAME void nap(useconds_t us)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (;;)
		usleep(us);
}

/* No two pages are alike, and the stride defeats readahead. */
static OWN_FRAME void go_round(size_t pages)
{
	volatile size_t *memory = malloc(pages * PAGE);

	if (!memory)
		err(1, "malloc");
	for (size_t i = 0;; i += 257)
		memory[i % pages * PAGE / sizeof(*memory)] = i + 1;
}

static void start(void *(*work)(void *), const char *name, void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	if (pthread_create(&thread, &attributes, work, argument))
		errx(1, "cannot make a thread");
	pthread_setname_np(thread, name);
}

static void *idle(void *unused)
{
	for (;;)
		syscall(SYS_futex, &futex_word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, 1);
	return NULL;
}

static void stay_on(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_setaffinity");
}

/* The kernel walks all of the futex's sleepers under its spinlock, and wakes none. */
static void *hold_spinlock(void *unused)
{
	for (stay_on(1);;)
		syscall(SYS_futex, &futex_word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, NULL, 2);
	return NULL;
}

/* It takes that spinlock only to find that the word has another value. */
static void want_spinlock(void)
{
	for (stay_on(0);;)
		syscall(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
}

static OWN_FRAME void *await_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	return NULL;
}

static OWN_FRAME void *await_bytes(void *fd)
{
	for (char byte; read(*(int *)fd, &byte, 1) == 1;) {
	}
	return NULL;
}

static OWN_FRAME void take_turns(void)
{
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || pipe(pipes))
		err(1, "cannot make a socket and a pipe");
	pthread_mutex_lock(&mutex);
	start(await_mutex, "on-mutex", NULL);
	start(await_bytes, "on-socket", sockets);
	start(await_bytes, "on-pipe", pipes);
	prctl(PR_SET_NAME, "on-timer");
	while (write(sockets[1], "", 1) == 1 && write(pipes[1], "", 1) == 1)
		usleep(TURN_US);
}

static void start_idlers(unsigned long count)
{
	while (count--)
		start(idle, "idler", NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	unsigned long number = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;

	if (!strcmp(mode, "compute"))
		compute();
	if (!strcmp(mode, "port"))
		poke_port();
	if (!strcmp(mode, "naps"))
		nap((useconds_t)number);
	if (!strcmp(mode, "memory") && number)
		go_round((number << 20) / PAGE);
	if (!strcmp(mode, "spinlock")) {
		start_idlers(SLEEPERS);
		start(hold_spinlock, "holder", NULL);
		prctl(PR_SET_NAME, "waiter");
		want_spinlock();
	}
	if (!strcmp(mode, "waits")) {
		start_idlers(number);
		take_turns();
	}
	errx(2, "no such mode");
}
