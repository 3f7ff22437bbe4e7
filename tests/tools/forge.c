/*
 * usage: forge [OPTION...] < script > file
 * Writes a perf.data file from a script. It shares no code with kvmprof, and perf checks what it writes.
 *
 *   big-endian  pipe  old-magic  attr-size=N  release=R  arch=A  host=NAME
 *   all-fields, or fields=N for more PERF_SAMPLE_ bits than the basic ones
 *   branch-type=N  registers=MASK  capacity=BRANCHES
 *   type=N  config=N  flags=BITS  max-stack=N  name=NAME    of the event; flags are little-endian
 *   clock=WALL_NS,SAMPLE_NS    the reference time
 *   group=MEMBERS   that many more events, which each sample reads: see "with counters"
 *   threads      the file "data" of perf record --threads; part: only the records, as in its "data.N"
 *   guest=PID    a second event, as perf inject adds one for a guest with two vCPUs
 *
 * Words are parted by blanks, and %XX in a name is a byte. Numbers are decimal, or hexadecimal with 0x.
 *
 *   comm   TIME PID TID NAME [exec]
 *   fork   TIME PID PARENT_PID TID PARENT_TID [running]
 *   exit   TIME PID TID
 *   mmap   TIME MODE PID START SIZE OFFSET PATH [BUILD_ID | data]
 *   sample TIME MODE PID TID CPU IP [CHAIN_ENTRY...]
 *   times  N                     the next sample is written N times
 *   with   FIELD WORD...         the next sample has these 64-bit words for a field of late_fields
 *   with   counters VALUE...     in a group, it reads these values, the leader's first
 *   with   raw WORD...           its raw data, if the event has any
 *   deferred TIME PID TID COOKIE [ADDRESS...]    a user stack that is written apart from its samples
 *   inside VCPU                  what follows was made in the guest; after "-", in the host again
 *   vm     TIME PID NAME         kvmprof's note of a VM's name
 *   warning TEXT                 its note of a warning
 *   drop   TIME PID CAUSE COUNT  its note of what a recorder has left out so far
 *   end                          its last note
 *   lost   TIME COUNT
 *   record TIME PID TYPE MISC [BYTES:NUMBER | s:NAME]...     any other record of the kernel's
 *   other  TYPE SIZE             a record of zeros
 *
 * MODE is k, u, gk or gu. A chain entry is an address, or a mode that stands for its context marker.
 * The entries "later COOKIE" stand for a deferred user stack.
 */
#include <err.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define BASIC_FIELDS                                                                                  \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | \
	 PERF_SAMPLE_CALLCHAIN)
#define ALL_FIELDS ((PERF_SAMPLE_CODE_PAGE_SIZE << 1) - 1)

enum {
	PERIOD = 1000,
	EVENT_ID = 7,
	FIRST_VCPU_ID = 8,
	RECORD_NOTE = 65,
	NOTE_END = 2,
	NOTE_VM = 3,
	NOTE_WARNING = 19,
	NOTE_DROPS = 20,
	RECORD_CALLCHAIN_DEFERRED = 22,
	CONTEXT_USER_DEFERRED = -640,
};

enum {
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CAPABILITIES = 28,
	FEATURE_CLOCK = 29,
};

/* What may follow the call chain, in the kernel's order, and the words that it has unless "with" gives
 * others. */
static const struct {
	const char *name;
	uint64_t field;
	const char *words;
} late_fields[] = {
	{ "branches", PERF_SAMPLE_BRANCH_STACK,
	  "1 0 0x1000 0x2000 0" }, /* A count, a slot, and the branches. */
	{ "registers", PERF_SAMPLE_REGS_USER, "2 1 2 3 4" }, /* The first is the ABI. */
	{ "stack", PERF_SAMPLE_STACK_USER, "16 0 0 16" }, /* Its size, before and after it. */
	{ "weight", PERF_SAMPLE_WEIGHT, "5" },
	{ "source", PERF_SAMPLE_DATA_SRC, "6" },
	{ "transaction", PERF_SAMPLE_TRANSACTION, "7" },
	{ "interrupted", PERF_SAMPLE_REGS_INTR, "2 1 2 3 4" },
	{ "physical", PERF_SAMPLE_PHYS_ADDR, "8" },
	{ "cgroup", PERF_SAMPLE_CGROUP, "9" },
	{ "data-page", PERF_SAMPLE_DATA_PAGE_SIZE, "4096" },
	{ "code-page", PERF_SAMPLE_CODE_PAGE_SIZE, "4096" },
	{ "aux", PERF_SAMPLE_AUX, "8 0" },
};

