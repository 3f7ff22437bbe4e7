#include "host/session/opened_sources.h"

#include "guestmount/disks.h"
#include "guestmount/timed_directory.h"
#include "host/base/clock.h"
#include "host/base/directory_source.h"
#include "host/base/io.h"
#include "host/session/given_elf.h"
#include "host/session/process_roots.h"

#define DEFAULT_DISK_TIME_NS (60 * SECOND_NS)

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

struct disk_budget *source_options_create_budget(const struct source_options *options)
{
	return disk_budget_create(options->has_disk_time ? options->disk_time_ns : DEFAULT_DISK_TIME_NS);
}

char *build_id_cache_path(const char *given)
{
	given = given ? given : g_getenv("PERF_BUILDID_DIR");
	return given && *given ? g_strdup(given) : g_build_filename(g_get_home_dir(), ".debug", NULL);
}

static struct error *open_guest_tree(struct opened_sources *opened, const struct warnings *warnings)
{
	const char *path = opened->options.guestmount;

	if (!path)
		return NULL;
	io_allow_many_files(); /* Each guest's directory is held open. */
	return error_wrap(opened->options.is_recording
				  ? timed_directory_create(path, warnings, &opened->guest_tree)
				  : directory_source_create(path, &opened->guest_tree),
			  "--guestmount");
}

struct error *opened_sources_init(struct opened_sources *opened, const struct source_options *given,
				  const struct message_sinks *sinks)
{
	g_autofree char *cache_path = build_id_cache_path(given->cache_path);
	struct source_options *options = &opened->options;

	*opened = (struct opened_sources){ *given };
	TRY(directory_source_create(options->symfs ? options->symfs : "/", &opened->host_root));
	error_destroy(directory_source_create(cache_path, &opened->cache));
	TRY(open_guest_tree(opened, sinks->warnings));
	options->host.search_path =
		(struct search_path){ opened->host_root, opened->cache, true, sinks->warnings };
	options->guest.search_path = options->host.search_path;
	options->guest.search_path.may_download = options->guest_debuginfod;
	TRY(given_elf_init(&opened->sources.guest_elf, options->guest_elf, &options->guest.vmlinux));
	TRY(kernel_files_read_paths(&options->host, &opened->host_kernel));
	TRY(kernel_files_read_paths(&options->guest, &opened->guest_kernel));
	opened->process_roots = process_roots_create();
	if (!options->disk_budget)
		options->disk_budget = opened->own_budget = source_options_create_budget(options);
	opened->disk_reader =
		disks_create(options->disks, options->disk_budget, sinks->notices, sinks->warnings);
	opened->sources = (struct symbol_sources){
		.host = options->host.search_path,
		.guests_may_download = options->guest_debuginfod,
		.host_root_is_given = options->symfs != NULL,
		.host_kernel = opened->host_kernel,
		.default_guest_kernel = opened->guest_kernel,
		.guest_elf = opened->sources.guest_elf,
		.guestmount = opened->guest_tree,
		.disks = { open_disks, opened->disk_reader, open_copies, add_domain, give_up,
			   options->disks != NULL },
		.processes = process_roots_finder(opened->process_roots),
		.android = { g_getenv("APP_ABI"), g_getenv("APK_PATH"), g_getenv("NDK_ROOT"),
			     g_getenv("APP_PLATFORM") },
		.warnings = sinks->warnings,
		.details = options->verbose ? sinks->notices : &warnings_to_nowhere,
	};
	opened->sources.preloads = preloads_create(&opened->sources.host, opened->sources.warnings);
	return NULL;
}

/* Two processes that asked the same directory helper would take each other's answers. */
struct error *opened_sources_unshare(struct opened_sources *opened)
{
	g_clear_pointer(&opened->guest_tree, file_source_destroy);
	struct error *err = open_guest_tree(opened, opened->sources.warnings);

	opened->sources.guestmount = opened->guest_tree;
	return err;
}

void opened_sources_deinit(struct opened_sources *opened)
{
	preloads_destroy(opened->sources.preloads);
	given_elf_deinit(&opened->sources.guest_elf);
	kernel_symbols_destroy(opened->host_kernel);
	kernel_symbols_destroy(opened->guest_kernel);
	file_source_destroy(opened->host_root);
	file_source_destroy(opened->cache);
	file_source_destroy(opened->guest_tree);
	process_roots_destroy(opened->process_roots);
	disks_destroy(opened->disk_reader);
	disk_budget_release(&opened->own_budget);
}
