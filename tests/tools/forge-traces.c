/*
 * Writes a perf.data pipe with tracepoints from a script, for CPUs and accidents that the lab does not have.
 *
 *   usage: forge-traces ARCH DIRECTORY/SYSTEM/EVENT/format... < script > file
 *
 * Each line starts with "TIME PID TID CPU", and goes on with one of:
 *
 *   EVENT [FIELD=NUMBER...]
 *   clock MISC IP                 a sample of cpu-clock
 *   comm NAME
 *   switch PID TID [preempted]    to that thread
 *   lost COUNT
 *   note KIND [BYTES:NUMBER | s:TEXT]...     kvmprof's, about the host
 */
#include <err.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	CLOCK_ID = 1 << 20,
	RAW_SIZE = 124,
	RECORD_ATTR = 64,
	RECORD_NOTE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_FEATURE = 80,
	FEATURE_ARCH = 6,
};

struct origin {
	uint32_t pid, tid;
	uint64_t time, cpu;
};

#define ADD(out, type, ...) \
	g_string_append_len(out, (const char *)(type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static uint64_t number(const char *word)
{
	if (!word)
		errx(2, "a number is missing");
	return strtoull(word, NULL, 0);
}

static void add_text(GString *out, const char *text)
{
	g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

static void pad(GString *out)
{
	while (out->len % 8)
		g_string_append_c(out, 0);
}

static void emit(uint32_t type, uint16_t misc, GString *body)
{
	pad(body);
	fwrite(&(struct perf_event_header){ type, misc, 8 + body->len }, 8, 1, stdout);
	fwrite(body->str, body->len, 1, stdout);
	g_string_truncate(body, 0);
}

static void emit_with_origin(uint32_t type, uint16_t misc, GString *body, struct origin origin)
{
	pad(body);
	ADD(body, struct origin, origin);
	ADD(body, uint64_t, CLOCK_ID);
	emit(type, misc, body);
}

/* The number after @label, in the first line of @format that has @line_part. */
static uint64_t look_up(const char *format, const char *line_part, const char *label)
{
	const char *line = strstr(format, line_part), *found = line ? strstr(line, label) : NULL;

	if (!found)
		errx(2, "the format has no \"%s\"", line_part);
	return number(found + strlen(label));
}

static void emit_attr(GString *body, uint32_t type, uint64_t config, bool switches)
{
	ADD(body, struct perf_event_attr,
	    { type, sizeof(struct perf_event_attr), config, .sample_period = 1,
	      .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			     PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
	      .sample_id_all = 1, .context_switch = switches });
	ADD(body, uint64_t, type == PERF_TYPE_TRACEPOINT ? config : CLOCK_ID);
	emit(RECORD_ATTR, 0, body);
}

static void emit_formats(GString *body, char **paths, GHashTable *formats)
{
	g_autoptr(GString) data = g_string_new(NULL);

	add_text(data, "\027\010Dtracing0.6");
	ADD(data, uint8_t, G_BYTE_ORDER == G_BIG_ENDIAN, 8);
	ADD(data, uint32_t, 4096);
	add_text(data, "header_page");
	ADD(data, uint64_t, 0);
	add_text(data, "header_event");
	ADD(data, uint64_t, 0);
	ADD(data, uint32_t, 0, g_strv_length(paths));
	for (; *paths; paths++) {
		g_auto(GStrv) parts = g_strsplit(*paths, "/", -1);
		char **system = parts + g_strv_length(parts) - 3, *format;
		if (!g_file_get_contents(*paths, &format, NULL, NULL))
			errx(2, "cannot read %s", *paths);
		g_hash_table_insert(formats, g_strdup(system[1]), format);
		emit_attr(body, PERF_TYPE_TRACEPOINT, look_up(format, "ID:", "ID:"), false);
		add_text(data, *system);
		ADD(data, uint32_t, 1);
		ADD(data, uint64_t, strlen(format));
		g_string_append(data, format);
	}
	ADD(data, uint64_t, 0, 0);
	pad(data);
	ADD(body, uint64_t, data->len);
	emit(RECORD_TRACING_DATA, 0, body);
	fwrite(data->str, data->len, 1, stdout);
}

static void emit_sample(GString *body, struct origin origin, const char *format, char **words)
{
	uint64_t id = format ? look_up(format, "ID:", "ID:") : CLOCK_ID;
	char raw[RAW_SIZE] = { 0 };

	memcpy(raw, &id, 2);
	for (char **word = words; format && *word; word++) {
		char *value = *word;
		g_autofree char *field = g_strdup_printf(" %s;", strsep(&value, "="));
		memcpy(raw + look_up(format, field, "offset:"), &(uint64_t){ number(value) },
		       look_up(format, field, "size:"));
	}
	ADD(body, uint64_t, id, format ? 0xffffffffc0001000 : number(words[1]));
	ADD(body, struct origin, origin);
	ADD(body, uint32_t, RAW_SIZE);
	g_string_append_len(body, raw, RAW_SIZE);
	emit(PERF_RECORD_SAMPLE, format ? PERF_RECORD_MISC_KERNEL : number(words[0]), body);
}

static void emit_switch(GString *body, struct origin from, char **words)
{
	struct origin to = { number(words[0]), number(words[1]), from.time, from.cpu };

	ADD(body, uint32_t, to.pid, to.tid);
	emit_with_origin(PERF_RECORD_SWITCH_CPU_WIDE,
			 PERF_RECORD_MISC_SWITCH_OUT | (words[2] ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0),
			 body, from);
	ADD(body, uint32_t, from.pid, from.tid);
	emit_with_origin(PERF_RECORD_SWITCH_CPU_WIDE, 0, body, to);
}

static void emit_note(GString *body, uint64_t time, char **words)
{
	g_autoptr(GString) payload = g_string_new(NULL);

	for (char **word = words + 1; *word; word++) {
		if (**word == 's')
			add_text(payload, *word + 2);
		else if (**word == '4')
			ADD(payload, uint32_t, number(*word + 2));
		else
			ADD(payload, uint64_t, number(*word + 2));
	}
	add_text(body, "KVMPROF");
	ADD(body, uint16_t, 1, number(*words));
	ADD(body, int32_t, -1);
	ADD(body, uint64_t, time);
	ADD(body, uint32_t, payload->len, 0);
	g_string_append_len(body, payload->str, (gssize)payload->len);
	emit(RECORD_NOTE, 0, body);
}

static void emit_line(GString *body, char **words, GHashTable *formats)
{
	struct origin origin = { number(words[1]), number(words[2]), number(words[0]), number(words[3]) };
	const char *format = g_hash_table_lookup(formats, words[4]);

	if (format || g_str_equal(words[4], "clock")) {
		emit_sample(body, origin, format, words + 5);
	} else if (g_str_equal(words[4], "switch")) {
		emit_switch(body, origin, words + 5);
	} else if (g_str_equal(words[4], "comm")) {
		g_autofree char *name = g_strjoinv(" ", words + 5);
		ADD(body, uint32_t, origin.pid, origin.tid);
		add_text(body, name);
		emit_with_origin(PERF_RECORD_COMM, 0, body, origin);
	} else if (g_str_equal(words[4], "note")) {
		emit_note(body, origin.time, words + 5);
	} else if (g_str_equal(words[4], "lost")) {
		ADD(body, uint64_t, CLOCK_ID, number(words[5]));
		emit_with_origin(PERF_RECORD_LOST, 0, body, origin);
	} else {
		errx(2, "there is no event %s", words[4]);
	}
}

int main(int argc, char **argv)
{
	g_autoptr(GHashTable) formats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GString) body = g_string_new(NULL);
	g_autofree char *script = NULL;

	if (argc < 3 || getdelim(&script, &(size_t){ 0 }, 0, stdin) < 0)
		errx(2, "usage: forge-traces ARCH FORMAT... < script");
	fwrite((uint64_t[]){ 0x32454c4946524550, 16 }, 16, 1, stdout);
	emit_attr(body, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, strstr(script, " switch "));
	ADD(body, uint64_t, FEATURE_ARCH);
	ADD(body, uint32_t, strlen(argv[1]) + 1);
	add_text(body, argv[1]);
	emit(RECORD_FEATURE, 0, body);
	emit_formats(body, argv + 2, formats);
	for (char *rest = script, *line; (line = strsep(&rest, "\n"));) {
		g_auto(GStrv) words = g_regex_split_simple("\\s+", g_strstrip(line), 0, 0);
		if (g_strv_length(words) >= 5)
			emit_line(body, words, formats);
		else if (*line)
			errx(2, "cannot read the line \"%s\"", line);
	}
	return fclose(stdout) != 0;
}