struct forge {
	bool big_endian, pipe, old_magic, threads;
	uint64_t fields, branch_type, registers, guest, members;
	uint64_t type, config, flags, max_stack;
	size_t attr_size;
	const char *release, *arch, *host, *capacity, *clock, *name;
	uint64_t repeats, id;
	GHashTable *given; /* By "with". */
	GByteArray *out;
};

static const struct mode {
	const char *name;
	uint16_t misc;
	uint64_t marker;
} modes[] = {
	{ "k", PERF_RECORD_MISC_KERNEL, PERF_CONTEXT_KERNEL },
	{ "u", PERF_RECORD_MISC_USER, PERF_CONTEXT_USER },
	{ "gk", PERF_RECORD_MISC_GUEST_KERNEL, PERF_CONTEXT_GUEST_KERNEL },
	{ "gu", PERF_RECORD_MISC_GUEST_USER, PERF_CONTEXT_GUEST_USER },
	{ "later", 0, (uint64_t)CONTEXT_USER_DEFERRED },
};

static const struct mode *find_mode(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		if (g_str_equal(name, modes[i].name))
			return &modes[i];
	}
	return NULL;
}

static uint64_t number(const char *word)
{
	char *end;
	uint64_t value = g_ascii_strtoull(word, &end, 0);

	if (*end || end == word)
		errx(2, "\"%s\" is not a number", word);
	return value;
}

static void set(const struct forge *forge, size_t at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		forge->out->data[at + (forge->big_endian ? size - 1 - i : i)] =
			i < 8 ? (uint8_t)(value >> 8 * i) : 0;
}

static void put(const struct forge *forge, uint64_t value, size_t size)
{
	g_byte_array_set_size(forge->out, forge->out->len + size);
	set(forge, forge->out->len - size, value, size);
}

static void put_words(const struct forge *forge, size_t count, const uint64_t *words)
{
	for (size_t i = 0; i < count; i++)
		put(forge, words[i], 8);
}

#define PUT_WORDS(forge, ...) \
	put_words(forge, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8, (uint64_t[]){ __VA_ARGS__ })

static void put_name(const struct forge *forge, const char *escaped)
{
	g_autofree char *name = g_uri_unescape_string(escaped, NULL);

	g_byte_array_append(forge->out, (uint8_t *)name, strlen(name));
	put(forge, 0, 8 - strlen(name) % 8);
}

static void put_ids(const struct forge *forge, char **words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put(forge, number(words[i]), 4);
}

static void put_cpu(const struct forge *forge, uint64_t cpu)
{
	put(forge, cpu, 4);
	put(forge, 0, 4);
}

static void put_id_if(const struct forge *forge, uint64_t field)
{
	if (forge->fields & field)
		put(forge, forge->id, 8);
}

static void put_thread_trailer(const struct forge *forge, const char *time, char *pid, char *tid)
{
	put_ids(forge, (char *[]){ pid, tid }, 2);
	put(forge, number(time), 8);
	put_id_if(forge, PERF_SAMPLE_ID);
	put_id_if(forge, PERF_SAMPLE_STREAM_ID);
	put_cpu(forge, 0);
	put_id_if(forge, PERF_SAMPLE_IDENTIFIER);
}

static void put_trailer(const struct forge *forge, const char *time, char *pid)
{
	put_thread_trailer(forge, time, pid, pid);
}

static void put_field(const struct forge *forge, const char *name, uint64_t field, const char *otherwise)
{
	const char *given = g_hash_table_lookup(forge->given, name);
	g_auto(GStrv) words = g_strsplit(given ? given : otherwise, " ", -1);

	for (char **word = words; forge->fields & field && *word; word++)
		put(forge, number(*word), 8);
}

