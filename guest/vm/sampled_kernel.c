#include "guest/vm/sampled_kernel.h"

enum {
	MOST_CPUS = 4096 /* KVM's own limit. */
};

static bool has_cpus(const struct sampled_kernel *kernel, struct cursor areas)
{
	return kernel->cpus && kernel->cpus->len * sizeof(struct cpu_area) == areas.size &&
	       (!areas.size || !memcmp(kernel->cpus->data, areas.data, areas.size));
}

struct error *sampled_kernel_set(struct sampled_kernel *kernel, struct cursor payload)
{
	struct guest_settings settings;
	bool is_known = kernel->bpf && cursor_copy(&payload, &settings, sizeof(settings));
	struct cursor areas = cursor_rest(&payload);

	if (!is_known || !has_cpus(kernel, areas))
		sampled_kernel_forget(kernel);
	if (!is_known)
		return NULL;
	if (!kernel->cpus)
		kernel->cpus =
			g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(struct cpu_area)), areas.data,
					    (guint)MIN(areas.size / sizeof(struct cpu_area), MOST_CPUS));
	settings.generation = (uint64_t)kernel->serial << 32 | (uint32_t)settings.generation;
	return bpf_sampler_describe_guest(kernel->bpf, kernel->pid, &settings,
					  (const void *)kernel->cpus->data, kernel->cpus->len);
}

void sampled_kernel_forget(struct sampled_kernel *kernel)
{
	if (kernel->cpus)
		bpf_sampler_forget_guest(kernel->bpf, kernel->pid, (const void *)kernel->cpus->data,
					 kernel->cpus->len);
	g_clear_pointer(&kernel->cpus, g_array_unref);
}

static void explain_unfollowed(struct sampled_kernel *kernel, bool is_test_program)
{
	if (kernel->unfollowed_ns)
		drop_tally_move(kernel->drops, kernel->pid, DROP_NO_KERNEL,
				is_test_program ? DROP_UNKNOWN_CODE : DROP_BEFORE_KERNEL);
	kernel->unfollowed_ns = 0;
	kernel->is_test_program = is_test_program;
}

void sampled_kernel_count(struct sampled_kernel *kernel, uint64_t time_ns, const struct chain_result *result)
{
	struct drop drop = { kernel->pid, result->drop_cause, 1 };

	if (!drop.cause || drop.cause == DROP_NO_TYPES)
		explain_unfollowed(kernel, result->is_test_program);
	if (!drop.cause)
		return;
	if (drop.cause == DROP_NO_KERNEL && kernel->is_test_program) {
		drop.cause = DROP_UNKNOWN_CODE;
	} else if (drop.cause == DROP_NO_KERNEL && time_ns > kernel->unfollowed_ns) {
		drop.span_ns = kernel->unfollowed_ns ? time_ns - kernel->unfollowed_ns : 0;
		kernel->unfollowed_ns = time_ns;
	}
	drop_tally_add(kernel->drops, drop);
}

void sampled_kernel_settle(struct sampled_kernel *kernel)
{
	if (kernel->cpus)
		explain_unfollowed(kernel, false);
}
