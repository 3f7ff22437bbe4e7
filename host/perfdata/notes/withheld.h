/* The mark on a sample of kvm_pio or kvm_mmio whose value the recorder has replaced with 0. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
	MISC_VALUE_WITHHELD = 1 << 13, /* In the record's header. The kernel sets this bit on no sample. */
};

/* A copy of a sample's printed @fields in which a withheld value cannot pass for 0. The caller frees it. */
static inline char *withheld_mark(const char *fields, uint16_t misc)
{
	GString *text = g_string_new(fields);

	if (misc & MISC_VALUE_WITHHELD)
		g_string_replace(text, " val 0x0", " val [withheld]", 1);
	return g_string_free(text, FALSE);
}
