#include "host/cli/flags/symbol_flags.h"

#include "guestmount/disks.h"

#define AT(field) offsetof(struct source_options, field)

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
	struct source_options *flags = settings;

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
	{ 0, "guest-elf", "FILE", flag_set_text, AT(guest_elf), "the ELF that they are, as FILE[@ADDRESS]" },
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

void symbol_flags_deinit(struct source_options *options)
{
	g_clear_pointer(&options->disks, g_ptr_array_unref);
}
