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

const struct reason *causes_reason(struct causes *causes, const struct traces *traces, struct trace exit,
				   const struct exit_details *details)
{
	const struct arch_exits *arch = traces->arch;
	uint64_t code[] = { trace_get(exit, FIELD_REASON) - details->reason_flags,
			    trace_get(exit, FIELD_REASON_CLASS) << 1 | details->is_host_interrupt };
	uint32_t id = intern_add_sized(&causes->reason_codes, code, G_N_ELEMENTS(code));

	if (id < causes->reasons->len)
		return causes->reasons->pdata[id];
	const char *text =
		tracing_format_fields(traces->tracing, exit.record->event, exit.record->sample.raw, NULL);
	const char *before, *after;
	arch->find_reason(text, &before, &after);
	g_autofree char *printed = text_between(text, before, after);
	g_autofree char *number = g_strdup_printf("0x%" PRIx64, code[0]);
	if (printed && details->reason_flags)
		g_strdelimit(g_strchug(printed), " ", '\0');
	const char *name = text_intern(causes->strings, printed ? g_strstrip(printed) : number);
	bool is_from_host = details->is_host_interrupt || g_strv_contains(arch->host_interrupts, name);
	g_autofree char *mark = g_strdup_printf("[exit: %s]", name);
	struct reason reason = { name,
				 text_intern(causes->strings, mark),
				 g_strv_contains(arch->halts, name),
				 is_from_host,
				 is_from_host || g_strv_contains(arch->windows, name),
				 g_strv_contains(arch->nested_entries, name) };
	g_ptr_array_add(causes->reasons, g_memdup2(&reason, sizeof(reason)));
	return causes->reasons->pdata[id];
}

uint32_t causes_add(struct causes *causes, const struct cause *cause)
{
	uint32_t small = cause->access.device << 3 | cause->handler << 1 | cause->access.is_write;
	uint64_t key[] = { (uintptr_t)cause->reason, cause->access.address,
			   intern_pair((uint32_t)cause->vcpu, small) };

	return 1 + intern_add_sized(&causes->table, key, G_N_ELEMENTS(key));
}

struct cause causes_at(const struct causes *causes, uint32_t number)
{
	const uint64_t *key = intern_row(&causes->table, number - 1);

	return (struct cause){ intern_pointer(key[0]),
			       { (enum device)(key[2] >> 3 & 7), key[2] & 1, key[1] },
			       (enum handler)(key[2] >> 1 & 3),
			       (int32_t)(key[2] >> 32) };
}
