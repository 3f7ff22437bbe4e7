#include "guest/linux/boot.h"

#include "guest/arch/guest_arch.h"
#include "guest/linux/devices.h"
#include "guest/linux/kernel_stack.h"
#include "guest/linux/processes.h"
#include "guest/linux/resets.h"
#include "guest/linux/threads/thread_listing.h"
#include "guest/linux/threads/wait_sampler.h"
#include "guest/unwind/user_stacks.h"
#include "host/arch/address.h"
#include "host/base/clock.h"

#define DEVICES_REST_FACTOR 200
#define SLOTS_INTERVAL_NS (SECOND_NS / 50) /* How often a read outside RAM may look for new memory. */
#define DEVICES_INTERVAL_NS (5 * SECOND_NS)

struct linux_boot {
	struct guest *guest;
	struct guest_ram *ram;
	uint32_t generation;
	struct linux_kernel_info *info;
	struct linux_reader reader;
	struct kernel_unwinder *unwinder;
	struct processes processes;
	uint64_t reset_ns, reset_jiffies; /* Of the last sign of a reset, unless the kernel has run since. */
	uint64_t next_slots_ns;
	struct kernel_stack stack, stack_without_sp;

	struct thread_tools tools;
	struct wait_sampler *waits; /* Or NULL. */
	bool waits_have_ended;
	struct jiffies_reading first_jiffies;
	GBytes *devices; /* The payload of the last note of them, or NULL. */
	uint64_t next_devices_ns;
};

struct linux_boot *linux_boot_create(struct guest *guest, struct guest_ram *ram, uint32_t generation)
{
	struct linux_boot *boot = g_new0(struct linux_boot, 1);

	boot->guest = guest;
	boot->ram = ram;
	boot->generation = generation;
	processes_init(&boot->processes, guest, &boot->reader);
	return boot;
}

void linux_boot_destroy(struct linux_boot *boot)
{
	g_clear_pointer(&boot->waits, wait_sampler_destroy);
	g_bytes_unref(boot->devices);
	guest_put_result(boot->guest, RESULT_SETTINGS, NULL, 0, NULL, 0);
	processes_deinit(&boot->processes);
	kernel_unwinder_release(&boot->unwinder);
	linux_kernel_info_release(&boot->info);
	g_free(boot);
}

static void tell_sampler(const struct linux_boot *boot)
{
	const GArray *cpus = boot->info->cpus;
	struct guest_settings settings = linux_kernel_info_settings(boot->info);

	settings.generation = boot->generation;
	runtimes_take_pythons(boot->guest->runtimes, settings.pythons);
	guest_put_result(boot->guest, RESULT_SETTINGS, &settings, sizeof(settings), cpus->data,
			 cpus->len * sizeof(struct cpu_area));
	guest_send_results(boot->guest);
}

void linux_boot_set_kernel(struct linux_boot *boot, struct linux_kernel_info *info)
{
	kernel_unwinder_release(&boot->unwinder);
	linux_kernel_info_release(&boot->info);
	boot->info = info;
	linux_reader_init(&boot->reader, info, boot->ram);
	boot->unwinder = kernel_unwinder_create(&boot->reader);
	boot->tools = (struct thread_tools){ boot->guest, &boot->reader, &boot->processes, boot->unwinder };
	boot->next_devices_ns = 0;
	if (!info->threads)
		g_clear_pointer(&boot->waits, wait_sampler_destroy);
	if (!info->threads && (boot->guest->options.wants_threads || boot->guest->options.wants_waits))
		warnings_add(&boot->guest->warnings, "its threads cannot be followed: %s",
			     error_message(info->no_tasks ? info->no_tasks : info->no_threads));
	linux_kernel_info_tell_limits(info, &boot->guest->limits);
	tell_sampler(boot);
}

static void give_devices(struct linux_boot *boot, uint64_t time_ns)
{
	SCOPED(note_release) struct note *note = note_create(NOTE_DEVICES, OWN_VM, time_ns);
	uint64_t start_ns = boot->guest->link->now_ns;

	devices_read(&boot->reader, note);
	boot->next_devices_ns = time_ns + MAX(DEVICES_INTERVAL_NS,
					      DEVICES_REST_FACTOR * (boot->guest->link->now_ns - start_ns));
	g_autoptr(GBytes) before = boot->devices;
	boot->devices = g_bytes_new(note->payload->data, note->payload->len);
	if (!before || !g_bytes_equal(before, boot->devices))
		guest_put_note(boot->guest, TAKE(note));
}