/* A group's size and two times, and then each value with its id. A lone value comes before the times. */
static void put_counters(const struct forge *forge, uint64_t time)
{
	const char *given = g_hash_table_lookup(forge->given, "counters");
	g_auto(GStrv) values = g_strsplit(given ? given : "", " ", -1);

	if (!forge->members) {
		PUT_WORDS(forge, given ? number(given) : time * PERIOD, 1, 1, EVENT_ID);
		return;
	}
	PUT_WORDS(forge, g_strv_length(values), 1, 1);
	for (size_t i = 0; values[i]; i++)
		PUT_WORDS(forge, number(values[i]), EVENT_ID + i);
}

/* With its size, it fills a multiple of 8 bytes. */
static void put_raw(const struct forge *forge)
{
	size_t start = forge->out->len;

	put(forge, 0, 4);
	put_field(forge, "raw", PERF_SAMPLE_RAW, "");
	put(forge, 0, 4);
	set(forge, start, forge->out->len - start - 4, 4);
}

static uint16_t put_sample(const struct forge *forge, char **words)
{
	put_id_if(forge, PERF_SAMPLE_IDENTIFIER);
	put(forge, number(words[6]), 8);
	put_ids(forge, words + 3, 2);
	put(forge, number(words[1]), 8);
	put_field(forge, "address", PERF_SAMPLE_ADDR, "0xdead");
	put_id_if(forge, PERF_SAMPLE_ID);
	put_id_if(forge, PERF_SAMPLE_STREAM_ID);
	put_cpu(forge, number(words[5]));
	put(forge, PERIOD, 8);
	if (forge->fields & PERF_SAMPLE_READ)
		put_counters(forge, number(words[1]));
	put(forge, g_strv_length(words + 7), 8);
	for (char **entry = words + 7; *entry; entry++)
		put(forge, find_mode(*entry) ? find_mode(*entry)->marker : number(*entry), 8);
	if (forge->fields & PERF_SAMPLE_RAW)
		put_raw(forge);
	for (size_t i = 0; forge->fields != BASIC_FIELDS && i < G_N_ELEMENTS(late_fields); i++)
		put_field(forge, late_fields[i].name, late_fields[i].field, late_fields[i].words);
	return find_mode(words[2])->misc;
}

static void put_note_header(const struct forge *forge, uint16_t kind, char **words, size_t payload_size)
{
	put_name(forge, "KVMPROF");
	put(forge, 1, 2);
	put(forge, kind, 2);
	put(forge, number(words[2]), 4);
	put(forge, number(words[1]), 8);
	put(forge, payload_size, 4);
	put(forge, 0, 4);
}

static uint16_t put_note(const struct forge *forge, uint16_t kind, char **words)
{
	g_autofree char *name = g_uri_unescape_string(words[3], NULL);

	put_note_header(forge, kind, words, strlen(name) + 1);
	put_name(forge, words[3]);
	return 0;
}

/* The cause, the count, no span and two empty texts. */
static uint16_t put_drop(const struct forge *forge, char **words)
{
	put_note_header(forge, NOTE_DROPS, words, 22);
	put(forge, number(words[3]), 4);
	PUT_WORDS(forge, number(words[4]), 0);
	put(forge, 0, 4);
	return 0;
}

static uint16_t put_any_record(const struct forge *forge, char **words)
{
	for (char **word = words + 5; *word; word++) {
		g_autofree char *name = **word == 's' ? g_uri_unescape_string(*word + 2, NULL) : NULL;
		if (name)
			g_byte_array_append(forge->out, (uint8_t *)name, strlen(name) + 1);
		else
			put(forge, number(*word + 2), **word - '0');
	}
	put(forge, 0, -forge->out->len % 8);
	put_trailer(forge, words[1], words[2]);
	return number(words[4]);
}

static uint16_t put_deferred(const struct forge *forge, char **words)
{
	PUT_WORDS(forge, number(words[4]), g_strv_length(words + 5));
	for (char **word = words + 5; *word; word++)
		put(forge, number(*word), 8);
	put_thread_trailer(forge, words[1], words[2], words[3]);
	return PERF_RECORD_MISC_USER;
}

