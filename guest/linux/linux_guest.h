/* The kernel that runs in a guest, read from its memory and offered as the files that the guest itself would
 * show. */
#pragma once

#include "guest/linux/kernel_info.h"
#include "guest/linux/resets.h"
#include "host/base/file_source.h"
#include "host/base/warnings.h"

#include <stdint.h>

#define LINUX_GUEST_LABEL "memory:" /* Before the paths of a snapshot. */

struct linux_guest;

/* The error says why no kernel was found. */
struct error *linux_guest_create(int32_t pid, struct linux_guest **ret);
void linux_guest_destroy(struct linux_guest *guest);
DEFINE_RELEASE(linux_guest)

/* proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. Trouble with the modules is a warning, as
 * is trouble with the insides, which are made only if @ret_kernel_info is not NULL. */
struct error *linux_guest_snapshot(struct linux_guest *guest, const struct warnings *warnings,
				   struct file_source **ret, struct linux_kernel_info **ret_kernel_info);

enum linux_change {
	LINUX_RUNS, /* Its clock has moved, and its modules are those of the last snapshot. */
	LINUX_STILL, /* It is idle or paused, or has been reset and the next kernel is not yet up. */
	LINUX_MODULES_CHANGED,
	LINUX_GONE,
};

/* What has happened since the last poll. It takes a few small reads for each module. */
enum linux_change linux_guest_poll(struct linux_guest *guest);

/* Its BPF programs as they are now, as program_list_read() gives them. */
GArray *linux_guest_programs(struct linux_guest *guest);

struct kernel_extent linux_guest_extent(const struct linux_guest *guest);
/* The address of _stext, which shows where this boot has put the kernel. */
uint64_t linux_guest_stext(const struct linux_guest *guest);
/* Reads the kernel or a module for as far as it is executable and resident.
 * Returns how many bytes that is. */
size_t linux_guest_read_code(struct linux_guest *guest, uint64_t gva, uint8_t *buffer, size_t size);

uint64_t linux_guest_bytes_read(const struct linux_guest *guest);
