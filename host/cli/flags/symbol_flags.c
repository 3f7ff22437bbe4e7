#include "host/cli/flags/symbol_flags.h"

#include "guestmount/directory.h"
#include "guestmount/disks.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/cli/messages.h"
#include "host/session/process_roots.h"

#define DEFAULT_DISK_TIME_NS (60 * SECOND_NS)
#define AT(field) offsetof(struct symbol_flags, field)

static struct error *add_disk(const struct flag *flag, const char *value, void *field)
{
	GPtrArray **disks = field;
	struct disk *disk;

	TRY(disk_parse(value, &disk));
	if (!*disks)
		*disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_destroy);
	g_ptr_array_add(*disks, disk);
	return NULL;
}

static struct error *set_disk_time(const struct flag *flag, const char *value, void *settings)
{
	struct symbol_flags *flags = settings;

	flags->has_disk_time = true;
	flags->disk_time_ns = 0;
	return g_regex_match_simple("^0+(\\.0*)?(ms|s|m|h)?$", value, G_REGEX_RAW, 0)
		       ? NULL
		       : flag_set_seconds(flag, value, &flags->disk_time_ns);
}

const struct flag symbol_flag_table[] = {
	{ 0, "guestmount", "DIR", flag_set_text, AT(guestmount), "DIR/PID or DIR/NAME is each guest's root" },
	{ 0, "guestkallsyms", "FILE", flag_set_text, AT(guest.kallsyms),
	  "/proc/kallsyms of guests with no other source" },
	{ 0, "guestmodules", "FILE", flag_set_text, AT(guest.modules), "their /proc/modules" },
	{ 0, "guestvmlinux", "FILE", flag_set_text, AT(guest.vmlinux), "their vmlinux or vmlinuz" },
	{ 0, "guest-disk", "IMAGE", add_disk, AT(disks), "a disk of theirs, as IMAGE[,format=FORMAT]" },
	{ 0, "disk-time", "SECONDS", set_disk_time, 0, "for guests' disks in all (60); 0 opens none" },
	{ 0, "guest-debuginfod", NULL, flag_set_true, AT(guest_debuginfod),
	  "ask DEBUGINFOD_URLS for guests' files too" },
	{ 0, "guest-code", NULL, flag_set_true, AT(guest_code), "guests run their hypervisor's own code" },
	{ 0, "kallsyms", "FILE", flag_set_text, AT(host.kallsyms), "the host's /proc/kallsyms" },
	{ 'k', "vmlinux", "FILE", flag_set_text, AT(host.vmlinux), "the host's vmlinux" },
	{ 0, "symfs", "DIR", flag_set_text, AT(symfs), "look for the host's files under DIR" },
	{ 0, "buildid-dir", "DIR", flag_set_text, AT(cache_path), "the build-id cache (~/.debug)" },
	{ 'v', "verbose", NULL, flag_set_true, AT(verbose), "say where names come from" },
	{ 0 },
};

static struct file_source *open_disks(void *disks, int32_t pid)
{
	return disks_open(disks, pid);
}

static struct error *open_copies(void *disks, int32_t pid, struct file_source **ret)
{
	return disks_open_copies(disks, pid, ret);
}

static void add_domain(void *disks, int32_t pid, const char *uri, const char *name, const char *uuid)
{
	disks_add_domain(disks, pid, uri, name, uuid);
}

static bool give_up(void *disks)
{
	return disks_give_up(disks);
}

char *build_id_cache_path(const char *given)
{
	given = given ? given : g_getenv("PERF_BUILDID_DIR");
	return given && *given ? g_strdup(given) : g_build_filename(g_get_home_dir(), ".debug", NULL);
}

struct error *symbol_flags_open(struct symbol_flags *flags)
{
	g_autofree char *cache_path = build_id_cache_path(flags->cache_path);

	TRY(directory_source_create(flags->symfs ? flags->symfs : "/", &flags->host_root));
	error_destroy(directory_source_create(cache_path, &flags->cache));
	if (flags->guestmount) {
		io_allow_many_files(); /* Each guest's directory is held open. */
		TRY(error_wrap(directory_source_create(flags->guestmount, &flags->guest_tree),
			       "--guestmount"));
	}
	flags->host.search_path =
		(struct search_path){ flags->host_root, flags->cache, true, &warnings_to_stderr };
	flags->guest.search_path = flags->host.search_path;
	flags->guest.search_path.may_download = flags->guest_debuginfod;
	TRY(kernel_files_read_paths(&flags->host, &flags->host_kernel));
	TRY(kernel_files_read_paths(&flags->guest, &flags->guest_kernel));
	flags->process_roots = process_roots_create();
	flags->disk_reader =
		disks_create(flags->disks, flags->has_disk_time ? flags->disk_time_ns : DEFAULT_DISK_TIME_NS,
			     &notices_to_stderr, &warnings_to_stderr);
	flags->sources = (struct symbol_sources){
		.host = flags->host.search_path,
		.guests_may_download = flags->guest_debuginfod,
		.host_root_is_given = flags->symfs != NULL,
		.host_kernel = flags->host_kernel,
		.default_guest_kernel = flags->guest_kernel,
		.guestmount = flags->guest_tree,
		.disks = { open_disks, flags->disk_reader, open_copies, add_domain, give_up,
			   flags->disks != NULL },
		.processes = process_roots_finder(flags->process_roots),
		.android = { g_getenv("APP_ABI"), g_getenv("APK_PATH"), g_getenv("NDK_ROOT"),
			     g_getenv("APP_PLATFORM") },
		.warnings = &warnings_to_stderr,
		.details = flags->verbose ? &notices_to_stderr : &warnings_to_nowhere,
	};
	flags->sources.preloads = preloads_create(&flags->sources.host, flags->sources.warnings);
	return NULL;
}

void symbol_flags_deinit(struct symbol_flags *flags)
{
	preloads_destroy(flags->sources.preloads);
	kernel_symbols_destroy(flags->host_kernel);
	kernel_symbols_destroy(flags->guest_kernel);
	file_source_destroy(flags->host_root);
	file_source_destroy(flags->cache);
	file_source_destroy(flags->guest_tree);
	process_roots_destroy(flags->process_roots);
	disks_destroy(flags->disk_reader);
	g_clear_pointer(&flags->disks, g_ptr_array_unref);
}
