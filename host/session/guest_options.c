#include "host/session/guest_options.h"

#include "guestmount/domains.h"
#include "host/system/hypervisors.h"

struct error *guest_options_find_domains(const struct guest_options *options, const struct warnings *warnings,
					 GPtrArray *keys)
{
	for (size_t i = 0; i < options->domains->len; i++) {
		SCOPED(domain_release) struct domain *domain = NULL;
		TRY(domain_find(options->uri, options->domains->pdata[i], &domain));
		g_autofree char *key = vm_key(*domain->hwuuid ? domain->hwuuid : domain->uuid, domain->name);
		if (!domain->is_kvm)
			return error_new("the domain %s does not use KVM: its type is not 'kvm'",
					 domain->name);
		TRY(domain->running ? hypervisor_expect(key, domain->name) : NULL);
		if (!domain->running)
			warnings_add(warnings, "the domain %s is not running yet", domain->name);
		g_ptr_array_add(keys, TAKE(key));
	}
	return NULL;
}

struct error *guest_options_find_vms(const struct guest_options *options, const struct warnings *warnings,
				     GArray **ret)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);

	TRY(guest_options_find_domains(options, warnings, keys));
	*ret = hypervisors_find();
	for (guint i = (*ret)->len; keys->len && i--;) {
		SCOPED(vm_identity_deinit)
		struct vm_identity identity = hypervisor_identify(g_array_index(*ret, int32_t, i));
		if (!vm_identity_is_among(&identity, keys))
			g_array_remove_index(*ret, i);
	}
	return NULL;
}
