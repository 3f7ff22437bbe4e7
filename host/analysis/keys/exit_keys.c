/* The keys that only exits have. */
#include "host/analysis/keys/keys.h"
#include "host/machine/devices.h"

#include <inttypes.h>

static struct cause cause_of(const struct pipeline *pipeline, const struct attributed *exit)
{
	return causes_at(&pipeline->exits->context.causes, exit->cause);
}

static const char *reason_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	return cause_of(pipeline, exit).reason->name;
}

static const char *in_lower_case(const struct pipeline *pipeline, const char *text)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	return names_format(pipeline->names, "%s", lower);
}

static const char *reason_in_lower_case(const struct pipeline *pipeline, const struct attributed *exit)
{
	return in_lower_case(pipeline, reason_value(pipeline, exit));
}

static const char *address_in(const struct pipeline *pipeline, const struct attributed *exit,
			      enum device device)
{
	struct access access = cause_of(pipeline, exit).access;

	return access.device == device ? names_format(pipeline->names, "0x%" PRIx64, access.address)
				       : names_format(pipeline->names, NO_VALUE);
}

static const char *port_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	return address_in(pipeline, exit, DEVICE_PORT);
}

static const char *mmio_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	return address_in(pipeline, exit, DEVICE_MMIO);
}

static const char *msr_number(const struct pipeline *pipeline, const struct attributed *exit)
{
	return address_in(pipeline, exit, DEVICE_MSR);
}

static const char *msr_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	struct access access = cause_of(pipeline, exit).access;
	const char *name = access.device == DEVICE_MSR ? exits_access_name(pipeline->exits, access) : NULL;

	return name ? name : msr_number(pipeline, exit);
}

static const char *access_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	struct access access = cause_of(pipeline, exit).access;

	return !access.device || access.device > DEVICE_MSR ? names_format(pipeline->names, NO_VALUE)
	       : access.is_write			    ? "write"
							    : "read";
}

static const char *detail_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	struct access access = cause_of(pipeline, exit).access;
	enum device device = access.device;

	if (!device)
		return names_format(pipeline->names, NO_VALUE);
	if (device > DEVICE_MSR) {
		const char *name = exits_access_name(pipeline->exits, access);
		return name ? name : address_in(pipeline, exit, device);
	}
	return names_format(pipeline->names, "%s %s", access_value(pipeline, exit),
			    device == DEVICE_MSR ? msr_value(pipeline, exit)
						 : address_in(pipeline, exit, device));
}

static const char *device_of(const struct pipeline *pipeline, const struct attributed *exit)
{
	struct access access = cause_of(pipeline, exit).access;
	const struct machine *vm = pipeline_vm(pipeline, exit);

	return vm && (access.device == DEVICE_PORT || access.device == DEVICE_MMIO)
		       ? devices_find(vm->devices, access.device == DEVICE_PORT, access.address)
		       : NULL;
}

static const char *device_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	const char *name = device_of(pipeline, exit);

	return name ? name : names_format(pipeline->names, NO_VALUE);
}

static const char *target_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	const char *name = device_of(pipeline, exit);

	return name ? names_format(pipeline->names, "%s %s", access_value(pipeline, exit), name)
		    : detail_value(pipeline, exit);
}

static const char *handler_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	static const char *const names[] = {
		[HANDLER_UNKNOWN] = NO_VALUE, [HANDLER_KERNEL] = "kernel", [HANDLER_HYPERVISOR] = "hypervisor"
	};

	return names[cause_of(pipeline, exit).handler];
}

static const char *culprit_value(const struct pipeline *pipeline, const struct attributed *exit)
{
	return cause_of(pipeline, exit).reason->is_from_host ? names_format(pipeline->names, NO_VALUE)
							     : names_symbol(pipeline->names, exit->location);
}

const struct key exit_keys[] = {
	{ "reason", "Reason", "the exit's name, as the kernel's tracepoint prints it", .value = reason_value,
	  .other_value = reason_in_lower_case },
	{ "port", "Port", "the I/O port", .value = port_value },
	{ "mmio", "MMIO", "the guest-physical address of a device's register", .value = mmio_value },
	{ "msr", "MSR", "the MSR's or system register's name, or its number", .value = msr_value,
	  .other_value = msr_number },
	{ "access", "Access", "read or write", .value = access_value },
	{ "detail", "Detail", "the access with its port, address or MSR; or the hypercall",
	  .value = detail_value },
	{ "device", "Device", "the device behind the port or address, by its guest's name",
	  .value = device_value },
	{ "target", "Detail", "detail, with the device in place of its port or address",
	  .value = target_value },
	{ "handler", "Handler", "kernel, or hypervisor if KVM passed it on", .value = handler_value },
	{ "culprit", "Function", "the function, but - where the host interrupted it",
	  .value = culprit_value },
	{ 0 },
};
