#include "host/arch/arm64/arm64.h"

#include <glib.h>

/* "KIND: HSR_EC: 0x... (NAME), ...", where only traps have a NAME. Older kernels print no KIND. */
static void find_reason(const char *printed, const char **ret_before, const char **ret_after)
{
	bool is_trap = g_str_has_prefix(printed, "TRAP") || g_str_has_prefix(printed, "HSR_EC");

	*ret_before = is_trap ? "(" : "";
	*ret_after = is_trap ? ")" : ":";
}

const struct arch_exits arm64_exits = {
	.fields = { .reason = "exit_reason|esr_ec",
		    .reason_class = "ret|idx",
		    .address = "vcpu_pc",
		    .fault_address = "hxfar",
		    .fault_error = "hsr" },
	.find_reason = find_reason,
	.halts = (const char *const[]){ "WFx", NULL },
	.windows = (const char *const[]){ NULL },
	.host_interrupts = (const char *const[]){ "IRQ", NULL },
	.nested_entries = (const char *const[]){ NULL },
};
