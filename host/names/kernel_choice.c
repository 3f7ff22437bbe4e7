#include "host/names/kernel_choice.h"

#include "host/names/boot_images.h"
#include "host/names/kernel_match.h"
#include "host/symbols/kernel/kallsyms.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/symbols/kernel/kernel_fit.h"

#include <errno.h>

enum {
	MOST_IMAGES_TRIED = 6
};

/* The kernel symbols in a machine's own files. They are looked for once, however often it has booted. */
struct found {
	struct file_source *root, *disks; /* A guest's. */
	struct error *error;
	bool searched;
	struct kernel_symbols *running, *image, *cached;
	GPtrArray *booted; /* Images from the machine's /boot that fitted the samples. */
};

struct kernel_chooser {
	const struct machines *machines;
	const struct symbol_sources *sources;
	GHashTable *found; /* By machine. */
	GHashTable *tables; /* The pool of guests' symbols. */
	size_t sampled_guests;
};

static void found_destroy(void *pointer)
{
	struct found *found = pointer;

	kernel_symbols_destroy(found->running);
	kernel_symbols_destroy(found->image);
	kernel_symbols_destroy(found->cached);
	g_ptr_array_unref(found->booted);
	file_source_destroy(found->disks);
	file_source_destroy(found->root);
	error_destroy(found->error);
	g_free(found);
}

struct kernel_chooser *kernel_chooser_create(const struct machines *machines,
					     const struct symbol_sources *sources)
{
	struct kernel_chooser *chooser = g_new0(struct kernel_chooser, 1);

	chooser->machines = machines;
	chooser->sources = sources;
	chooser->found = g_hash_table_new_full(NULL, NULL, NULL, found_destroy);
	chooser->tables = symtab_pool_create();
	for (size_t i = 0; i < machines->all->len; i++)
		chooser->sampled_guests +=
			((struct machine *)machines->all->pdata[i])->first_sample_ns != UINT64_MAX;
	return chooser;
}

void kernel_chooser_destroy(struct kernel_chooser *chooser)
{
	g_hash_table_unref(chooser->found);
	g_hash_table_unref(chooser->tables);
	g_free(chooser);
}

static void open_guest_files(const struct symbol_sources *sources, const struct machine *guest,
			     struct found *found)
{
	found->error = sources_enter_guest(sources, guest->pid, guest->vm_name, &found->root);
	if (!found->root)
		found->disks = sources_open_disks(sources, guest->pid);
}

static struct found *found_for(struct kernel_chooser *chooser, const struct machine *machine)
{
	struct found *found = g_hash_table_lookup(chooser->found, machine);

	if (!found) {
		found = g_new0(struct found, 1);
		found->booted = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_symbols_destroy);
		g_hash_table_insert(chooser->found, (void *)machine, found);
		if (!machine_is_host(machine))
			open_guest_files(chooser->sources, machine, found);
	}
	return found;
}

struct search_path kernel_chooser_search_path(struct kernel_chooser *chooser, const struct machine *machine)
{
	const struct found *found = found_for(chooser, machine);

	if (machine_is_host(machine))
		return chooser->sources->host;
	return (struct search_path){ found->root ? found->root : found->disks, chooser->sources->host.cache,
				     chooser->sources->guests_may_download, chooser->sources->warnings };
}

/* Takes @symbols unless the recording shows them to be another kernel's. */
static void offer(struct kernel_choice *choice, const struct kernel_symbols *symbols)
{
	choice->problem = kernel_find_contradiction(choice->maps, symbols);
	if (choice->problem)
		return;
	choice->text = symbols->text.size ? symbols : NULL;
	choice->modules = symbols;
	choice->release = choice->release ? choice->release : symbols->release;
}

static struct kernel_symbols *read_cached_kallsyms(const struct search_path *search_path,
						   const struct build_id *id)
{
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *cached = kernel_symbols_create("the build-id cache");
	SCOPED(fd_release) int fd = -1;

	if (error_discard(search_path_open_cached(search_path, id, "kallsyms", &fd)) ||
	    error_discard(kallsyms_read(fd, cached)))
		return NULL;
	return TAKE(cached);
}

static void choose_for_host(struct kernel_chooser *chooser, const struct kernel *kernel,
			    struct kernel_choice *choice)
{
	const struct symbol_sources *sources = chooser->sources;
	struct found *found = found_for(chooser, kernel->machine);
	struct build_id wanted = kernel_build_id(kernel);

