/*
 * usage: forge [big-endian] [pipe] [old-magic] [all-fields] [attr-size=N] [release=R] [arch=A] < script >
 * file Writes a perf.data file from a script. It shares no code with kvmprof, and perf checks what it writes.
 * Words are parted by blanks, and %XX in a name is a byte. Numbers are decimal, or hexadecimal with 0x.
 *
 *   comm   TIME PID TID NAME [exec]
 *   fork   TIME PID PARENT_PID TID PARENT_TID [running]
 *   exit   TIME PID TID
 *   mmap   TIME MODE PID START SIZE OFFSET PATH [BUILD_ID | data]
 *   sample TIME MODE PID TID CPU IP [CHAIN_ENTRY...]
 *   times  N                     the next sample is written N times
 *   lost   TIME COUNT
 *   other  TYPE SIZE             a record of zeros
 *
 * MODE is k, u, gk or gu. A chain entry is an address, or a mode that stands for its context marker.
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
	REGISTER_MASK = 0x107,
};

struct forge {
	bool big_endian, pipe, old_magic, all_fields;
	size_t attr_size;
	const char *release, *arch;
	uint64_t repeats;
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

static void put_trailer(const struct forge *forge, const char *time, char *pid)
{
	put_ids(forge, (char *[]){ pid, pid }, 2);
	put(forge, number(time), 8);
	if (forge->all_fields)
		PUT_WORDS(forge, EVENT_ID, EVENT_ID);
	put_cpu(forge, 0);
	if (forge->all_fields)
		put(forge, EVENT_ID, 8);
}

/* Everything that may follow the call chain, in the kernel's order. */
static void put_late_fields(const struct forge *forge)
{
	put(forge, 4, 4); /* raw */
	put(forge, 0, 4);
	PUT_WORDS(forge, 1, 0, 0x1000, 0x2000, 0); /* a hardware index and one branch */
	PUT_WORDS(forge, PERF_SAMPLE_REGS_ABI_64, 1, 2, 3, 4);
	PUT_WORDS(forge, 16, 0, 0, 16); /* the user stack */
	PUT_WORDS(forge, 5, 6, 7); /* weight, data source, transaction */
	PUT_WORDS(forge, PERF_SAMPLE_REGS_ABI_64, 1, 2, 3, 4);
	PUT_WORDS(forge, 8, 9, 4096, 4096); /* physical address, cgroup, page sizes */
	PUT_WORDS(forge, 8, 0); /* aux */
}

static uint16_t put_sample(const struct forge *forge, char **words)
{
	if (forge->all_fields)
		put(forge, EVENT_ID, 8);
	put(forge, number(words[6]), 8);
	put_ids(forge, words + 3, 2);
	put(forge, number(words[1]), 8);
	if (forge->all_fields)
		PUT_WORDS(forge, 0xdead, EVENT_ID, EVENT_ID);
	put_cpu(forge, number(words[5]));
	put(forge, PERIOD, 8);
	if (forge->all_fields) /* The counter, its two times and its id. */
		PUT_WORDS(forge, number(words[1]) * PERIOD, 1, 1, EVENT_ID);
	put(forge, g_strv_length(words + 7), 8);
	for (char **entry = words + 7; *entry; entry++)
		put(forge, find_mode(*entry) ? find_mode(*entry)->marker : number(*entry), 8);
	if (forge->all_fields)
		put_late_fields(forge);
	return find_mode(words[2])->misc;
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
	for (uint64_t i = 0; i <= forge->repeats; i++) {
		size_t start = forge->out->len;
		uint32_t type;
		put(forge, 0, 8);
		uint16_t misc = put_body(forge, words, &type);
		finish_record(forge, start, type, misc);
	}
	forge->repeats = 0;
}

static void put_attr(const struct forge *forge)
{
	size_t start = forge->out->len, sample_id_all = 18;

	put(forge, PERF_TYPE_SOFTWARE, 4);
	put(forge, forge->attr_size, 4);
	PUT_WORDS(forge, PERF_COUNT_SW_CPU_CLOCK, PERIOD, forge->all_fields ? ALL_FIELDS : BASIC_FIELDS,
		  PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID);
	put(forge, 1ULL << (forge->big_endian ? 63 - sample_id_all : sample_id_all), 8);
	PUT_WORDS(forge, 0, 0, 0);
	if (forge->all_fields)
		PUT_WORDS(forge, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX, REGISTER_MASK, 0,
			  REGISTER_MASK);
	put(forge, 0, forge->attr_size);
	g_byte_array_set_size(forge->out, start + forge->attr_size);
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
		put_attr(forge);
		put(forge, EVENT_ID, 8);
		finish_record(forge, 16, 64, 0);
		return;
	}
	uint64_t hostname_release_arch = 1 << 3 | 1 << 4 | 1 << 6;
	PUT_WORDS(forge, header_size, entry_size, header_size, entry_size, header_size + entry_size + 8, 0, 0,
		  0, hostname_release_arch, 0, 0, 0);
	put_attr(forge);
	PUT_WORDS(forge, header_size + entry_size, 8, EVENT_ID);
}

static void put_features(const struct forge *forge, size_t data_start)
{
	const char *texts[] = { g_get_host_name(), forge->release, forge->arch };
	size_t index = forge->out->len;

	set(forge, 48, index - data_start, 8);
	put(forge, 0, 16 * G_N_ELEMENTS(texts));
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		size_t start = forge->out->len;
		put(forge, (strlen(texts[i]) + 8) / 8 * 8, 4);
		put_name(forge, texts[i]);
		set(forge, index + 16 * i, start, 8);
		set(forge, index + 16 * i + 8, forge->out->len - start, 8);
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
	struct forge forge = {
		.big_endian = option(argv, "big-endian", NULL),
		.pipe = option(argv, "pipe", NULL),
		.old_magic = option(argv, "old-magic", NULL),
		.all_fields = option(argv, "all-fields", NULL),
		.attr_size = number(option(argv, "attr-size=", "128")),
		.release = option(argv, "release=", "6.1.0-forged"),
		.arch = option(argv, "arch=", "x86_64"),
		.out = out,
	};
	g_autofree char *line = NULL;

	put_start(&forge);
	size_t data_start = out->len;
	for (size_t room = 0; getline(&line, &room, stdin) > 0;)
		put_line(&forge, line);
	if (!forge.pipe)
		put_features(&forge, data_start);
	return fwrite(out->data, out->len, 1, stdout) != 1;
}
