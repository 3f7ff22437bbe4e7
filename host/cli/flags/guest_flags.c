#include "host/cli/flags/guest_flags.h"

#define AT(field) offsetof(struct guest_options, field)

const struct flag guest_flag_table[] = {
	{ 0, "domain", "NAME", flag_add_text, AT(domains), "only this libvirt domain, by name, UUID or id" },
	{ 0, "connect", "URI", flag_set_text, AT(uri), "the libvirt to ask" },
	{ 0, "guest-agent", NULL, flag_set_true, AT(agent),
	  "if memory fails, ask the agent; taints the domain" },
	{ 0, "no-guest-memory", NULL, flag_set_true, AT(no_memory), "do not read guests' memory" },
	{ 0 },
};
