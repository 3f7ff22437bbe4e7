/*
 * usage: replay-fleet TRANSCRIPT RECORDING VMS VCPUS HZ SECONDS
 * Records that many copies of a saved guest in real time, with the recorder's own VMs, threads and confined
 * workers. Only the kernel's rings and the guests' memory are stood in for. Prints the samples that it gave,
 * those that were stored with a stack, the ms until all kernels were known, the CPU's ms for each second
 * after that, and the MiB that the recorder and its workers hold.
 */
#include "guest/vm/registry.h"
#include "guest/worker/worker.h"
#include "host/arch/address.h"
#include "host/base/clock.h"
#include "host/perfdata/record_encode.h"
#include "host/perfdata/writer.h"
#include "host/system/procfs.h"
#include "tests/replay/saved_guest.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#define TICK_NS (SECOND_NS / 10) /* The recorder's. */

struct fleet {
	struct vm_registry *registry;
	struct guest_source *source;
	struct guest_sink sink;
	struct writer *writer;
	const struct event *event;
	GArray *pids;
	uint64_t given, stored;
};

/* The linker puts it in the place of lender_answer(), which has no context for it. */
static struct saved_guest guest;
void answer_as_saved(struct lender *lender, const struct request *request,
		     struct answer *answer) __asm__("__wrap_lender_answer");
void answer_truly(struct lender *lender, const struct request *request,
		  struct answer *answer) __asm__("__real_lender_answer");

void answer_as_saved(struct lender *lender, const struct request *request, struct answer *answer)
{
	if (request->kind == ASK_OPTIONS)
		answer_truly(lender, request, answer);
	else
		saved_guest_answer(&guest, request, answer);
}

static void add_sample(void *context, const struct record *sample, const uint8_t *bytes, size_t size)
{
	struct fleet *fleet = context;

	writer_add_bytes(fleet->writer, bytes, size);
	fleet->stored++;
}

static void add_note(void *fleet, const struct note *note)
{
	writer_add_note(((struct fleet *)fleet)->writer, note);
}

static void add_kernel(void *fleet, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	for (size_t i = 0; i < notes->len; i++)
		add_note(fleet, notes->pdata[i]);
}

static void fail_with(void *context, const char *message)
{
	errx(1, "%s", message);
}

static int32_t start_hypervisor(void)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execlp("sleep", "sleep", "infinity", NULL);
		_exit(1);
	}
	return pid;
}

static void give_sample(struct fleet *fleet, uint32_t vcpu, uint64_t number, uint64_t time_ns,
			GByteArray *bytes)
{
	struct capture *capture = guest.captures->pdata[(number + 37ULL * vcpu) % guest.captures->len];
	int32_t pid = g_array_index(fleet->pids, int32_t, vcpu % fleet->pids->len);
	struct record sample = { PERF_RECORD_SAMPLE,
				 address_is_high(capture->ip) ? PERF_RECORD_MISC_GUEST_KERNEL
							      : PERF_RECORD_MISC_GUEST_USER,
				 fleet->event,
				 time_ns,
				 pid,
				 pid,
				 vcpu,
				 .sample.ip = capture->ip };

	capture->time_ns = time_ns;
	capture->pid = capture->tid = (uint32_t)pid;
	capture->cpu = vcpu;
	record_encode_sample(&sample, NULL, 0, g_byte_array_set_size(bytes, 0));
	struct cursor body = cursor_make(bytes->data, bytes->len, false);
	struct record_header header = record_header_parse(&body);
	body = cursor_rest(&body);
	record_parse(fleet->event, header, &body, &sample);
	vm_add_capture(vm_registry_find(fleet->registry, pid), capture);
	fleet->source->methods->add_sample(fleet->source, &sample, false, bytes->data);
	fleet->given++;
}

static void run(struct fleet *fleet, uint32_t vcpus, uint64_t hz, uint64_t seconds)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t start_ns = now_ns();

	for (uint64_t number = 0, tick_ns = start_ns; number < hz * seconds;) {
		tick_ns += TICK_NS;
		g_usleep(time_until_ns(tick_ns) / 1000);
		for (uint64_t time_ns; (time_ns = start_ns + number * SECOND_NS / hz) < tick_ns; number++) {
			for (uint32_t vcpu = 0; vcpu < vcpus; vcpu++)
				give_sample(fleet, vcpu, number, time_ns, bytes);
		}
		fleet->source->methods->collect(fleet->source, &fleet->sink);
	}
}

