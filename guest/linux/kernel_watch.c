#include "guest/linux/kernel_watch.h"

#include "guest/worker/lent.h"
#include "host/perfdata/notes/code_notes.h"
#include "host/perfdata/notes/vm_notes.h"
#include "host/symbols/kernel/kernel_files.h"

#include <errno.h>
#include <malloc.h>

/* A guest with no Linux in it is looked at less often once it has had time to boot. */
enum {
	EAGER_LOOKS = 30,
	LAZY_INTERVAL = 3,
};

struct finding {
	struct kernel_symbols *kernel; /* If it is new, or has changed. */
	bool is_gone, is_confirmed; /* The last one no longer runs, or was seen to run still. */
	uint64_t gone_ns; /* When its samples show that it stopped, or 0. */
};

static GArray *no_programs(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct guest_program));
}

struct kernel_watch *kernel_watch_create(struct guest *guest)
{
	struct kernel_watch *watch = g_new(struct kernel_watch, 1);

	*watch = (struct kernel_watch){ guest,
					.agent = { guest->link },
					.names_are_given = guest->options.has_given_kernel,
					.given = { guest->options.given_stext, guest->options.given_end },
					.since_ns = guest->options.since_ns,
					.programs = no_programs(),
					.programs_ns = guest->options.since_ns };
	return watch;
}

static void close_memory(struct kernel_watch *watch)
{
	g_clear_pointer(&watch->boot, linux_boot_destroy);
	g_clear_pointer(&watch->memory, linux_guest_destroy);
	g_clear_pointer(&watch->ram, guest_ram_destroy);
}

void kernel_watch_destroy(struct kernel_watch *watch)
{
	close_memory(watch);
	agent_watch_deinit(&watch->agent);
	g_array_unref(watch->programs);
	g_free(watch->problem);
	g_free(watch);
}

/* A directory may appear after its guest has started, and one with no proc/ is for other files. */
static struct kernel_symbols *read_directory(struct guest *guest)
{
	SCOPED(file_source_release) struct file_source *root = NULL;
	SCOPED(error_release) struct error *err = lent_files_create(guest->link, FILES_GUESTMOUNT, &root);
	struct kernel_symbols *kernel = NULL;

	if (root)
		err = kernel_files_read_running(root, &guest->warnings, &kernel);
	if (err && error_code(err) != ENOENT)
		warnings_add(&guest->warnings, "%s", error_message(err));
	return kernel;
}

static bool wants_boot(const struct worker_options *options)
{
	return options->wants_stacks || options->wants_threads || options->wants_waits ||
	       options->wants_devices;
}

static struct error *read_memory(struct kernel_watch *watch, struct kernel_symbols **ret)
{
	struct guest *guest = watch->guest;
	struct linux_kernel_info *info = NULL;

	if (!guest->options.may_read_memory)
		return error_new("--no-guest-memory was given");
	if (!watch->memory) {
		TRY(guest_ram_create(lent_ram(guest->link), &watch->ram));
		guest_ram_keep_pages(watch->ram, true);
		TRY(linux_guest_open(watch->ram, guest->options.keeps_findings ? guest->link : NULL,
				     &watch->memory));
		linux_guest_want(watch->memory, (struct survey_extras){ guest->options.wants_threads ||
										guest->options.wants_waits,
									guest->options.wants_devices,
									guest->options.wants_variables });
		resets_confirm(&watch->resets, linux_guest_extent(watch->memory), watch->polled_ns);
	}
	TRY(linux_guest_symbols(watch->memory, &guest->warnings, ret,
				wants_boot(&guest->options) ? &info : NULL));
	if (info && !watch->boot)
		watch->boot = linux_boot_create(guest, watch->ram, ++watch->boots);
	if (info)
		linux_boot_set_kernel(watch->boot, info);
	return NULL;
}

/* The error says what would help. */
static struct error *read_guest(struct kernel_watch *watch, struct kernel_symbols **ret)
{
	const struct worker_options *options = &watch->guest->options;
	SCOPED(error_release) struct error *err = read_memory(watch, ret);

	agent_watch_forget(&watch->agent);
	if (!err)
		return NULL;
	close_memory(watch);
	if (!options->may_ask_agent)
		return error_new("%s. Try %s, or --guestmount", error_message(err),
				 options->is_domain ? "--guest-agent" : "--guest-disk");
	SCOPED(error_release)
	struct error *refusal = agent_watch_read(&watch->agent, &watch->guest->warnings, ret);
	if (refusal)
		return error_new("%s; and %s", error_message(err), error_message(refusal));
	const struct code_region *text = &(*ret)->text;
	resets_confirm(&watch->resets, (struct kernel_extent){ text->start, text->start + text->size },
		       watch->polled_ns);
	return NULL;
}

/* Moved jiffies show only that the kernel ran after the poll before. An agent's answer is of now. */
static enum linux_change find_change(struct kernel_watch *watch)
{
	uint64_t last_poll_ns = watch->polled_ns;

	watch->polled_ns = watch->guest->link->now_ns;
	enum linux_change change =
		watch->memory ? linux_guest_poll(watch->memory) : agent_watch_poll(&watch->agent);
	/* Where the kernel cannot be read, samples of other code are the only sign of a reset. */
	if (change == LINUX_STILL && watch->memory && watch->ram->met_absent_page && watch->resets.count)
		return LINUX_GONE;
	if (change == LINUX_RUNS || change == LINUX_MODULES_CHANGED)
		resets_confirm(&watch->resets, watch->resets.kernel,
			       watch->memory ? last_poll_ns : watch->polled_ns);
	return change;
}