	if (sources->host_kernel) {
		offer(choice, sources->host_kernel);
		return;
	}
	if (!found->searched) {
		found->image = kernel_files_find_build(&choice->search_path, choice->release, &wanted,
						       sources->details);
		if (!kernel->recorded &&
		    kernel_files_is_running(choice->search_path.root, choice->release, &wanted))
			found->error = preloads_read_kernel(sources->preloads, choice->search_path.root,
							    sources->warnings, &found->running);
		if (!kernel->recorded && !found->running)
			found->running = read_cached_kallsyms(&choice->search_path, &wanted);
	}
	found->searched = true;
	if (kernel->recorded)
		choice->text = choice->modules = kernel->recorded;
	else if (found->running)
		offer(choice, found->running);
	if (found->image)
		choice->text = found->image;
	if (choice->text || choice->problem)
		return;
	if (found->error)
		choice->problem = g_strdup(error_message(found->error));
	else
		choice->problem =
			g_strdup_printf("the recorded kernel (%s) is not known to be the one that runs here. "
					"Give its --kallsyms or --vmlinux",
					choice->release ? choice->release : "release unknown");
}

static void search_guest_root(struct kernel_chooser *chooser, struct found *found,
			      const struct kernel_choice *choice)
{
	const struct symbol_sources *sources = chooser->sources;
	struct build_id wanted = kernel_build_id(choice->maps);

	found->searched = true;
	found->error = kernel_files_read_running(found->root, sources->warnings, &found->running);
	if (found->running)
		kernel_symbols_pool_tables(found->running, chooser->tables);
	found->image = kernel_files_find_build(&choice->search_path,
					       found->running ? found->running->release : choice->release,
					       &wanted, sources->details);
}

static void use_default_guest(struct kernel_chooser *chooser, const struct kernel *kernel,
			      const struct kernel_symbols *symbols, struct kernel_choice *choice)
{
	choice->is_fallback = !kernel->text_end && !kernel->recorded;
	if (choice->is_fallback)
		choice->maps = chooser->machines->default_guest->kernel;
	offer(choice, symbols);
}

static char *explain_no_source(const struct kernel_chooser *chooser, const struct machine *guest,
			       const struct found *found)
{
	const struct file_source *tree = chooser->sources->guestmount;

	if (guest->problem)
		return g_strdup(guest->problem);
	if (found->error)
		return g_strdup(error_message(found->error));
	if (tree)
		return g_strdup_printf(
			"there is no directory %s/%d. While the guest runs, kvmprof guestmount makes one",
			tree->label, guest->pid);
	return g_strdup("there are no symbols for its kernel. While the guest runs, kvmprof guestmount DIR "
			"saves them for --guestmount DIR; kvmprof record stores them itself");
}

/* An image in /boot need not be the one that was booted, so the samples must fit it. */
static struct error *search_boot(struct found *found, const GArray *addresses, struct kernel_choice *choice)
{
	struct build_id wanted = kernel_build_id(choice->maps);
	g_autoptr(GPtrArray) installed = NULL;

	if (choice->search_path.root->is_slow && addresses->len < FIT_FEWEST_ADDRESSES &&
	    !(wanted.size && (choice->maps->anchor_address || choice->maps->recorded)))
		return error_new("%u distinct sampled addresses are too few to place a kernel from its disks",
				 addresses->len);
	TRY(boot_images_list(choice->search_path.root, &installed));
	for (size_t i = 0, tried = 0; i < installed->len && tried < MOST_IMAGES_TRIED; i++) {
		const struct boot_image *file = installed->pdata[i];
		if (choice->release && file->release && !g_str_equal(choice->release, file->release))
			continue;
		SCOPED(kernel_symbols_release)
		struct kernel_symbols *image =
			kernel_files_open_image(&choice->search_path, file->path, &wanted);
		tried++;
		if (!image || !((wanted.size && kernel_find_slide(choice->maps, image, &choice->slide)) ||
				kernel_fit_slide(image, addresses, &choice->slide) == FIT_FOUND))
			continue;
		image->release = g_strdup(file->release ? file->release : choice->release);
		choice->release = image->release;
		choice->is_fallback = false;
		choice->text = image;
		g_ptr_array_add(found->booted, TAKE(image));
		return NULL;
	}
	return error_new("no kernel in %s/boot fits its %u distinct sampled addresses",
			 choice->search_path.root->label, addresses->len);
}

static void fall_back_on_boot(struct found *found, const GArray *addresses, struct kernel_choice *choice)
{
	SCOPED(error_release) struct error *err = search_boot(found, addresses, choice);
	g_autofree char *earlier = TAKE(choice->problem);

	if (err)
		choice->problem = error_code(err) == ENOENT
					  ? TAKE(earlier)
					  : g_strdup_printf("%s; and %s", error_message(err), earlier);
}

