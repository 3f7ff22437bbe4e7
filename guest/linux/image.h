/*
 * What a running Linux kernel's read-only data says: its symbols, version, build id and structure layouts.
 * Reading and decoding that is most of a worker's start. So the answers are kept as findings, and the next
 * worker that meets the same build at the same address reads the tables only for a question that is new.
 */
#pragma once

#include "guest/arch/guest_arch.h"
#include "guest/linux/modules.h"
#include "host/base/build_id.h"

struct linux_image {
	const struct guest_arch *arch;
	struct page_walker *space; /* Borrowed. */
	struct findings *findings;
	enum {
		TABLES_UNREAD,
		TABLES_BEING_READ,
		TABLES_READ
	} state;
	bool has_gaps; /* Some of the tables' pages may have been missed, so nothing is kept. */
	struct error *no_tables; /* Why they could not be read for a new question, or NULL. */
	struct kallsyms_list kallsyms; /* Of the kernel proper. Empty until the tables are read. */
	struct kallsyms_list module_symbols; /* The caller adds these. */
	struct kallsyms_list variables; /* Those that were found in other ways, if kallsyms has none. */
	char *version; /* As in /proc/version, or NULL. */
	GBytes *notes; /* As in /sys/kernel/notes, or NULL. */
	uint64_t start_gva; /* The lowest mapped address: it changes with KASLR's offset. */
	uint64_t stext_gva, end_gva; /* The second lies past all of the image's code, init code too. */
	uint64_t jiffies_gva, modules_gva; /* 0 if kallsyms lacks variables. */
	struct linux_types *types; /* Or NULL. */
	struct error *no_types; /* Why, until @no_modules takes it over. */
	struct module_layout module_layout;
	struct error *no_modules; /* Why they cannot be read, or NULL. */
};

/* @keeper keeps the findings. It may be NULL. */
struct error *linux_image_create(const struct guest_arch *arch, struct page_walker *space,
				 struct link *keeper, struct linux_image **ret);
void linux_image_destroy(struct linux_image *image);
DEFINE_RELEASE(linux_image)

/* After the last question: keeps the findings, or says why some answers were wrongly "none". */
struct error *linux_image_finish(struct linux_image *image);

/* Reads the tables, if they are not read yet. */
struct kallsyms_list *linux_image_kallsyms(struct linux_image *image);

/* Appends to @out what it makes of @list. */
typedef void symbol_digester(const struct kallsyms_list *list, GArray *out, const void *context);
/* Fills the empty @out. It calls @digest for the kernel proper, unless its result is among the findings as
 * @name; then for the modules. */
void linux_image_digest(struct linux_image *image, const char *name, symbol_digester *digest,
			const void *context, GArray *out);

/* The address of a function or a variable of the kernel proper, or 0. */
uint64_t linux_image_symbol(struct linux_image *image, const char *name);
struct build_id linux_image_build_id(const struct linux_image *image);

/* The longest run of pages that can be neither written nor executed. While the kernel boots, all of the
 * image. */
size_t linux_image_find_rodata(const struct guest_arch *arch, struct page_walker *space, uint64_t start_gva,
			       uint64_t *ret_gva);
