#include "host/session/guest_kernels.h"

#include "host/arch/guest_mode.h"
#include "host/base/clock.h"
#include "host/cli/messages.h"
#include "host/machine/locations.h"
#include "host/symbols/kernel/kernel_files.h"

#include <errno.h>

/* A guest with no Linux in it is looked at less often once it has had time to boot. */
enum {
	EAGER_LOOKS = 30,
	LAZY_INTERVAL = 3,
};

struct guest_kernels {
	const struct guest_flags *flags;
	const struct symbol_sources *sources;
	struct sampler *sampler; /* Or NULL. */
	struct resets *resets;
	bool mode_is_stale;
};

/* Where symbols put a kernel. An image's, which belong to no boot, give 0. */
struct text_extent {
	uint64_t stext, end;
};

struct progress {
	struct text_extent given; /* By a flag or a directory. */
	bool given_is_wrong;
	struct live_guest *guest;
	bool has_directory;
	struct kernel_extent agent_extent; /* Of a kernel that came from the agent. */
	unsigned failures;
	uint64_t polled_ns; /* When the last look at its memory began. */
};

struct guest_kernels *guest_kernels_create(const struct guest_flags *flags,
					   const struct symbol_sources *sources, struct sampler *sampler)
{
	struct guest_kernels *kernels = g_new(struct guest_kernels, 1);

	*kernels = (struct guest_kernels){ flags, sources, sampler, resets_create(),
					   guest_mode_is_stale_here() };
	return kernels;
}

void guest_kernels_destroy(struct guest_kernels *kernels)
{
	resets_destroy(kernels->resets);
	g_free(kernels);
}

static struct progress *progress_create(struct guest_kernels *kernels, int32_t pid)
{
	struct progress *progress = g_new0(struct progress, 1);
	const struct guest_disks *disks = &kernels->sources->disks;

	progress->guest = live_guest_create(kernels->flags, pid);
	progress->guest->wants_kernel_info = kernels->sampler;
	const struct vm_identity *identity = &progress->guest->identity;
	if (disks->add_domain && identity->uuid)
		disks->add_domain(disks->context, pid, kernels->flags->uri, identity->name, identity->uuid);
	return progress;
}

static void progress_destroy(void *state)
{
	live_guest_destroy(((struct progress *)state)->guest);
	g_free(state);
}

/* A directory may appear after its guest has started, and one with no proc/ is for other files. */
static void read_directory(const struct symbol_sources *sources, struct live_guest *guest,
			   struct kernel_symbols **ret)
{
	SCOPED(file_source_release) struct file_source *root = NULL;
	SCOPED(error_release)
	struct error *err = sources_enter_guest(sources, guest->pid, guest->identity.name, &root);

	if (root)
		err = kernel_files_read_running(root, &guest->warnings, ret);
	if (err && error_code(err) != ENOENT)
		warnings_add(&guest->warnings, "%s", error_message(err));
}

static struct error *read_live(struct resets *resets, struct progress *progress, struct kernel_finding *ret)
{
	struct live_guest *guest = progress->guest;
	SCOPED(file_source_release) struct file_source *files = NULL;
	uint64_t last_poll_ns = progress->polled_ns;

	progress->polled_ns = now_ns();
	enum linux_change change = guest->linux_guest  ? linux_guest_poll(guest->linux_guest)
				   : guest->agent_boot ? live_guest_poll_agent(guest)
						       : LINUX_GONE;
	if (change == LINUX_RUNS && guest->agent_boot)
		resets_confirm(resets, guest->pid, progress->agent_extent, progress->polled_ns);
	else if (change == LINUX_RUNS || change == LINUX_MODULES_CHANGED)
		resets_confirm(resets, guest->pid, linux_guest_extent(guest->linux_guest), last_poll_ns);
	ret->confirmed = change == LINUX_RUNS;
	if (change == LINUX_RUNS || change == LINUX_STILL)
		return NULL;
	/* A hypervisor that is ending takes its memory with it,
	 * and the last samples are still that kernel's. */
	if (!hypervisor_has_vm(guest->pid, SIZE_MAX))
		return NULL;
	ret->gone = change == LINUX_GONE && (guest->linux_guest || guest->agent_boot);
	if (ret->gone)
		ret->gone_ns = resets_take(resets, guest->pid);
	if (change == LINUX_GONE)
		g_clear_pointer(&guest->linux_guest, linux_guest_destroy);
	if (++progress->failures > EAGER_LOOKS && progress->failures % LAZY_INTERVAL)
		return NULL;
	TRY(live_guest_snapshot(guest, &files));
	if (change == LINUX_GONE && guest->linux_guest)
		resets_confirm(resets, guest->pid, linux_guest_extent(guest->linux_guest),
			       progress->polled_ns);
	progress->failures = 0;
	TRY(kernel_files_read_running(files, &guest->warnings, &ret->kernel));
	if (guest->agent_boot) {
		const struct code_region *text = &ret->kernel->text;
		progress->agent_extent = (struct kernel_extent){ text->start, text->start + text->size };
		resets_confirm(resets, guest->pid, progress->agent_extent, progress->polled_ns);
	}
	return NULL;
}

