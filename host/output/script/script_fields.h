/* Which fields script prints, under perf's names for them. */
#pragma once

#include "host/base/error.h"
#include "host/perfdata/event.h"

enum script_field {
	SHOW_MACHINE,
	SHOW_MACHINE_PID,
	SHOW_VCPU,
	SHOW_COMM,
	SHOW_PID,
	SHOW_TID,
	SHOW_CPU,
	SHOW_MISC,
	SHOW_TIME,
	SHOW_PERIOD,
	SHOW_EVENT,
	SHOW_TRACE,
	SHOW_ADDR,
	SHOW_DATA_SRC,
	SHOW_WEIGHT,
	SHOW_IP,
	SHOW_SYM,
	SHOW_SYMOFF,
	SHOW_DSO,
	SHOW_DSOFF,
	SHOW_SRCLINE,
	SHOW_BRSTACK,
	SHOW_BRSTACKSYM,
	SHOW_INSNLEN,
	SHOW_INSN,
	SHOW_PHYS_ADDR,
	SHOW_DATA_PAGE_SIZE,
	SHOW_CODE_PAGE_SIZE,
	SHOW_CGROUP,
	SHOW_COUNT,
};

#define SHOW(field) (1U << SHOW_##field)
/* The fields that need a struct script_extras. */
#define SHOW_EXTRAS                                                                                   \
	(SHOW(MISC) | SHOW(ADDR) | SHOW(DATA_SRC) | SHOW(WEIGHT) | SHOW(BRSTACK) | SHOW(BRSTACKSYM) | \
	 SHOW(PHYS_ADDR) | SHOW(DATA_PAGE_SIZE) | SHOW(CODE_PAGE_SIZE) | SHOW(CGROUP))

enum event_class {
	CLASS_HARDWARE,
	CLASS_SOFTWARE,
	CLASS_TRACEPOINT,
	CLASS_RAW,
	CLASS_COUNT,
};

/* Changes to the default fields of each class of events. All zeros are none. */
struct script_fields {
	uint32_t added[CLASS_COUNT], removed[CLASS_COUNT];
};

/* Takes "[CLASS:]FIELD,...", or with a + or - before each field. */
struct error *script_fields_parse(struct script_fields *fields, const char *text);

/* What is shown for a sample of @event: never a field that it lacks. */
uint32_t script_fields_of(const struct script_fields *fields, const struct event *event, bool with_stack);

/* All their names, with commas. The caller frees it. */
char *script_fields_list(void);