/* Without a recorded _text or _stext, an image is placed by the samples, or else where it was linked. */
static void place_text(const GArray *addresses, struct kernel_choice *choice)
{
	if (kernel_find_slide(choice->maps, choice->text, &choice->slide) || !choice->text->is_unrelocated)
		return;
	if (choice->modules && choice->modules != choice->text &&
	    kernel_symbols_slide(choice->modules, choice->text, &choice->slide))
		return;
	enum kernel_fit fit = kernel_fit_slide(choice->text, addresses, &choice->slide);
	choice->is_fallback &= fit != FIT_FOUND;
	if (fit != FIT_NONE)
		return;
	choice->problem = g_strdup_printf("%s is another build: its instructions do not start where the "
					  "samples are. Give the image that was booted",
					  choice->text->source);
	choice->text = NULL;
}

/* perf archive brings a guest's kallsyms into the cache. It may be another boot's, so its modules do not
 * count. */
static const struct kernel_symbols *cached_for_injected(struct found *found,
							const struct kernel_choice *choice)
{
	if (!found->cached)
		found->cached = read_cached_kallsyms(&choice->search_path, &choice->maps->build_id);
	return found->cached && choice->maps->anchor_address ? found->cached : NULL;
}

/* An image of the same build adds code and lines to a guest's own symbols, which still name the modules. */
static bool is_image_of(const struct kernel_symbols *given, const struct kernel_symbols *own)
{
	return given && own && given->is_unrelocated && !given->modules->len &&
	       build_id_matches(&given->text.build_id, &own->text.build_id);
}

static void fall_back_on_recorded(const struct kernel_chooser *chooser, const struct kernel *kernel,
				  struct kernel_choice *choice)
{
	g_autofree char *problem = TAKE(choice->problem);

	warnings_add(chooser->sources->warnings, "%s: the recorded symbols are used, because %s",
		     kernel->machine->label, problem);
	offer(choice, kernel->recorded);
}

static void choose_for_guest(struct kernel_chooser *chooser, const struct kernel *kernel,
			     struct kernel_choice *choice)
{
	const struct kernel_symbols *by_flags = chooser->sources->default_guest_kernel;
	const struct kernel_symbols *recorded_default = chooser->machines->default_guest->kernel->recorded;
	struct found *found = found_for(chooser, kernel->machine);

	if (found->root && !found->searched)
		search_guest_root(chooser, found, choice);
	/*
	 * A guest whose own files are broken may run another kernel, so it does not get the default guest's.
	 */
	bool broken = found->error && (!found->root || error_code(found->error) != ENOENT);
	bool has_its_image = is_image_of(by_flags, found->running ? found->running : kernel->recorded);
	if (found->running)
		offer(choice, found->running);
	else if (by_flags && !broken && !has_its_image && (!kernel->recorded || chooser->sampled_guests == 1))
		use_default_guest(chooser, kernel, by_flags, choice);
	else if (kernel->recorded)
		offer(choice, kernel->recorded);
	else if (recorded_default && !broken)
		use_default_guest(chooser, kernel, recorded_default, choice);
	if (choice->problem && kernel->recorded)
		fall_back_on_recorded(chooser, kernel, choice);
	if (has_its_image && choice->text)
		choice->text = by_flags;
	else if (found->image)
		choice->text = found->image;
	if (!choice->text && !choice->problem && kernel->machine->is_injected && kernel->anchor)
		choice->text = cached_for_injected(found, choice);
	if (!choice->text && !choice->problem)
		choice->problem = explain_no_source(chooser, kernel->machine, found);
}

struct kernel_choice kernel_choose(struct kernel_chooser *chooser, const struct kernel *kernel,
				   const GArray *addresses)
{
	bool host = machine_is_host(kernel->machine);
	struct kernel_choice choice = {
		.maps = kernel,
		.release = host		      ? chooser->machines->metadata->os_release
			   : kernel->recorded ? kernel->recorded->release
					      : NULL,
		.search_path = kernel_chooser_search_path(chooser, kernel->machine),
	};

	(host ? choose_for_host : choose_for_guest)(chooser, kernel, &choice);
	if (choice.text)
		place_text(addresses, &choice);
	else if (!host && choice.search_path.root && addresses->len)
		fall_back_on_boot(found_for(chooser, kernel->machine), addresses, &choice);
	if (choice.text)
		warnings_add(chooser->sources->details, "%s: kernel symbols from %s%s",
			     kernel->machine->label, choice.text->source,
			     choice.text == choice.maps->recorded ? ", as recorded" : "");
	return choice;
}
