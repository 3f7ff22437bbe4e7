#include "host/cli/flags/guest_flags.h"

#include "guestmount/agent.h"
#include "host/base/clock.h"
#include "host/cli/messages.h"

#include <errno.h>

#define AT(field) offsetof(struct guest_flags, field)
#define AGENT_OF(guest) \
	(&(struct agent_address){ (guest)->flags->uri, (guest)->identity.name, (guest)->identity.uuid })

/* The guest logs each request to its agent. One that is not answered holds a thread up for 10 s. */
#define AGENT_REST_NS (2 * SECOND_NS)
#define SILENT_AGENT_REST_NS (30 * SECOND_NS)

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
		g_autofree char *key = vm_key(*domain->hwuuid ? domain->hwuuid : domain->uuid, domain->name);
		if (!domain->is_kvm)
			return error_new("the domain %s does not use KVM: its type is not 'kvm'",
					 domain->name);
		TRY(domain->running ? hypervisor_expect(key, domain->name) : NULL);
		if (!domain->running)
			warnings_add(&warnings_to_stderr, "the domain %s is not running yet", domain->name);
		g_ptr_array_add(uuids, TAKE(key));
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
	g_free(guest->agent_boot);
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
						 guest->wants_kernel_info ? &guest->info : NULL);
	if (err)
		g_clear_pointer(&guest->linux_guest, linux_guest_destroy);
	return err;
}

static void rest_agent(struct live_guest *guest, const struct error *err)
{
	guest->agent_rests_until_ns =
		now_ns() + (err && error_code(err) == ETIMEDOUT ? SILENT_AGENT_REST_NS : AGENT_REST_NS);
}

/* The boot id is read first, so that a reboot in between shows at the next poll. */
static struct error *ask_agent(struct live_guest *guest, struct file_source **ret)
{
	g_autofree char *boot = NULL;
	SCOPED(error_release) struct error *err = agent_boot_id(AGENT_OF(guest), &boot);

	if (err && error_code(err) == ETIMEDOUT)
		return TAKE(err);
	TRY(agent_snapshot(AGENT_OF(guest), ret));
	guest->agent_boot = boot ? TAKE(boot) : g_strdup("");
	return NULL;
}

struct error *live_guest_snapshot(struct live_guest *guest, struct file_source **ret)
{
	SCOPED(error_release) struct error *err = read_memory(guest, ret);

	g_clear_pointer(&guest->agent_boot, g_free);
	if (!err)
		return NULL;
	if (!guest->identity.uuid || !guest->flags->agent)
		return error_new("%s. Try %s", error_message(err),
				 guest->identity.uuid ? "--guest-agent, or --guestmount"
						      : "--guest-disk, or --guestmount");
	if (now_ns() >= guest->agent_rests_until_ns) {
		error_destroy(guest->agent_error);
		guest->agent_error = ask_agent(guest, ret);
		rest_agent(guest, guest->agent_error);
		if (!guest->agent_error)
			return NULL;
	}
	return error_new("%s; and %s", error_message(err),
			 guest->agent_error ? error_message(guest->agent_error)
					    : "its agent is not asked yet");
}

/* An agent that refuses is no longer connected, as from the moment of a reset. A paused guest's is silent. */
enum linux_change live_guest_poll_agent(struct live_guest *guest)
{
	g_autofree char *boot = NULL;

	if (!*guest->agent_boot || now_ns() < guest->agent_rests_until_ns)
		return LINUX_STILL;
	SCOPED(error_release) struct error *err = agent_boot_id(AGENT_OF(guest), &boot);
	rest_agent(guest, err);
	if (err && error_code(err) == ETIMEDOUT)
		return LINUX_STILL;
	if (!err && g_str_equal(boot, guest->agent_boot))
		return LINUX_RUNS;
	guest->agent_rests_until_ns = 0;
	return LINUX_GONE;
}
