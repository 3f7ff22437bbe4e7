/* A byte that chooses a command, and then a recording. The only file on its host is /subject. */
#include "guestmount/snapshot.h"
#include "host/base/directory_source.h"
#include "host/cli/commands.h"
#include "host/perfdata/format.h"
#include "host/system/process_roots.h"
#include "tests/fuzz/fuzz.h"

#include <getopt.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

enum {
	DATA_SECTION_AT = 40,
	MOST_GROWTH = 64,
};

/* tests/fuzz/seeds chooses these commands by their index. */
static const struct command {
	int (*run)(char **argv);
	const char *words;
} commands[] = {
	{ command_report, "report -g --children --sort machine,vm,task,vcpu,dso,symbol,srcline" },
	{ command_script,
	  "script --show-task-events --show-mmap-events --show-switch-events --show-lost-events "
	  "--show-namespace-events --show-cgroup-events --show-bpf-events --show-text-poke-events "
	  "--show-aux-events" },
	{ command_info, "info --maps --format json" },
	{ command_report, "report --format html" },
	{ command_report, "report --format firefox" },
	{ command_report, "report --format pprof --inline" },
	{ command_script, "script -D" },
	{ command_report, "report --format folded --stitch-lbr --branch-history" },
	{ command_stat_report, "stat report -g --last 3 --duration 1" },
	{ command_stat_report,
	  "stat report --format json --sort vm,vcpu,cpu,reason,detail,handler,culprit,symbol" },
	{ command_stat_report, "stat report --format folded" },
	{ command_report, "report -b --format csv" },
	{ command_report,
	  "report --format json --sort guest-pid,lock-caller,cgroup,data-symbol,mem,snoop,tlb,weight" },
	{ command_script, "script -F +addr,+data_src,+weight,+brstacksym,+srcline,+misc,+phys_addr" },
	{ command_info, "info" },
	{ command_buildid_list, "buildid-list" },
	{ command_annotate, "annotate" },
	{ command_annotate, "annotate --format json" },
	{ command_explain, "explain" },
};

/* These replace the functions that would reach this machine's files and processes. */
struct error *directory_source_create(const char *path, struct file_source **ret)
{
	static GMappedFile *subject;

	subject = subject ? subject : g_mapped_file_new("build/tools/subject", FALSE, NULL);
	*ret = snapshot_create("");
	snapshot_add(*ret, "/subject", g_mapped_file_get_bytes(subject));
	return NULL;
}

struct process_roots *process_roots_create(void)
{
	return NULL;
}

void process_roots_destroy(struct process_roots *roots)
{
}

void process_roots_add(struct process_roots *roots, int32_t pid)
{
}

bool process_roots_find(struct process_roots *roots, int32_t pid, const char *comm, uint64_t mount_namespace,
			struct process_root *ret)
{
	return false;
}

int process_roots_open_mapped(struct process_roots *roots, int32_t pid, const char *path)
{
	return -1;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	if (!size)
		return false;
	const struct command *command = &commands[*data % G_N_ELEMENTS(commands)];
	SCOPED(fd_release) int fd = fuzz_file(data + 1, size - 1);
	g_autofree char *line =
		g_strdup_printf("kvmprof %s -o /dev/null -i /proc/self/fd/%d", command->words, fd);
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	g_autofree char **argv = g_memdup2(words, (g_strv_length(words) + 1) * sizeof(*words));

	optind = 0;
	g_random_set_seed(1); /* The address spaces' treaps take their priorities from it. */
	return !command->run(argv);
}

static uint64_t number_at(const uint8_t *place, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, place, size);
	return number;
}

static size_t record_size(const uint8_t *file, size_t size, size_t at)
{
	if (at > size || size - at < RECORD_HEADER_SIZE + sizeof(uint32_t))
		return 0;
	size_t length = number_at(file + at + offsetof(struct perf_event_header, size), sizeof(uint16_t));
	if (number_at(file + at, sizeof(uint32_t)) == RECORD_TRACING_DATA)
		length += number_at(file + at + RECORD_HEADER_SIZE, sizeof(uint32_t));
	return length >= RECORD_HEADER_SIZE && length <= size - at ? length : 0;
}

/* The offset of a record, or 0. */
static size_t choose_record(const uint8_t *file, size_t size, size_t first, GRand *random)
{
	size_t chosen = 0;
	int count = 0;

	for (size_t at = first, length; (length = record_size(file, size, at)); at += length)
		chosen = g_rand_int_range(random, 0, ++count) ? chosen : at;
	return chosen;
}

/* Puts a changed record before another, or in its place. Returns the new size, or 0. */
static size_t mutate_record(uint8_t *file, size_t size, size_t room, GRand *random)
{
	bool is_pipe = number_at(file + 8, 8) == PIPE_HEADER_SIZE, adds = !g_rand_int_range(random, 0, 3);
	size_t first = is_pipe ? PIPE_HEADER_SIZE : number_at(file + DATA_SECTION_AT, 8);
	size_t from = choose_record(file, size, first, random),
	       to = adds ? choose_record(file, size, first, random) : from;
	size_t length = record_size(file, size, from), removed = adds ? 0 : length;

	if (!from || !to || length == RECORD_HEADER_SIZE || size + length + MOST_GROWTH > room)
		return 0;
	g_autofree uint8_t *record = memcpy(g_malloc0(length + MOST_GROWTH), file + from, length);
	length = RECORD_HEADER_SIZE + LLVMFuzzerMutate(record + RECORD_HEADER_SIZE,
						       length - RECORD_HEADER_SIZE,
						       length - RECORD_HEADER_SIZE + MOST_GROWTH);
	if (number_at(record, sizeof(uint32_t)) == RECORD_TRACING_DATA)
		memcpy(record + RECORD_HEADER_SIZE,
		       &(uint32_t){ length - ((struct perf_event_header *)record)->size }, sizeof(uint32_t));
	else
		((struct perf_event_header *)record)->size = (uint16_t)length;
	memmove(file + to + length, file + to + removed, size - to - removed);
	memcpy(file + to, record, length);
	if (!is_pipe)
		memcpy(file + DATA_SECTION_AT + 8,
		       &(uint64_t){ number_at(file + DATA_SECTION_AT + 8, 8) + length - removed }, 8);
	return size + length - removed;
}

/* Nearly any change of length breaks the framing of all that follows, so most changes keep to one record. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	int choice = g_rand_int_range(random, 0, 10);

	if (size && !choice) {
		*data = (uint8_t)g_rand_int(random);
		return size;
	}
	size_t changed = size > FILE_HEADER_SIZE && choice > 3
				 ? mutate_record(data + 1, size - 1, room - 1, random)
				 : 0;
	return changed ? changed + 1 : LLVMFuzzerMutate(data, size, room);
}
