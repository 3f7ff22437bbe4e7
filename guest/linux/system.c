#include "guest/linux/system.h"

#include "guest/linux/kernel_watch.h"
#include "guestmount/snapshot.h"
#include "host/arch/address.h"
#include "host/perfdata/notes/code_notes.h"

enum {
	LONGEST_FUNCTION = 128 << 10,
	MOST_CODE_BYTES = 1 << 20,
};

static void *create(struct guest *guest)
{
	return kernel_watch_create(guest);
}

static void destroy(void *watch)
{
	kernel_watch_destroy(watch);
}

static bool observe(void *state, struct observation *observation)
{
	struct linux_boot *boot = ((struct kernel_watch *)state)->boot;

	return boot && linux_boot_observe(boot, observation);
}

static enum drop_cause unwind_sample(void *state, const struct observation *observation, uint64_t ip,
				     uint16_t *cpumode, struct chain *chain)
{
	struct linux_boot *boot = ((struct kernel_watch *)state)->boot;

	return boot ? linux_boot_unwind(boot, observation, ip, cpumode, chain) : DROP_NO_KERNEL;
}

static void poll_kernel(void *state, uint64_t time_ns)
{
	struct kernel_watch *watch = state;

	kernel_watch_poll(watch, time_ns);
	if (watch->boot)
		linux_boot_poll(watch->boot, time_ns);
}

static void look_at_waits(void *state, uint64_t time_ns, bool is_last)
{
	struct linux_boot *boot = ((struct kernel_watch *)state)->boot;

	if (boot)
		linux_boot_look_at_waits(boot, time_ns, is_last);
}

static void give_threads(void *state, bool wants_stacks)
{
	struct linux_boot *boot = ((struct kernel_watch *)state)->boot;

	if (boot)
		linux_boot_give_threads(boot, wants_stacks);
}

static void add_sample(void *state, uint64_t time_ns, const struct guest_sample *sample)
{
	struct kernel_watch *watch = state;
	bool is_firmware = !watch->guest->options.mode_is_stale &&
			   sample->cpumode == PERF_RECORD_MISC_GUEST_KERNEL && !address_is_high(sample->ip);

	resets_add_sample(&watch->resets, time_ns, sample->ip, is_firmware);
	if (watch->memory)
		linux_guest_add_sample(watch->memory, sample->ip);
}

/* The code is kept only if the kernel whose symbols were given last still runs after it has been read. */
static void save_code(void *state, struct cursor requests)
{
	struct kernel_watch *watch = state;
	SCOPED(note_release) struct note *note = saved_text_note(OWN_VM);
	g_autofree uint8_t *buffer = g_malloc(LONGEST_FUNCTION);
	struct code_request request;

	if (!watch->memory || watch->names_are_given)
		return;
	enum linux_change before = linux_guest_poll(watch->memory);
	while (note->payload->len < MOST_CODE_BYTES && cursor_copy(&requests, &request, sizeof(request))) {
		if (request.is_in_module && before == LINUX_MODULES_CHANGED)
			continue;
		size_t size = linux_guest_read_code(watch->memory, request.address, buffer,
						    MIN(request.size, LONGEST_FUNCTION));
		if (size)
			saved_text_note_add(note, request.address, buffer, size);
	}
	enum linux_change after = linux_guest_poll(watch->memory);
	if (note->payload->len && before != LINUX_GONE && after != LINUX_GONE &&
	    (after != LINUX_MODULES_CHANGED || before == after))
		guest_put_note(watch->guest, TAKE(note));
}

static void give_files(void *state)
{
	struct kernel_watch *watch = state;
	SCOPED(file_source_release) struct file_source *from_memory = NULL;

	if (watch->memory)
		warnings_take(&watch->guest->warnings,
			      linux_guest_files(watch->memory, &watch->guest->warnings, &from_memory));
	const struct file_source *files = watch->memory ? from_memory : watch->agent.files;
	for (const char *const *path = snapshot_kernel_files; files && *path; path++) {
		GBytes *content = snapshot_get(files, *path);
		if (content)
			guest_put_result(watch->guest, RESULT_FILE, *path, strlen(*path) + 1,
					 g_bytes_get_data(content, NULL), g_bytes_get_size(content));
	}
}

const struct guest_system linux_system = {
	.create = create,
	.destroy = destroy,
	.observe = observe,
	.unwind = unwind_sample,
	.poll = poll_kernel,
	.add_sample = add_sample,
	.save_code = save_code,
	.give_files = give_files,
	.look_at_waits = look_at_waits,
	.give_threads = give_threads,
};
