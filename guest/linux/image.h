/* What a running Linux kernel's read-only data says: its symbols, version, build id and structure layouts. */
#pragma once

#include "guest/arch/guest_arch.h"
#include "guest/linux/modules.h"
#include "host/base/build_id.h"

struct linux_image {
	const struct guest_arch *arch;
	struct kallsyms_list kallsyms; /* Of the kernel proper. The caller may add its modules'. */
	struct kallsyms_list variables; /* Those that were found in other ways, if kallsyms has none. */
	char *version; /* As in /proc/version, or NULL. */
	GBytes *notes; /* As in /sys/kernel/notes, or NULL. */
	uint64_t start_gva; /* The lowest mapped address: it changes with KASLR's offset. */
	uint64_t stext_gva, end_gva; /* The second lies past all of the image's code, init code too. */
	uint64_t jiffies_gva, modules_gva; /* 0 if kallsyms lacks variables. */
	struct btf *types; /* Or NULL. */
	struct module_layout module_layout;
	struct error *no_modules; /* Why they cannot be read, or NULL. */
};

struct error *linux_image_create(const struct guest_arch *arch, struct page_walker *space,
				 struct linux_image **ret);
void linux_image_destroy(struct linux_image *image);
DEFINE_RELEASE(linux_image)

/* The address of a function or a variable of the kernel proper, or 0. */
uint64_t linux_image_symbol(const struct linux_image *image, const char *name);
struct build_id linux_image_build_id(const struct linux_image *image);

/* The longest run of pages that can be neither written nor executed. While the kernel boots, all of the
 * image. */
size_t linux_image_find_rodata(const struct guest_arch *arch, struct page_walker *space, uint64_t start_gva,
			       uint64_t *ret_gva);