void linux_boot_poll(struct linux_boot *boot, uint64_t time_ns)
{
	if (boot->info->devices && time_ns >= boot->next_devices_ns)
		give_devices(boot, time_ns);
	if (boot->info->threads && !boot->first_jiffies.time_ns)
		boot->first_jiffies = jiffies_read(&boot->tools);
	if (boot->info->threads && boot->guest->options.wants_waits && !boot->waits &&
	    !boot->waits_have_ended)
		boot->waits = wait_sampler_create(&boot->tools);
}

/* After a reset, the threads of the old kernel seem to wait on. */
void linux_boot_look_at_waits(struct linux_boot *boot, uint64_t time_ns, bool is_last)
{
	boot->ram->may_be_stale |= boot->waits != NULL;
	if (boot->waits && !boot->reset_ns)
		wait_sampler_look(boot->waits, time_ns, is_last);
	boot->waits_have_ended |= is_last;
	if (is_last)
		g_clear_pointer(&boot->waits, wait_sampler_destroy);
}

void linux_boot_give_threads(struct linux_boot *boot, bool wants_stacks)
{
	if (boot->info->threads)
		thread_listing_give(&boot->tools, boot->first_jiffies, wants_stacks);
}

static bool is_of_boot(const struct linux_boot *boot, const struct capture *capture)
{
	return (uint32_t)capture->generation == boot->generation;
}

bool linux_boot_observe(struct linux_boot *boot, struct observation *observation)
{
	const struct capture *capture = &observation->capture;
	struct address_space *space = NULL;

	if (!is_of_boot(boot, capture))
		return false;
	if (capture->time_ns >= boot->next_slots_ns) {
		boot->ram->may_be_stale = true;
		boot->next_slots_ns = capture->time_ns + SLOTS_INTERVAL_NS;
	}
	if (capture->flags & CAPTURE_HAS_TASK)
		observation->task = processes_observe(&boot->processes, capture, &space);
	observation->space = address_space_share(space);
	if (space)
		observation->runtime_frames = runtimes_observe(boot->guest->runtimes, space, capture);
	if (runtimes_have_new_pythons(boot->guest->runtimes))
		tell_sampler(boot);
	return true;
}

static void find_kernel_stack(const struct linux_boot *boot, const struct observation *observation,
			      uint64_t ip, struct kernel_stack *ret)
{
	struct stack_memory memory = observation_memory(observation);

	kernel_unwinder_unwind(boot->unwinder, &observation->capture, &memory, ip, ret);
}

static void compare_kernel(struct guest *guest, const struct kernel_stack *whole,
			   const struct kernel_stack *recovered)
{
	bool is_cut = recovered->end == STACK_CUT || recovered->has_gap,
	     is_equal = whole->count == recovered->count;

	for (size_t i = 0; i < recovered->count; i++) {
		is_equal = is_equal && whole->frames[i].pc == recovered->frames[i].pc;
		is_cut |= recovered->frames[i].precedes_gap;
	}
	guest_put_result(
		guest, RESULT_COMPARISON,
		&(struct sp_comparison){ .kernel = { !is_cut && is_equal, is_cut, !is_cut && !is_equal } },
		sizeof(struct sp_comparison), NULL, 0);
}

static void compare_user(struct guest *guest, const struct observation *observation, uint64_t ip)
{
	const struct observation *both[] = { observation, observation->without_sp };
	struct chain chains[2];
	bool is_cut[2];

	for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
		struct user_sample sample = { observation->space,
					      guest_arch_native()->capture_registers(&both[i]->capture, ip),
					      observation_memory(both[i]) };
		chains[i].count = 0;
		if (!user_stacks_try(guest->user_stacks, &sample, &chains[i]))
			return;
		is_cut[i] = chain_has(&chains[i], CONTEXT_CUT);
	}
	bool is_equal = chains[0].count == chains[1].count &&
			!memcmp(chains[0].words, chains[1].words, chains[0].count * sizeof(uint64_t));
	if (!is_cut[0])
		guest_put_result(
			guest, RESULT_COMPARISON,
			&(struct sp_comparison){ .user = { is_equal, is_cut[1], !is_cut[1] && !is_equal } },
			sizeof(struct sp_comparison), NULL, 0);
}

