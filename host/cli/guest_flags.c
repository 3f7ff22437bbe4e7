#include "host/cli/guest_flags.h"

#include "guestmount/agent.h"
#include "host/cli/messages.h"

#define AT(field) offsetof(struct guest_flags, field)

const struct flag guest_flag_table[] = {
	{ 0, "domain", "NAME", flag_add_text, AT(domains), "only this libvirt domain, by name, UUID or id" },
	{ 0, "connect", "URI", flag_set_text, AT(uri), "the libvirt to ask" },
	{ 0, "guest-agent", NULL, flag_set_true, AT(agent),
	  "if memory fails, ask the agent; taints the domain" },
	{ 0, "no-guest-memory", NULL, flag_set_true, AT(no_memory), "do not read guests' memory" },
	{ 0 },
};

struct error *guest_flags_find_domains(const struct guest_flags *flags, GPtrArray *uuids)
{
	for (size_t i = 0; i < flags->domains->len; i++) {
		SCOPED(domain_release) struct domain *domain = NULL;
		TRY(domain_find(flags->uri, flags->domains->pdata[i], &domain));
		if (!domain->running)
			warnings_add(&warnings_to_stderr, "the domain %s is not running yet", domain->name);
		g_ptr_array_add(uuids, g_strdup(domain->uuid));
	}
	return NULL;
}

struct error *guest_flags_find_vms(const struct guest_flags *flags, GArray **ret)
{
	g_autoptr(GPtrArray) uuids = g_ptr_array_new_with_free_func(g_free);

	TRY(guest_flags_find_domains(flags, uuids));
	*ret = hypervisors_find();
	for (guint i = (*ret)->len; uuids->len && i--;) {
		SCOPED(vm_identity_deinit)
		struct vm_identity identity = hypervisor_identify(g_array_index(*ret, int32_t, i));
		if (!vm_identity_is_among(&identity, uuids))
			g_array_remove_index(*ret, i);
	}
	return NULL;
}

static void warn_once(void *context, const char *message)
{
	struct live_guest *guest = context;

	if (!guest->warned)
		warnings_add(&warnings_to_stderr, "%s: %s", guest->label, message);
	guest->warned = true;
}

struct live_guest *live_guest_create(const struct guest_flags *flags, int32_t pid)
{
	struct live_guest *guest = g_new(struct live_guest, 1);

	*guest =
		(struct live_guest){ flags, pid, hypervisor_identify(pid), .warnings = { warn_once, guest } };
	guest->label =
		guest->identity.name ? g_strdup(guest->identity.name) : g_strdup_printf("guest/%d", pid);
	return guest;
}

void live_guest_destroy(struct live_guest *guest)
{
	linux_guest_release(&guest->linux_guest);
	vm_identity_deinit(&guest->identity);
	error_destroy(guest->agent_error);
	g_free(guest->label);
	g_free(guest);
}

static struct error *read_memory(struct live_guest *guest, struct file_source **ret)
{
	if (guest->flags->no_memory)
		return error_new("--no-guest-memory was given");
	if (!guest->linux_guest)
		TRY(linux_guest_create(guest->pid, &guest->linux_guest));
	struct error *err = linux_guest_snapshot(guest->linux_guest, &guest->warnings, ret,
						 guest->wants_insides ? &guest->insides : NULL);
	if (err)
		g_clear_pointer(&guest->linux_guest, linux_guest_destroy);
	return err;
}

struct error *live_guest_snapshot(struct live_guest *guest, struct file_source **ret)
{
	SCOPED(error_release) struct error *err = read_memory(guest, ret);

	if (!err)
		return NULL;
	if (!guest->identity.uuid || !guest->flags->agent)
		return error_new("%s. Try %s", error_message(err),
				 guest->identity.uuid ? "--guest-agent, or --guestmount"
						      : "--guest-disk, or --guestmount");
	if (!guest->agent_error)
		guest->agent_error = agent_snapshot(guest->flags->uri, guest->identity.uuid, ret);
	return guest->agent_error
		       ? error_new("%s; and %s", error_message(err), error_message(guest->agent_error))
		       : NULL;
}
