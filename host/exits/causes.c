#include "host/exits/causes.h"

#include "host/base/text.h"

#include <inttypes.h>

void causes_init(struct causes *causes, GStringChunk *strings)
{
	causes->strings = strings;
	causes->reasons = g_ptr_array_new_with_free_func(g_free);
	intern_init(&causes->reason_codes, 2, 0);
	intern_init(&causes->table, 3, 0);
}

void causes_deinit(struct causes *causes)
{
	g_ptr_array_unref(causes->reasons);
	intern_deinit(&causes->reason_codes);
	intern_deinit(&causes->table);
}

static char *text_between(const char *text, const char *before, const char *after)
{
	const char *start = strstr(text, before), *end = start ? strstr(start + strlen(before), after) : NULL;

	return end && end > start + strlen(before)
		       ? g_strndup(start + strlen(before), (size_t)(end - start) - strlen(before))
		       : NULL;
}

/* x86 prints "... reason NAME rip ...". arm64 prints "KIND: HSR_EC: 0x... (NAME), ...", where only traps have
 * names. */
static char *read_name(const char *text)
{
	if (!strstr(text, "HSR_EC"))
		return text_between(text, "reason ", " rip ");
	return g_str_has_prefix(text, "TRAP") || g_str_has_prefix(text, "HSR_EC")
		       ? text_between(text, "(", ")")
		       : text_between(text, "", ":");
}

const struct reason *causes_reason(struct causes *causes, struct tracing *tracing, struct trace exit)
{
	static const char *const halts[] = { "HLT", "hlt", "idle-halt", "WFx", "vmgexit_ap_hlt_loop", NULL };
	static const char *const from_host[] = { "EXTERNAL_INTERRUPT", "interrupt", "nmi", "IRQ", NULL };
	static const char *const entries[] = { "vmrun", "VMLAUNCH", "VMRESUME", NULL };
	uint64_t code[] = { trace_get(exit, FIELD_REASON),
			    trace_get(exit, trace_has(exit, FIELD_ISA) ? FIELD_ISA : FIELD_ARM_KIND) };
	uint32_t id = intern_add(&causes->reason_codes, code);

	if (id < causes->reasons->len)
		return causes->reasons->pdata[id];
	g_autofree char *printed =
		read_name(tracing_format_fields(tracing, exit.record->event, exit.record->sample.raw, NULL));
	g_autofree char *number = g_strdup_printf("0x%" PRIx64, code[0]);
	const char *name = text_intern(causes->strings, printed ? g_strstrip(printed) : number);
	g_autofree char *mark = g_strdup_printf("[exit: %s]", name);
	struct reason reason = { name, text_intern(causes->strings, mark), g_strv_contains(halts, name),
				 g_strv_contains(from_host, name), g_strv_contains(entries, name) };
	g_ptr_array_add(causes->reasons, g_memdup2(&reason, sizeof(reason)));
	return causes->reasons->pdata[id];
}

uint32_t causes_add(struct causes *causes, const struct cause *cause)
{
	uint32_t small = cause->access.device << 3 | cause->handler << 1 | cause->access.is_write;
	uint64_t key[] = { (uintptr_t)cause->reason, cause->access.address,
			   intern_pair((uint32_t)cause->vcpu, small) };

	return 1 + intern_add(&causes->table, key);
}

struct cause causes_at(const struct causes *causes, uint32_t number)
{
	const uint64_t *key = intern_row(&causes->table, number - 1);

	return (struct cause){ intern_pointer(key[0]),
			       { (enum device)(key[2] >> 3 & 3), key[2] & 1, key[1] },
			       (enum handler)(key[2] >> 1 & 3),
			       (int32_t)(key[2] >> 32) };
}