static uint16_t put_mmap(const struct forge *forge, char **words, uint32_t *type)
{
	uint16_t misc = find_mode(words[2])->misc;

	put_ids(forge, (char *[]){ words[3], words[3] }, 2);
	PUT_WORDS(forge, number(words[4]), number(words[5]), number(words[6]));
	if (!g_strcmp0(words[8], "data")) {
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	} else if (words[8]) {
		*type = PERF_RECORD_MMAP2;
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		put(forge, strlen(words[8]) / 2, 1);
		put(forge, 0, 3);
		for (size_t i = 0; i < 40; i += 2) {
			const char *pair = i < strlen(words[8]) ? words[8] + i : "00";
			put(forge, g_ascii_xdigit_value(pair[0]) * 16 + g_ascii_xdigit_value(pair[1]), 1);
		}
		put_ids(forge, (char *[]){ "5", "2" }, 2);
	}
	put_name(forge, words[7]);
	put_trailer(forge, words[1], words[3]);
	return misc;
}

static uint16_t put_body(const struct forge *forge, char **words, uint32_t *type)
{
	size_t count = g_strv_length(words);

	if (g_str_equal(words[0], "sample") && count >= 7) {
		*type = PERF_RECORD_SAMPLE;
		return put_sample(forge, words);
	}
	if (g_str_equal(words[0], "mmap") && count >= 8) {
		*type = PERF_RECORD_MMAP;
		return put_mmap(forge, words, type);
	}
	if (g_str_equal(words[0], "record") && count >= 5) {
		*type = number(words[3]);
		return put_any_record(forge, words);
	}
	if (g_str_equal(words[0], "vm") && count == 4) {
		*type = RECORD_NOTE;
		return put_note(forge, NOTE_VM, words);
	}
	if (g_str_equal(words[0], "deferred") && count >= 5) {
		*type = RECORD_CALLCHAIN_DEFERRED;
		return put_deferred(forge, words);
	}
	if (g_str_equal(words[0], "warning") && count == 2) {
		*type = RECORD_NOTE;
		return put_note(forge, NOTE_WARNING, (char *[]){ "warning", "0", "-1", words[1] });
	}
	if (g_str_equal(words[0], "drop") && count == 5) {
		*type = RECORD_NOTE;
		return put_drop(forge, words);
	}
	if (g_str_equal(words[0], "end") && count == 1) {
		*type = RECORD_NOTE;
		return put_note(forge, NOTE_END, (char *[]){ "end", "0", "0", "" });
	}
	if (g_str_equal(words[0], "other") && count == 3) {
		*type = number(words[1]);
		put(forge, 0, number(words[2]) - 8);
		return 0;
	}
	if (g_str_equal(words[0], "comm") && count >= 5) {
		*type = PERF_RECORD_COMM;
		put_ids(forge, words + 2, 2);
		put_name(forge, words[4]);
	} else if (g_str_equal(words[0], "fork") && count >= 6) {
		*type = PERF_RECORD_FORK;
		put_ids(forge, words + 2, 4);
		put(forge, number(words[1]), 8);
	} else if (g_str_equal(words[0], "exit") && count == 4) {
		*type = PERF_RECORD_EXIT;
		put_ids(forge, (char *[]){ words[2], "1", words[3], "1" }, 4);
		put(forge, number(words[1]), 8);
	} else if (g_str_equal(words[0], "lost") && count == 3) {
		*type = PERF_RECORD_LOST;
		PUT_WORDS(forge, EVENT_ID, number(words[2]));
	} else {
		errx(2, "cannot read the line \"%s ...\"", words[0]);
	}
	put_trailer(forge, words[1], words[2]);
	bool flagged = count == (*type == PERF_RECORD_COMM ? 6 : 7);
	return flagged ? PERF_RECORD_MISC_COMM_EXEC : 0; /* A running thread's fork has the same bit. */
}

static void finish_record(const struct forge *forge, size_t start, uint32_t type, uint16_t misc)
{
	set(forge, start, type, 4);
	set(forge, start + 4, misc, 2);
	set(forge, start + 6, forge->out->len - start, 2);
}