static struct error *look_at_guest(struct kernel_watch *watch, struct finding *ret)
{
	bool was_known = watch->memory || watch->agent.boot_id;
	enum linux_change change = find_change(watch);

	ret->is_confirmed = change == LINUX_RUNS;
	if (change == LINUX_RUNS || change == LINUX_STILL)
		return NULL;
	/*
	 * A hypervisor that is ending takes its memory with it, and the last samples are still that
	 * kernel's.
	 */
	if (error_discard(link_ask(watch->guest->link, (struct request){ ASK_VM_EXISTS }, NULL)))
		return NULL;
	ret->is_gone = change == LINUX_GONE && was_known;
	if (ret->is_gone) {
		ret->gone_ns = resets_take(&watch->resets);
		close_memory(watch);
	}
	if (++watch->failures > EAGER_LOOKS && watch->failures % LAZY_INTERVAL)
		return NULL;
	TRY(read_guest(watch, &ret->kernel));
	watch->failures = 0;
	return NULL;
}

static struct kernel_extent text_of(const struct kernel_symbols *kernel)
{
	return (struct kernel_extent){ kernel->stext_address, kernel->text.start + kernel->text.size };
}

static bool contradicts_given(const struct kernel_watch *watch, const struct kernel_symbols *live)
{
	return watch->given.start_gva && (watch->given.start_gva != text_of(live).start_gva ||
					  watch->given.end_gva != text_of(live).end_gva);
}

/* Stacks need the guest's memory even where its names are given. */
static struct error *find(struct kernel_watch *watch, struct finding *ret)
{
	struct guest *guest = watch->guest;
	struct finding live = { 0 };

	if (!watch->has_directory && !watch->memory && !watch->agent.boot_id &&
	    (ret->kernel = read_directory(guest))) {
		watch->has_directory = watch->names_are_given = true;
		watch->given = text_of(ret->kernel);
	}
	if (watch->names_are_given && (!wants_boot(&guest->options) || watch->agent.boot_id))
		return NULL;
	SCOPED(error_release) struct error *err = look_at_guest(watch, &live);
	if (watch->names_are_given && live.kernel && contradicts_given(watch, live.kernel)) {
		warnings_add(&guest->warnings, "the symbols given for it are of another boot or kernel; "
					       "those in its memory are used");
		watch->names_are_given = false;
	}
	if (watch->names_are_given) {
		kernel_symbols_destroy(live.kernel);
		return NULL;
	}
	kernel_symbols_destroy(ret->kernel);
	*ret = live;
	return TAKE(err);
}

/* Takes @programs over. */
static void give_programs(struct kernel_watch *watch, GArray *programs, uint64_t time_ns)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new();

	ksymbols_note_programs(OWN_VM, watch->programs, watch->programs_ns, programs, time_ns, notes);
	for (size_t i = 0; i < notes->len; i++)
		guest_put_note(watch->guest, notes->pdata[i]);
	g_array_unref(watch->programs);
	watch->programs = programs;
	watch->programs_ns = time_ns;
}

static void give_problem(struct kernel_watch *watch, const char *problem)
{
	if (!g_strcmp0(problem, watch->problem))
		return;
	g_free(watch->problem);
	watch->problem = g_strdup(problem);
	guest_put_note(watch->guest, machine_note_problem(OWN_VM, watch->since_ns, problem));
}

static void keep_pages(const struct kernel_watch *watch, bool keeps)
{
	if (watch->ram)
		guest_ram_keep_pages(watch->ram, keeps);
}

void kernel_watch_poll(struct kernel_watch *watch, uint64_t time_ns)
{
	struct finding found = { 0 };

	keep_pages(watch, true);
	SCOPED(error_release) struct error *err = find(watch, &found);
	GArray *programs = watch->memory ? linux_guest_programs(watch->memory) : NULL;
	keep_pages(watch, false);

	if (err)
		give_problem(watch, error_message(err));
	if (found.gone_ns)
		watch->since_ns = found.gone_ns;
	/* An agent can take so long to answer that a reboot comes first, and a first note covers earlier
	 * samples. */
	if (found.kernel && !watch->has_had_kernel && watch->agent.boot_id &&
	    watch->agent.booted_ns > watch->since_ns) {
		guest_put_kernel(watch->guest, watch->since_ns, NULL);
		watch->since_ns = watch->agent.booted_ns;
	}
	watch->has_had_kernel |= found.kernel != NULL;
	if (found.kernel || found.is_gone)
		guest_put_kernel(watch->guest, watch->since_ns, found.kernel);
	if (found.is_gone)
		give_programs(watch, no_programs(), MAX(watch->since_ns, watch->programs_ns));
	if (programs)
		give_programs(watch, programs, time_ns);
	/* The next kernel, whenever it is found, took over after this one was last seen to run. */
	if (found.kernel || found.is_confirmed)
		watch->since_ns = time_ns + 1;
	if (!found.kernel)
		return;
	kernel_symbols_destroy(found.kernel);
	/* Reading a kernel takes several times the memory that is kept of it. */
	guest_send_results(watch->guest);
	malloc_trim(0);
}