/* Returns whether the stack goes on in a program, whose registers are then in @boot->stack. */
static bool unwind_kernel(struct linux_boot *boot, const struct observation *observation, uint64_t ip,
			  struct chain *chain)
{
	const struct kernel_stack *stack = &boot->stack;

	find_kernel_stack(boot, observation, ip, &boot->stack);
	/* A stack that cannot be finished even with the stack pointer is no measure of the recovery. */
	if (observation->without_sp && stack->end != STACK_CUT) {
		find_kernel_stack(boot, observation->without_sp, ip, &boot->stack_without_sp);
		compare_kernel(boot->guest, stack, &boot->stack_without_sp);
	}
	for (size_t i = 0; i < stack->count; i++) {
		if (stack->frames[i].exact)
			chain_add(chain, PERF_CONTEXT_GUEST_KERNEL);
		chain_add(chain, stack->frames[i].pc);
		if (stack->frames[i].precedes_gap && i + 1 < stack->count)
			chain_add(chain, CONTEXT_CUT);
	}
	if (stack->end == STACK_CUT || stack->has_gap)
		chain_add(chain, CONTEXT_CUT);
	return stack->end == STACK_FROM_USER;
}

/* A reset leaves the old kernel's current task in memory, until a poll finds that the kernel has gone. */
static bool kernel_runs(struct linux_boot *boot, const struct capture *capture, uint64_t ip)
{
	if (capture->time_ns < boot->reset_ns)
		return true;
	if (boot->reset_ns &&
	    (boot->info->jiffies_gpa ? jiffies_have_moved(boot->reset_jiffies, capture->jiffies)
				     : ip >= boot->info->start_gva && ip < boot->info->end_gva))
		boot->reset_ns = 0;
	if (!boot->reset_ns &&
	    (capture->flags & CAPTURE_NOT_LONG_MODE ||
	     address_shows_reset((struct kernel_extent){ boot->info->start_gva, boot->info->end_gva }, ip))) {
		boot->reset_ns = capture->time_ns;
		boot->reset_jiffies = capture->jiffies;
	}
	return !boot->reset_ns;
}

enum drop_cause linux_boot_unwind(struct linux_boot *boot, const struct observation *observation, uint64_t ip,
				  uint16_t *cpumode, struct chain *chain)
{
	const struct capture *capture = &observation->capture;
	struct user_stacks *user_stacks = boot->guest->user_stacks;
	const GArray *frames = observation->runtime_frames;
	struct user_sample sample = { observation->space,
				      guest_arch_native()->capture_registers(capture, ip),
				      observation_memory(observation),
				      capture->time_ns,
				      frames ? (const struct runtime_frame *)frames->data : NULL,
				      frames ? frames->len : 0,
				      !address_is_high(ip) };

	if (!is_of_boot(boot, capture) || !kernel_runs(boot, capture, ip))
		return DROP_NO_KERNEL;
	if (!(capture->flags & CAPTURE_HAS_TASK) && !boot->info->no_tasks)
		return DROP_UNREADABLE_TASK;
	/* An exit has no mode, and some hosts report a stale one. In Linux the address gives it. */
	if (boot->guest->options.mode_is_stale || capture->flags & CAPTURE_AT_EXIT)
		*cpumode = address_is_high(ip) ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_GUEST_USER;
	if (!address_is_high(ip) && *cpumode == PERF_RECORD_MISC_GUEST_KERNEL) { /* Firmware. */
		chain_add_cut_leaf(chain, PERF_CONTEXT_GUEST_KERNEL, ip);
	} else if (!address_is_high(ip)) {
		user_stacks_unwind(user_stacks, &sample, chain);
	} else if (unwind_kernel(boot, observation, ip, chain)) {
		sample.registers = boot->stack.user;
		user_stacks_unwind(user_stacks, &sample, chain);
	}
	if (observation->without_sp && !address_is_high(ip))
		compare_user(boot->guest, observation, ip);
	return boot->info->no_tasks ? DROP_NO_TYPES : 0;
}
