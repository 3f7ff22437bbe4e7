/* Where names may come from, besides the recording itself. The command line owns all of it. */
#pragma once

#include "host/base/warnings.h"
#include "host/machine/guest_elf.h"
#include "host/symbols/kernel/kernel_symbols.h"
#include "host/symbols/preloads.h"

/* Guests' files from their disks: see guestmount/disks.h. All of the functions are set, or none. */
struct guest_disks {
	struct file_source *(*open)(void *context, int32_t pid);
	void *context;
	struct error *(*open_copies)(void *context, int32_t pid, struct file_source **ret);
	void (*add_domain)(void *context, int32_t pid, const char *uri, const char *name, const char *uuid);
	bool (*give_up)(void *context);
	bool are_given; /* By --guest-disk. */
};

/* The files that a process of the host sees, where it has a mount namespace or root of its own. */
struct process_files {
	const struct file_source *root; /* NULL if the process has kvmprof's own root. */
	int32_t inner_pid; /* The pid in the process's own namespace. */
	uid_t owner;
};

struct process_finder {
	/* Returns false if the process is gone. The root lives as long as the finder. */
	bool (*find)(void *context, const struct process *process, struct process_files *ret);
	void *context;
	/* A descriptor of the file that @pid maps as @path, even if that has been deleted or replaced. Or -1.
	 */
	int (*open_mapped)(void *context, int32_t pid, const char *path);
};

/* From $APP_ABI, $APK_PATH, $NDK_ROOT and $APP_PLATFORM. Any may be NULL. */
struct android_paths {
	const char *abi, *apk, *ndk, *platform;
};

struct symbol_sources {
	struct search_path host;
	bool host_root_is_given; /* By --symfs: the user vouches for its files. */
	bool guests_may_download; /* By --guest-debuginfod. */
	const struct kernel_symbols *host_kernel; /* From flags, or NULL. */
	const struct kernel_symbols *default_guest_kernel; /* From flags, or NULL. */
	struct given_elf {
		char *path; /* Absolute, or NULL. */
		struct load_address address;
		struct note *note;
	} guest_elf; /* By --guest-elf. */
	const struct file_source *guestmount; /* Or NULL. */
	struct guest_disks disks; /* Optional. */
	struct process_finder processes; /* Optional. */
	struct android_paths android;
	struct preloads *preloads; /* For the host's search path. Optional. */
	const struct warnings *warnings, *details; /* Details are for -v. */
};

/* The root of one guest under --guestmount, by pid or else by @name, which may be NULL.
 * NULL if it has none. */
struct error *sources_enter_guest(const struct symbol_sources *sources, int32_t pid, const char *name,
				  struct file_source **ret);

/* NULL if nothing is known of the guest's disks. It costs little: none is read until a file is wanted. */
static inline struct file_source *sources_open_disks(const struct symbol_sources *sources, int32_t pid)
{
	return sources->disks.open ? sources->disks.open(sources->disks.context, pid) : NULL;
}