static void put_line(struct forge *forge, char *line)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new();

	for (char *word; (word = strsep(&line, " \t\n"));) {
		if (*word)
			g_ptr_array_add(list, word);
	}
	g_ptr_array_add(list, NULL);
	char **words = (char **)list->pdata;
	if (!words[0] || *words[0] == '#')
		return;
	if (g_str_equal(words[0], "times")) {
		forge->repeats = number(words[1]) - 1;
		return;
	}
	if (g_str_equal(words[0], "with")) {
		g_hash_table_insert(forge->given, g_strdup(words[1]), g_strjoinv(" ", words + 2));
		return;
	}
	if (g_str_equal(words[0], "inside")) {
		forge->id = *words[1] == '-' ? EVENT_ID : FIRST_VCPU_ID + number(words[1]);
		return;
	}
	for (uint64_t i = 0; i <= forge->repeats; i++) {
		size_t start = forge->out->len;
		uint32_t type;
		put(forge, 0, 8);
		uint16_t misc = put_body(forge, words, &type);
		finish_record(forge, start, type, misc);
	}
	forge->repeats = 0;
	g_hash_table_remove_all(forge->given);
}

/* A group's member counts the software event of its own number. */
static void put_attr(const struct forge *forge, uint64_t member)
{
	size_t start = forge->out->len, sample_id_all = 18;
	bool has_more = forge->fields != BASIC_FIELDS;

	put(forge, forge->type, 4);
	put(forge, forge->attr_size, 4);
	PUT_WORDS(forge, member ? member : forge->config, member ? 0 : PERIOD, forge->fields,
		  PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID |
			  (forge->members ? PERF_FORMAT_GROUP : 0));
	put(forge, 1ULL << (forge->big_endian ? 63 - sample_id_all : sample_id_all) | forge->flags, 8);
	PUT_WORDS(forge, 0, 0, 0, has_more ? forge->branch_type | PERF_SAMPLE_BRANCH_HW_INDEX : 0,
		  has_more ? forge->registers : 0, 0, has_more ? forge->registers : 0);
	put(forge, 0, 4);
	put(forge, forge->max_stack, 2);
	put(forge, 0, forge->attr_size);
	g_byte_array_set_size(forge->out, start + forge->attr_size);
}

static uint64_t feature_bits(const struct forge *forge)
{
	return 1 << FEATURE_HOST | 1 << FEATURE_RELEASE | 1 << FEATURE_ARCH | !!forge->name << FEATURE_NAMES |
	       forge->threads << FEATURE_DIRECTORY | !!forge->capacity << FEATURE_CAPABILITIES |
	       !!forge->clock << FEATURE_CLOCK;
}

static void put_start(const struct forge *forge)
{
	uint64_t entry_size = forge->attr_size + 16, header_size = 104;

	if (forge->old_magic)
		g_byte_array_append(forge->out, (const uint8_t *)"PERFFILE", 8);
	else
		put(forge, 0x32454c4946524550, 8);
	if (forge->pipe) {
		PUT_WORDS(forge, 16, 0);
		put_attr(forge, 0);
		put(forge, EVENT_ID, 8);
		finish_record(forge, 16, 64, 0);
		return;
	}
	uint64_t events = forge->guest ? 2 : 1 + forge->members, id_count = events + !!forge->guest;
	uint64_t ids = header_size + entry_size * events;
	PUT_WORDS(forge, header_size, entry_size, header_size, entry_size * events, ids + 8 * id_count, 0, 0,
		  0, feature_bits(forge), 0, 0, 0);
	for (uint64_t i = 0; i < events; i++) {
		put_attr(forge, forge->guest ? 0 : i);
		PUT_WORDS(forge, ids + 8 * i, forge->guest && i ? 16 : 8);
	}
	for (uint64_t i = 0; i < id_count; i++)
		put(forge, EVENT_ID + i, 8);
}

/* The ids with their index, CPU and thread, and then the machine and vCPU of each. */
static void put_id_index(const struct forge *forge)
{
	size_t start = forge->out->len;

	PUT_WORDS(forge, 0, 3, EVENT_ID, 0, 0, -1, FIRST_VCPU_ID, 0, 0, -1, FIRST_VCPU_ID + 1, 1, 1, -1);
	PUT_WORDS(forge, 0, 0, forge->guest, 0, forge->guest, 1);
	finish_record(forge, start, 69, 0);
}

