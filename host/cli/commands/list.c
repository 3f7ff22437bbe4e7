#include "guest/memory/hypervisor_memory.h"
#include "guest/vm/inspection.h"
#include "guestmount/domains.h"
#include "host/base/text.h"
#include "host/cli/commands.h"
#include "host/cli/flags/guest_flags.h"
#include "host/cli/messages.h"
#include "host/output/json_values.h"
#include "host/output/listing.h"
#include "host/system/display_names.h"

#include <errno.h>
#include <inttypes.h>

struct list_flags {
	const char *format;
	bool verbose;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	TRY(flag_choose(value, (const char *[]){ "text", "csv", "json", NULL }, &(unsigned){ 0 }));
	return flag_set_text(flag, value, field);
}

static const struct flag list_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, offsetof(struct list_flags, format), "text, csv or json" },
	{ 'v', "verbose", NULL, flag_set_true, offsetof(struct list_flags, verbose),
	  "say how much memory was read" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof list [--format text|csv|json] [FLAGS]",
	.description = "Lists the KVM guests on this host, whichever hypervisor runs them, and says\n"
		       "where each one's kernel symbols would come from.",
};

static json_t *printable(const char *text)
{
	g_autofree char *shown = text ? text_printable(text) : NULL;
	return shown ? json_string(shown) : json_null();
}

static json_t *memory_mib(int32_t pid, const struct domain *domain)
{
	uint64_t bytes = domain ? domain->memory_bytes : hypervisor_memory_size(pid);

	return bytes ? json_count(bytes >> 20) : json_null();
}

/* A libvirt that hangs is waited for once: *@hang then says so. */
static struct domain *find_domain(const char *uri, const struct vm_identity *identity, struct error **hang)
{
	struct domain *domain = NULL;
	SCOPED(error_release)
	struct error *err = identity->uuid && !*hang
				    ? domain_find_running(uri, identity->name, identity->uuid, &domain)
				    : NULL;

	if (err && error_code(err) == ETIMEDOUT) {
		*hang = TAKE(err);
		warnings_add(&warnings_to_stderr, "guests' disks and agents are not known: %s",
			     error_message(*hang));
	}
	return domain;
}

static json_t *describe_guest(struct inspector *inspector, const struct guest_options *flags, int32_t pid,
			      bool verbose, struct error **hang)
{
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(pid);
	SCOPED(domain_release) struct domain *domain = find_domain(flags->uri, &identity, hang);
	struct vm_options options = { .libvirt_uri = flags->uri,
				      .wants_stacks = true,
				      .no_memory = flags->no_memory,
				      .may_ask_agent = flags->agent && !*hang,
				      .warnings = &warnings_to_stderr };
	gint64 start_us = g_get_monotonic_time();
	SCOPED(inspection_deinit) struct inspection guest = inspection_make(inspector, options, pid, false);
	g_autofree char *display_name = display_name_find(pid, identity.name);
	const char *uuid = domain ? domain->uuid : identity.uuid ? identity.uuid : identity.firmware_uuid;
	bool has_disk = domain && domain->disks->len && !domain->skips_boot_disk;
	g_autofree char *symbols = guest.source ? g_strndup(guest.source, strcspn(guest.source, ":"))
						: g_strdup(has_disk ? "disk" : "none");

	if (verbose && g_str_equal(symbols, "memory"))
		message_print("%s: read %" PRIu64 " bytes of its memory in %.2f s", guest.label,
			      guest.bytes_read, (double)(g_get_monotonic_time() - start_us) / 1e6);
	return json_pack("{so si so so so so so so so so so}", "name", printable(guest.label), "pid", pid,
			 "vcpus", json_count(hypervisor_count_vcpus(pid)), "memory_mib",
			 memory_mib(pid, domain), "kernel", printable(guest.release), "symbols",
			 printable(symbols), "uuid", printable(uuid), "problem",
			 printable(guest.problem ? guest.problem : guest.limit), "skipped_disks",
			 printable(domain ? domain->skipped : NULL), "id", printable(identity.id),
			 "display_name", printable(display_name));
}

static void write_remark(json_t *guest, const char *key)
{
	const char *remark = json_string_value(json_object_get(guest, key));

	if (remark)
		printf("\n%s: %s.\n", json_string_value(json_object_get(guest, "name")), remark);
}

static void write_text(json_t *guests)
{
	size_t index;
	json_t *guest;

	if (!json_array_size(guests))
		return;
	listing_write_text(
		"name", guests,
		(const char *[]){ "name", "pid", "vcpus", "memory_mib", "kernel", "symbols", NULL }, stdout);
	listing_write_other_names(guests, stdout);
	json_array_foreach (guests, index, guest) {
		write_remark(guest, "problem");
		write_remark(guest, "skipped_disks");
	}
}

static struct error *run(const struct guest_options *guest_flags, const struct list_flags *flags)
{
	g_autoptr(GArray) pids = NULL;
	json_auto_t *guests = json_array();
	SCOPED(error_release) struct error *hang = NULL;
	SCOPED(inspector_deinit) struct inspector inspector = { 0 };

	TRY(guest_options_find_vms(guest_flags, &warnings_to_stderr, &pids));
	for (size_t i = 0; i < pids->len; i++) {
		int32_t pid = g_array_index(pids, int32_t, i);
		json_auto_t *guest = describe_guest(&inspector, guest_flags, pid, flags->verbose, &hang);
		/* It may have ended meanwhile, as one does that only tries whether KVM works. */
		if (hypervisor_has_vm(pid, SIZE_MAX))
			json_array_append(guests, guest);
	}
	if (inspector.no_bpf)
		warnings_add(&warnings_to_stderr, "guests' samples will have no stacks or processes: %s",
			     error_message(inspector.no_bpf));
	if (!json_array_size(guests))
		message_print("no running VM was found%s", geteuid() ? "; other users' VMs need root" : "");
	if (g_str_equal(flags->format, "json"))
		json_write_document(json_incref(guests), stdout);
	else if (g_str_equal(flags->format, "csv"))
		listing_write_csv(guests,
				  (const char *[]){ "name", "pid", "vcpus", "memory_mib", "kernel", "symbols",
						    "uuid", "problem", "skipped_disks", "id", "display_name",
						    NULL },
				  stdout);
	else
		write_text(guests);
	return fflush(stdout) ? error_new("cannot write the output") : NULL;
}

int command_list(char **argv)
{
	g_autoptr(GPtrArray) domains = g_ptr_array_new();
	struct guest_options guests = { domains };
	struct list_flags flags = { .format = "text" };
	const struct flag_group groups[] = {
		{ "Output", list_flag_table, &flags },
		{ "Guests", guest_flag_table, &guests },
		{ 0 },
	};

	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&guests, &flags)) : status;
}