static void await_workers(struct fleet *fleet)
{
	do {
		g_usleep(5000);
		fleet->source->methods->collect(fleet->source, &fleet->sink);
	} while (!fleet->source->methods->is_ready(fleet->source));
}

struct usage {
	uint64_t cpu_ns, kib;
};

static void add_usage(struct usage *usage, pid_t pid)
{
	g_autofree char *memory = procfs_read(NULL, "/proc/%d/smaps_rollup", pid);
	struct timespec used;
	clockid_t clock;

	if (!memory || clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
		errx(1, "process %d cannot be measured", pid);
	usage->cpu_ns += (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
	usage->kib += g_ascii_strtoull(strstr(memory, "Pss:") + strlen("Pss:"), NULL, 10);
}

static struct usage measure(const struct fleet *fleet)
{
	g_autofree char *command = g_strdup_printf("pgrep -x -P %d kvmprof-worker", getpid()), *list = NULL;
	struct usage usage = { 0 };

	g_spawn_command_line_sync(command, &list, NULL, NULL, NULL);
	g_auto(GStrv) workers = g_strsplit(g_strstrip(list), "\n", -1);
	if (g_strv_length(workers) != (fleet->registry ? fleet->pids->len : 0))
		errx(1, "%u workers run", g_strv_length(workers));
	add_usage(&usage, getpid());
	for (char **worker = workers; *worker; worker++)
		add_usage(&usage, (pid_t)g_ascii_strtoll(*worker, NULL, 10));
	return usage;
}

static uint64_t count_drops(struct drop_tally *tally)
{
	g_autoptr(GArray) drops = drop_tally_read(tally, true);
	uint64_t count = 0;

	for (size_t i = 0; i < drops->len; i++)
		count += g_array_index(drops, struct drop, i).count;
	return count;
}

int main(int argc, char **argv)
{
	struct fleet fleet = { .pids = g_array_new(FALSE, FALSE, sizeof(int32_t)) };
	struct event_list events;
	uint64_t vms, vcpus, hz, seconds, *numbers[] = { &vms, &vcpus, &hz, &seconds };
	char *transcript;
	size_t size;

	if (argc == 3 && g_str_equal(argv[1], WORKER_FLAG))
		worker_main();
	if (argc != 7 || !g_file_get_contents(argv[1], &transcript, &size, NULL))
		errx(2, "usage: replay-fleet TRANSCRIPT RECORDING VMS VCPUS HZ SECONDS");
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		*numbers[i] = MAX(g_ascii_strtoull(argv[3 + i], NULL, 10), 1);
	while (fleet.pids->len < vms)
		g_array_append_vals(fleet.pids, &(int32_t){ start_hypervisor() }, 1);
	saved_guest_init(&guest, cursor_make(transcript, size, false));
	struct usage saved = measure(&fleet);

	struct vm_options options = { &(struct symbol_sources){ 0 }, .wants_stacks = true,
				      .warnings = &(struct warnings){ fail_with } };
	struct drop_tally *drops = drop_tally_create();
	fleet.event = replayer_init_events(&events);
	fleet.writer =
		writer_create(open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), false, &events);
	fleet.registry = vm_registry_create(&options, drops);
	fleet.source = vm_registry_source(fleet.registry);
	fleet.source->gives_stacks = true;
	fleet.sink = (struct guest_sink){ add_sample, add_note, add_kernel, NULL, table_numbers_create(false),
					  &fleet };
	uint64_t start_ns = now_ns();
	for (size_t i = 0; i < vms; i++)
		fleet.source->methods->add_vm(fleet.source, g_array_index(fleet.pids, int32_t, i), start_ns);
	await_workers(&fleet);
	uint64_t ready_ns = now_ns();

	struct usage before = measure(&fleet);
	run(&fleet, (uint32_t)vcpus, hz, seconds);
	struct usage after = measure(&fleet);
	fleet.source->methods->set_running(fleet.source, false);
	await_workers(&fleet);
	struct error *err = writer_finish(fleet.writer);
	if (err)
		fail_with(NULL, error_message(err));
	if (fleet.stored == count_drops(drops))
		errx(1, "no sample has a stack");
	printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT
	       " %" G_GUINT64_FORMAT "\n",
	       fleet.given, fleet.stored - count_drops(drops), (ready_ns - start_ns) / 1000000,
	       (after.cpu_ns - before.cpu_ns) / seconds / 1000000, (after.kib - saved.kib) / 1024);
	return !vm_registry_destroy(fleet.registry);
}
