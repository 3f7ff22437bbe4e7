#include "host/output/script/script_fields.h"

#define PLACE_FIELDS (SHOW(IP) | SHOW(SYM) | SHOW(SYMOFF) | SHOW(DSO))
#define MEMORY_FIELDS                                                                          \
	(SHOW(ADDR) | SHOW(DATA_SRC) | SHOW(WEIGHT) | SHOW(PHYS_ADDR) | SHOW(DATA_PAGE_SIZE) | \
	 SHOW(CODE_PAGE_SIZE))

static const struct {
	const char *name;
	uint64_t needs; /* One of these PERF_SAMPLE_ fields, unless it is 0. */
} all_fields[SHOW_COUNT] = {
	[SHOW_MACHINE] = { "machine" },
	[SHOW_MACHINE_PID] = { "machine_pid" },
	[SHOW_VCPU] = { "vcpu" },
	[SHOW_COMM] = { "comm" },
	[SHOW_PID] = { "pid" },
	[SHOW_TID] = { "tid" },
	[SHOW_CPU] = { "cpu", PERF_SAMPLE_CPU },
	[SHOW_MISC] = { "misc" },
	[SHOW_TIME] = { "time", PERF_SAMPLE_TIME },
	[SHOW_PERIOD] = { "period" },
	[SHOW_EVENT] = { "event" },
	[SHOW_TRACE] = { "trace", PERF_SAMPLE_RAW },
	[SHOW_ADDR] = { "addr", PERF_SAMPLE_ADDR },
	[SHOW_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC },
	[SHOW_WEIGHT] = { "weight", PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT },
	[SHOW_IP] = { "ip" },
	[SHOW_SYM] = { "sym" },
	[SHOW_SYMOFF] = { "symoff" },
	[SHOW_DSO] = { "dso" },
	[SHOW_DSOFF] = { "dsoff" },
	[SHOW_SRCLINE] = { "srcline" },
	[SHOW_BRSTACK] = { "brstack", PERF_SAMPLE_BRANCH_STACK },
	[SHOW_BRSTACKSYM] = { "brstacksym", PERF_SAMPLE_BRANCH_STACK },
	[SHOW_INSNLEN] = { "insnlen" },
	[SHOW_INSN] = { "insn" },
	[SHOW_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR },
	[SHOW_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE },
	[SHOW_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE },
	[SHOW_CGROUP] = { "cgroup", PERF_SAMPLE_CGROUP },
};

char *script_fields_list(void)
{
	GString *list = g_string_new(NULL);

	for (int field = 0; field < SHOW_COUNT; field++)
		g_string_append_printf(list, "%s%s", field ? ", " : "", all_fields[field].name);
	return g_string_free(list, FALSE);
}

static struct error *find_field(const char *name, uint32_t *ret)
{
	for (int field = 0; field < SHOW_COUNT; field++) {
		*ret = 1U << field;
		if (g_str_equal(name, all_fields[field].name))
			return NULL;
	}
	g_autofree char *list = script_fields_list();
	return error_new("unknown field \"%s\"; the fields are %s", name, list);
}

static struct error *parse_list(const char *list, uint32_t *added, uint32_t *removed)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	bool changes = *list == '+' || *list == '-';

	if (!changes) {
		*added = 0;
		*removed = UINT32_MAX;
	}
	for (char **name = names; *name; name++) {
		char sign = *g_strstrip(*name);
		uint32_t field;
		if (changes != (sign == '+' || sign == '-'))
			return error_new("put a + or - before every field, or before none");
		TRY(find_field(*name + changes, &field));
		*added = sign == '-' ? *added & ~field : *added | field;
		*removed |= sign == '-' ? field : 0;
	}
	return NULL;
}

struct error *script_fields_parse(struct script_fields *fields, const char *text)
{
	static const char *const prefixes[CLASS_COUNT] = { "hw:", "sw:", "trace:", "raw:" };
	const char *colon = strchr(text, ':');
	bool any = false;

	for (int class = 0; class < CLASS_COUNT; class ++) {
		if (colon && !g_str_has_prefix(text, prefixes[class]))
			continue;
		TRY(parse_list(colon ? colon + 1 : text, &fields->added[class], &fields->removed[class]));
		any = true;
	}
	return any ? NULL : error_new("the kinds of events are hw, sw, trace and raw");
}

static enum event_class class_of(const struct event *event)
{
	switch (event->attr.type) {
	case PERF_TYPE_SOFTWARE:
		return CLASS_SOFTWARE;
	case PERF_TYPE_TRACEPOINT:
		return CLASS_TRACEPOINT;
	case PERF_TYPE_RAW:
		return CLASS_RAW;
	default:
		return CLASS_HARDWARE;
	}
}

uint32_t script_fields_of(const struct script_fields *fields, const struct event *event, bool with_stack)
{
	enum event_class class = class_of(event);
	uint32_t shown = SHOW(MACHINE) | SHOW(COMM) | SHOW(TID) | SHOW(CPU) | SHOW(TIME) | SHOW(EVENT);

	shown |= class == CLASS_TRACEPOINT ? SHOW(TRACE) : SHOW(PERIOD);
	shown |= class != CLASS_TRACEPOINT || with_stack ? PLACE_FIELDS : 0;
	shown |= class == CLASS_RAW ? MEMORY_FIELDS : 0;
	shown = (shown & ~fields->removed[class]) | fields->added[class];
	for (int field = 0; field < SHOW_COUNT; field++) {
		if (all_fields[field].needs && !(event->attr.sample_type & all_fields[field].needs))
			shown &= ~(1U << field);
	}
	return shown;
}
