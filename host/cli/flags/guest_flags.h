/* The flags that pick running guests and say how they may be read, and the reading that they govern. */
#pragma once

#include "guest/linux/linux_guest.h"
#include "guestmount/domains.h"
#include "host/cli/flags/flags.h"
#include "host/session/guest_options.h"
#include "host/system/hypervisors.h"

#define guest_flags guest_options

extern const struct flag guest_flag_table[];

/* Appends the UUID of each --domain, and warns of those that are not running. */
struct error *guest_flags_find_domains(const struct guest_flags *flags, GPtrArray *uuids);
/* The pids of the hypervisors of those domains or, without any, of all. */
struct error *guest_flags_find_vms(const struct guest_flags *flags, GArray **ret);

/* One running guest. */
struct live_guest {
	const struct guest_flags *flags;
	int32_t pid;
	struct vm_identity identity;
	char *label;
	struct warnings warnings; /* They name the guest. */
	struct linux_guest *linux_guest; /* If its kernel was found in its memory. */
	char *agent_boot; /* The boot id, if its kernel came from its agent. Empty if that gave none. */
	struct error *agent_error;
	uint64_t agent_rests_until_ns;
	bool wants_kernel_info;
	struct linux_kernel_info *info; /* Left by a snapshot of its memory, for the caller to take. */
	bool warned;
};

struct live_guest *live_guest_create(const struct guest_flags *flags, int32_t pid);
void live_guest_destroy(struct live_guest *guest);
DEFINE_RELEASE(live_guest)

/* Its kernel's files, from its memory or else its agent. The error says what would help. */
struct error *live_guest_snapshot(struct live_guest *guest, struct file_source **ret);

/* For a kernel that came from the agent: LINUX_RUNS, LINUX_STILL where that is not known, or LINUX_GONE. */
enum linux_change live_guest_poll_agent(struct live_guest *guest);
