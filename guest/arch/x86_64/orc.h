/* Copies of the tables by which an x86-64 Linux kernel unwinds itself and its modules. */
#pragma once

#include "guest/memory/paging.h"

/* What an offset counts from, by the kernel's numbers before Linux 7.1. */
enum orc_base {
	ORC_UNDEFINED,
	ORC_CALLER_SP,
	ORC_DX,
	ORC_DI,
	ORC_BP,
	ORC_SP,
	ORC_R10,
	ORC_R13,
	ORC_AT_BP, /* The word at the frame pointer plus the offset. */
	ORC_AT_SP, /* The word at the stack pointer, plus the offset. */
	ORC_AX,
};

enum orc_frame {
	ORC_UNKNOWN,
	ORC_OUTERMOST,
	ORC_CALL,
	ORC_REGISTERS, /* A whole struct pt_regs. */
	ORC_INTERRUPT, /* Only the five words that the CPU pushes. */
};

struct orc_rule {
	enum orc_frame frame;
	enum orc_base sp_base, bp_base;
	int16_t sp_offset, bp_offset;
};

struct orc_tables {
	GArray *tables;
	size_t size, tried; /* Counts of rules: those that were read, and all that were asked for. */
	bool is_old; /* The encoding before Linux 6.4. */
	bool is_renumbered; /* From Linux 7.1 the bases have other numbers. */
	bool uses_frame_pointers; /* The kernel has no ORC: CONFIG_UNWINDER_FRAME_POINTER. */
};

struct orc_location {
	uint64_t code_gva, code_size, addresses_gva, rules_gva, count;
};

void orc_tables_init(struct orc_tables *orc);
void orc_tables_deinit(struct orc_tables *orc);

/* The kernel's own comes first. A table that cannot be read, or is of an unknown kind, is left out. */
void orc_tables_add(struct orc_tables *orc, struct page_walker *space, const struct orc_location *location);

struct orc_rule orc_tables_find(const struct orc_tables *orc, uint64_t address);