static void inform_sampler(struct sampler *sampler, struct live_guest *guest, bool gone)
{
	SCOPED(linux_kernel_info_release) struct linux_kernel_info *info = TAKE(guest->info);

	if (gone)
		error_destroy(sampler_update_guest(sampler, guest->pid, NULL));
	if (info)
		warnings_take(&guest->warnings, error_wrap(sampler_update_guest(sampler, guest->pid, info),
							   "its samples will have no stacks or processes"));
}

static struct text_extent extent_of(const struct kernel_symbols *kernel)
{
	return kernel->is_unrelocated ? (struct text_extent){ 0 }
				      : (struct text_extent){ kernel->stext_address,
							      kernel->text.start + kernel->text.size };
}

static bool contradicts(struct text_extent given, struct text_extent live)
{
	return given.stext && (given.stext != live.stext || given.end != live.end);
}

/* Stacks need the guest's memory even where its names come from elsewhere. */
static struct error *read_kernel(void *context, int32_t pid, const char *name, void **state,
				 struct kernel_finding *ret)
{
	struct guest_kernels *kernels = context;
	const struct kernel_symbols *given = kernels->sources->default_guest_kernel;
	struct progress *progress = *state = *state ? *state : progress_create(kernels, pid);
	struct kernel_finding live = { 0 };

	if (!progress->guest->agent_boot && !progress->has_directory && !progress->guest->linux_guest) {
		read_directory(kernels->sources, progress->guest, &ret->kernel);
		progress->has_directory = ret->kernel != NULL;
	}
	bool named = !progress->given_is_wrong && (progress->has_directory || (given && given->text.size));
	if (named && (!kernels->sampler || progress->guest->agent_boot))
		return NULL;
	SCOPED(error_release) struct error *err = read_live(kernels->resets, progress, &live);
	if (kernels->sampler)
		inform_sampler(kernels->sampler, progress->guest, live.gone);
	if (ret->kernel)
		progress->given = extent_of(ret->kernel);
	else if (named && !progress->has_directory)
		progress->given = extent_of(given);
	if (named && live.kernel && contradicts(progress->given, extent_of(live.kernel))) {
		warnings_add(&progress->guest->warnings, "the symbols given for it are of another boot or "
							 "kernel; those in its memory are used");
		g_clear_pointer(&ret->kernel, kernel_symbols_destroy);
		named = false;
		progress->given_is_wrong = true;
	}
	if (named)
		kernel_symbols_destroy(live.kernel);
	else
		*ret = live;
	if (progress->guest->linux_guest)
		ret->programs = linux_guest_programs(progress->guest->linux_guest);
	return named ? NULL : TAKE(err);
}

struct guest_kernel_source guest_kernels_source(struct guest_kernels *kernels)
{
	return (struct guest_kernel_source){ read_kernel, progress_destroy, kernels };
}

static void add_sample(void *context, const struct record *sample)
{
	struct guest_kernels *kernels = context;
	bool is_firmware = !kernels->mode_is_stale &&
			   record_cpumode(sample) == PERF_RECORD_MISC_GUEST_KERNEL &&
			   !address_is_high(sample->sample.ip);

	resets_add_sample(kernels->resets, sample->pid, sample->time_ns, sample->sample.ip, is_firmware);
}

struct guest_sample_hook guest_kernels_sample_hook(struct guest_kernels *kernels)
{
	return (struct guest_sample_hook){ add_sample, kernels };
}
