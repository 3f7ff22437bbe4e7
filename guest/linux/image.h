/* What a running Linux kernel's read-only data says: its symbols, version, build id and structure layouts. */
#pragma once

#include "guest/linux/modules.h"

struct linux_image {
	GString *kallsyms; /* The kernel's own lines. */
	char *version; /* As in /proc/version, or NULL. */
	GBytes *notes; /* As in /sys/kernel/notes, or NULL. */
	uint64_t start_gva; /* The lowest mapped address: the slide shows in it. */
	uint64_t stext_gva, end_gva; /* The second is the end of all its code, with that for booting. */
	uint64_t jiffies_gva, modules_gva; /* 0 if kallsyms lacks variables. */
	struct btf *types; /* Or NULL. */
	struct module_layout module_layout;
	struct error *no_modules; /* Why they cannot be read, or NULL. */
};

struct error *linux_image_create(struct kernel_space *space, struct linux_image **ret);
void linux_image_destroy(struct linux_image *image);
DEFINE_RELEASE(linux_image)

uint64_t linux_image_find_start(struct kernel_space *space);
/* The longest run of pages that can be neither written nor executed. While the kernel boots, all of the
 * image. */
size_t linux_image_find_constants(struct kernel_space *space, uint64_t *ret_gva);
