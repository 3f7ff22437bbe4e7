/* The Linux kernel that runs in a guest, read from its memory. */
#pragma once

#include "guest/linux/kernel_info.h"
#include "guest/linux/resets.h"
#include "host/base/file_source.h"
#include "host/base/warnings.h"
#include "host/symbols/kernel/kernel_symbols.h"

#include <stdint.h>

#define LINUX_GUEST_LABEL "memory:" /* Before the paths of its files, in messages. */

struct linux_guest;

/*
 * Borrows @ram, and chooses its slots if KVM's are not known. The error says why no kernel was found.
 * @keeper keeps findings for the next worker, and may be NULL.
 */
struct error *linux_guest_open(struct guest_ram *ram, struct link *keeper, struct linux_guest **ret);
void linux_guest_destroy(struct linux_guest *guest);
DEFINE_RELEASE(linux_guest)

/* For the symbols and kernel infos that are made from now on. */
void linux_guest_want(struct linux_guest *guest, struct survey_extras extras);

/*
 * The symbols of the kernel and its modules. Trouble with the modules is only a warning. @ret_info may be
 * NULL.
 */
struct error *linux_guest_symbols(struct linux_guest *guest, const struct warnings *warnings,
				  struct kernel_symbols **ret, struct linux_kernel_info **ret_info);
/* The same as the guest's own files: proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. */
struct error *linux_guest_files(struct linux_guest *guest, const struct warnings *warnings,
				struct file_source **ret);

enum linux_change {
	LINUX_RUNS, /* Its jiffies have moved, and its modules are those whose symbols were last read. */
	LINUX_STILL, /* It is idle or paused, or has been reset and the next kernel is not yet up. */
	LINUX_MODULES_CHANGED,
	LINUX_GONE,
};

/* What has happened since the last poll. It takes one read for each module. */
enum linux_change linux_guest_poll(struct linux_guest *guest);

void linux_guest_add_sample(struct linux_guest *guest, uint64_t ip);
/* Its BPF programs as program_list_read() gives them, its sampled thunks, and the aliases of its own code. */
GArray *linux_guest_programs(struct linux_guest *guest);

struct kernel_extent linux_guest_extent(const struct linux_guest *guest);
/* The address of _stext, which shows where this boot has put the kernel. */
uint64_t linux_guest_stext(const struct linux_guest *guest);
/* Reads the kernel or a module for as far as it is executable and resident.
 * Returns how many bytes that is. */
size_t linux_guest_read_code(struct linux_guest *guest, uint64_t gva, uint8_t *buffer, size_t size);
