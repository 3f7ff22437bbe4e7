#include "guest/vm/worker_process.h"

#include "guest/vm/transcript.h"
#include "guest/worker/link_socket.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/system/idle_priority.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	MAX_RESULTS_SIZE = 8 << 20, /* Past it the worker waits. */
	KEPT_BUFFER_SIZE = 1 << 16,
	MOST_RESERVED_SIZE = 1 << 20,
};

struct worker_process {
	const struct vm_options *options;
	const struct vm_facts *vm;
	GThread *thread;

	GMutex lock; /* Over all that follows. */
	GCond changed;
	pid_t pid; /* 0 before it starts, and once it is reaped. */
	GByteArray *inputs, *results;
	struct worker_status status;
	bool disks_are_offered, is_killed, is_yielding;
	char *ending;
};

/* The worker gets no environment but what finds its libraries, and no signal from the terminal. */
static int spawn_with(const struct worker_process *worker, int socket, int spool, pid_t *ret)
{
	const char *libraries = secure_getenv("LD_LIBRARY_PATH");
	g_autofree char *setting = libraries ? g_strconcat("LD_LIBRARY_PATH=", libraries, NULL) : NULL;
	g_autofree char *vm = g_strdup_printf("%d", worker->vm->pid);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET);
	if (spool >= 0)
		posix_spawn_file_actions_adddup2(&actions, spool, WORKER_SPOOL);
	else
		posix_spawn_file_actions_addopen(&actions, WORKER_SPOOL, "/dev/null", O_RDONLY, 0);
	for (int fd = 0; fd < WORKER_SOCKET; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	int code = posix_spawn(ret, "/proc/self/exe", &actions, &attributes,
			       (char *[]){ "kvmprof", WORKER_FLAG, vm, NULL }, (char *[]){ setting, NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

/* Without a spool, the stacks that need a disk are cut and counted. */
static struct error *spawn(struct worker_process *worker, int *ret_socket)
{
	SCOPED(fd_release) int spool = -1;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_from_errno(errno, "could not be started");
	SCOPED(fd_release) int other_end = ends[1];
	*ret_socket = ends[0];
	if (worker->options->wants_stacks || worker->options->wants_threads || worker->options->wants_waits)
		error_destroy(io_spool_create(&spool));
	int code = spawn_with(worker, other_end, spool, &pid);
	if (code)
		return error_from_errno(code, "could not be started");
	LOCK_SCOPE(&worker->lock);
	worker->pid = pid;
	if (worker->is_killed)
		kill(pid, SIGKILL);
	worker->is_yielding = worker->is_yielding && idle_priority_enter(pid);
	return NULL;
}

/* Under the lock. */
static void stop_yielding(struct worker_process *worker)
{
	if (worker->is_yielding && worker->pid)
		idle_priority_leave(worker->pid);
	worker->is_yielding = false;
}

/* The process is left unreaped until the recorder's thread can no longer signal its pid. */
static char *reap(struct worker_process *worker, pid_t pid)
{
	siginfo_t end = { 0 };

	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT));
	LOCK_SCOPE(&worker->lock);
	worker->pid = 0;
	waitpid(pid, NULL, WNOHANG);
	if (end.si_code == CLD_EXITED)
		return g_strdup_printf("ended with status %d", end.si_status);
	/* GLib raises SIGTRAP when an allocation fails. */
	if (end.si_status == SIGTRAP)
		return g_strdup("ran out of memory");
	return g_strdup_printf("was ended by SIG%s", sigabbrev_np(end.si_status));
}

/* Returns whether the disks are lent with these inputs. */
static bool await_inputs(struct worker_process *worker, bool may_wait, struct answer *answer)
{
	LOCK_SCOPE(&worker->lock);
	GByteArray *empty = answer->payload;

	worker->status.is_idle = may_wait;
	while (may_wait && !worker->inputs->len && !worker->is_killed)
		g_cond_wait(&worker->changed, &worker->lock);
	worker->status.is_idle = false;
	answer->payload = worker->inputs;
	worker->inputs = empty;
	worker->status.holds_disks |= worker->disks_are_offered;
	worker->disks_are_offered = false;
	return worker->status.holds_disks;
}

static void give_inputs(struct worker_process *worker, struct lender *lender, const struct request *request,
			struct answer *answer)
{
	bool keeps_disks = worker->status.holds_disks && request->arguments[0];

	lender_rest(lender, keeps_disks);
	g_mutex_lock(&worker->lock);
	worker->status.holds_disks = keeps_disks;
	worker->status.waiting_stacks = request->arguments[1];
	worker->status.bytes_read = lender_bytes_read(lender);
	g_mutex_unlock(&worker->lock);
	lender_rest(lender, await_inputs(worker, !request->arguments[0], answer));
}

static void take_results(struct worker_process *worker, const struct request *request)
{
	LOCK_SCOPE(&worker->lock);

	while (worker->results->len > MAX_RESULTS_SIZE && !worker->is_killed)
		g_cond_wait(&worker->changed, &worker->lock);
	bytes_put(worker->results, request->payload, request->size);
}

/* @request is NULL once it is answered. Returns false if the worker has been killed. */
static bool note_request(struct worker_process *worker, const struct request *request)
{
	LOCK_SCOPE(&worker->lock);
	struct worker_status *status = &worker->status;

	status->requests++;
	status->awaits_source =
		request && request->kind >= ASK_FILE_SOURCE && request->kind <= ASK_AGENT_CLOSE;
	status->awaits_disks = request && request->kind == ASK_FILE && request->arguments[0] == FILES_DISKS;
	return !worker->is_killed;
}

/* A buffer that a burst has grown is given back. */
static GByteArray *reuse(GByteArray *buffer)
{
	if (buffer->len <= KEPT_BUFFER_SIZE)
		return g_byte_array_set_size(buffer, 0);
	g_byte_array_unref(buffer);
	return g_byte_array_new();
}

static void serve_requests(struct worker_process *worker, int socket, FILE *transcript)
{
	/* A transcript must have all that the findings were made from, for a later worker to play it. */
	SCOPED(lender_release)
	struct lender *lender = lender_create(worker->options, worker->vm, !transcript);
	g_autoptr(GByteArray) buffer = g_byte_array_new(), payload = g_byte_array_new();
	struct request request;

	for (bool is_open = true;
	     is_open && link_socket_receive(socket, buffer, &request) && note_request(worker, &request);) {
		struct answer answer = { .payload = payload, .fd = -1 };
		if (request.kind == TELL_RESULTS)
			take_results(worker, &request);
		else if (request.kind == ASK_INPUTS)
			give_inputs(worker, lender, &request, &answer);
		else
			lender_answer(lender, &request, &answer);
		answer.header.size = answer.payload->len;
		answer.header.time_ns = request.kind == TELL_RESULTS ? 0 : now_ns();
		is_open = note_request(worker, NULL);
		if (transcript && is_open)
			transcript_add(transcript, &request, &answer);
		is_open = is_open && (request.kind == TELL_RESULTS || link_socket_answer(socket, &answer));
		fd_release(&answer.fd);
		payload = reuse(answer.payload);
		buffer = reuse(buffer);
	}
}

static char *run_worker(struct worker_process *worker)
{
	g_autofree char *name = g_strdup_printf("%d", worker->vm->pid);
	SCOPED(fd_release) int socket = -1;
	FILE *transcript;

	/* A test program may end before its worker has started. */
	hypervisor_files_refresh(worker->vm->files);
	SCOPED(error_release) struct error *err = spawn(worker, &socket);
	if (err)
		return g_strdup(error_message(err));
	warnings_take(worker->options->warnings, transcript_create(name, &transcript));
	serve_requests(worker, socket, transcript);
	if (transcript && ferror(transcript) | fclose(transcript))
		warnings_add(worker->options->warnings, "the transcript of guest/%s is not whole", name);
	return reap(worker, worker->pid);
}

static void *serve(void *context)
{
	struct worker_process *worker = context;
	char *ending = run_worker(worker);
	LOCK_SCOPE(&worker->lock);

	worker->status.ending = worker->ending = ending;
	return NULL;
}

struct worker_process *worker_process_create(const struct vm_options *options, const struct vm_facts *vm,
					     bool yields)
{
	struct worker_process *worker = g_new(struct worker_process, 1);

	*worker = (struct worker_process){ options, vm, .inputs = g_byte_array_new(),
					   .results = g_byte_array_new(), .is_yielding = yields };
	g_mutex_init(&worker->lock);
	g_cond_init(&worker->changed);
	worker->thread = g_thread_try_new("kvmprof", serve, worker, NULL);
	if (!worker->thread)
		worker->status.ending = "could not be started: there are too many threads";
	return worker;
}

void worker_process_destroy(struct worker_process *worker)
{
	if (worker->thread)
		g_thread_join(worker->thread);
	g_byte_array_unref(worker->inputs);
	g_byte_array_unref(worker->results);
	g_cond_clear(&worker->changed);
	g_mutex_clear(&worker->lock);
	g_free(worker->ending);
	g_free(worker);
}

void worker_process_send(struct worker_process *worker, GByteArray **inputs)
{
	GByteArray *sent = *inputs;
	guint size = sent->len;

	if (!size)
		return;
	LOCK_SCOPE(&worker->lock);
	if (worker->inputs->len) {
		bytes_put(worker->inputs, sent->data, size);
		*inputs = reuse(sent);
	} else {
		*inputs = worker->inputs;
		worker->inputs = sent;
	}
	/* Room for as much again spares the copies of growing. */
	g_byte_array_set_size(g_byte_array_set_size(*inputs, MIN(size, MOST_RESERVED_SIZE)), 0);
	g_cond_signal(&worker->changed);
}

void worker_process_hurry(struct worker_process *worker)
{
	LOCK_SCOPE(&worker->lock);

	stop_yielding(worker);
}

void worker_process_lend_disks(struct worker_process *worker)
{
	LOCK_SCOPE(&worker->lock);

	message_put(worker->inputs, INPUT_DISKS, 0, NULL, 0, NULL, 0);
	worker->disks_are_offered = true;
	g_cond_signal(&worker->changed);
}

GByteArray *worker_process_receive(struct worker_process *worker)
{
	LOCK_SCOPE(&worker->lock);
	GByteArray *results = worker->results;

	if (!results->len)
		return NULL;
	worker->results = g_byte_array_new();
	g_cond_signal(&worker->changed);
	return results;
}

struct worker_status worker_process_status(struct worker_process *worker, bool with_cpu_ns)
{
	LOCK_SCOPE(&worker->lock);
	struct worker_status status = worker->status;
	struct timespec used;
	clockid_t clock;

	status.queued_size = worker->inputs->len;
	status.is_idle &= !worker->inputs->len && !worker->results->len;
	status.holds_disks = (status.holds_disks || worker->disks_are_offered) && !status.ending;
	if (with_cpu_ns && worker->pid && !clock_getcpuclockid(worker->pid, &clock) &&
	    !clock_gettime(clock, &used))
		status.cpu_ns = (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
	return status;
}

void worker_process_kill(struct worker_process *worker)
{
	LOCK_SCOPE(&worker->lock);

	worker->is_killed = true;
	stop_yielding(worker);
	if (worker->pid)
		kill(worker->pid, SIGKILL);
	g_free(g_byte_array_steal(worker->inputs, NULL));
	g_cond_signal(&worker->changed);
}