static void put_text(const struct forge *forge, const char *text)
{
	put(forge, (strlen(text) + 8) / 8 * 8, 4);
	put_name(forge, text);
}

static void put_feature(const struct forge *forge, int feature)
{
	g_auto(GStrv) times = g_strsplit(forge->clock ? forge->clock : "", ",", 2);

	switch (feature) {
	case FEATURE_NAMES:
		put(forge, 1, 4);
		put(forge, forge->attr_size, 4);
		put_attr(forge, 0);
		put(forge, 1, 4);
		put_text(forge, forge->name);
		put(forge, EVENT_ID, 8);
		break;
	case FEATURE_DIRECTORY:
		put(forge, 1, 8);
		break;
	case FEATURE_CAPABILITIES:
		put(forge, 1, 4);
		put_text(forge, "branches");
		put_text(forge, forge->capacity);
		break;
	case FEATURE_CLOCK: /* The version, and CLOCK_MONOTONIC. */
		put_ids(forge, (char *[]){ "1", "1" }, 2);
		PUT_WORDS(forge, number(times[0]), number(times[1]));
		break;
	default:
		put_text(forge, feature == FEATURE_HOST	     ? forge->host
				: feature == FEATURE_RELEASE ? forge->release
							     : forge->arch);
		break;
	}
}

static void put_features(const struct forge *forge, size_t data_start)
{
	size_t entry = forge->out->len;

	set(forge, 48, entry - data_start, 8);
	put(forge, 0, 16 * (size_t)__builtin_popcountll(feature_bits(forge)));
	for (uint64_t bits = feature_bits(forge); bits; bits &= bits - 1, entry += 16) {
		size_t start = forge->out->len;
		put_feature(forge, __builtin_ctzll(bits));
		set(forge, entry, start, 8);
		set(forge, entry + 8, forge->out->len - start, 8);
	}
}

static const char *option(char **argv, const char *prefix, const char *otherwise)
{
	for (; *argv; argv++) {
		if (g_str_has_prefix(*argv, prefix))
			return *argv + strlen(prefix);
	}
	return otherwise;
}

int main(int argc, char **argv)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct forge forge = {
		.big_endian = option(argv, "big-endian", NULL),
		.pipe = option(argv, "pipe", NULL),
		.old_magic = option(argv, "old-magic", NULL),
		.fields = option(argv, "all-fields", NULL)
				  ? ALL_FIELDS
				  : BASIC_FIELDS | number(option(argv, "fields=", "0")) |
					    (option(argv, "guest=", NULL) ? PERF_SAMPLE_IDENTIFIER : 0) |
					    (option(argv, "group=", NULL) ? PERF_SAMPLE_ID | PERF_SAMPLE_READ
									  : 0),
		.branch_type = number(option(argv, "branch-type=", "8")),
		.registers = number(option(argv, "registers=", "0x107")),
		.guest = number(option(argv, "guest=", "0")),
		.host = option(argv, "host=", g_get_host_name()),
		.capacity = option(argv, "capacity=", NULL),
		.threads = option(argv, "threads", NULL),
		.members = number(option(argv, "group=", "0")),
		.type = number(option(argv, "type=", "1")),
		.config = number(option(argv, "config=", "0")),
		.flags = number(option(argv, "flags=", "0")),
		.max_stack = number(option(argv, "max-stack=", "0")),
		.name = option(argv, "name=", NULL),
		.clock = option(argv, "clock=", NULL),
		.id = EVENT_ID,
		.given = given,
		.attr_size = number(option(argv, "attr-size=", "128")),
		.release = option(argv, "release=", "6.1.0-forged"),
		.arch = option(argv, "arch=", "x86_64"),
		.out = out,
	};
	g_autofree char *line = NULL;
	bool is_part = option(argv, "part", NULL);

	if (!is_part)
		put_start(&forge);
	size_t data_start = out->len;
	if (forge.guest)
		put_id_index(&forge);
	for (size_t room = 0; getline(&line, &room, stdin) > 0;)
		put_line(&forge, line);
	if (!forge.pipe && !is_part)
		put_features(&forge, data_start);
	return fwrite(out->data, out->len, 1, stdout) != 1;
}
