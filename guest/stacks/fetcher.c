#include "guest/stacks/fetcher.h"

#include "host/record/hypervisors.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

enum {
	MOST_APPLIANCES = 2
};

struct search {
	struct guest_file *file;
	struct linux_view *view; /* Or NULL. */
	struct build_id boot;
	struct error *error; /* The most telling so far. */
};

struct open_disks {
	int32_t vm;
	struct file_source *source;
};

struct fetcher {
	const struct symbol_sources *sources;
	GThreadPool *quick, *slow;
	GAsyncQueue *done;
	size_t open_searches;
	GHashTable *has_disks; /* The quick thread's: 1 or 2, by pid. */
	struct open_disks recent[MOST_APPLIANCES]; /* The slow thread's. */
};

/* With no build id to go by, the size must do. */
static bool is_same_file(const struct guest_file *file, const struct elf_file *candidate)
{
	size_t size = 0;

	if (file->build_id.size)
		return build_id_matches(&file->build_id, &candidate->build_id);
	return elf_rawfile(candidate->elf, &size) && size == file->identity.size;
}

static bool has_all_names(const struct guest_file *file)
{
	return file->binary && (!file->binary->stripped || file->is_vdso);
}

static void offer(struct search *search, struct binary *binary)
{
	struct guest_file *file = search->file;

	if (file->binary && binary->stripped) {
		binary_destroy(binary);
		return;
	}
	binary_destroy(file->binary);
	file->binary = binary;
}

static void look_in(struct search *search, const struct binary_places *places)
{
	const struct guest_file *file = search->file;

	for (size_t i = 0; i < file->disk_paths->len && !has_all_names(file); i++) {
		SCOPED(binary_release) struct binary *binary = NULL;
		SCOPED(error_release)
		struct error *err = binary_open(places, file->disk_paths->pdata[i], &file->build_id, &binary);
		if (!err && is_same_file(file, binary->file)) {
			offer(search, TAKE(binary));
			return;
		}
		if (!search->error && (!err || error_code(err) == ESTALE))
			search->error =
				error_new("the copy of it in %s is another build", places->root->label);
		else if (!search->error && error_code(err) != ENOENT)
			search->error = TAKE(err);
	}
}

static void look_in_memory(struct search *search, const struct binary_places *places)
{
	const struct guest_file *file = search->file;
	GBytes *vdso = search->view->insides->vdso;
	GBytes *content = !file->is_vdso ? open_file_read(search->view, &file->identity)
			  : vdso	 ? g_bytes_ref(vdso)
					 : NULL;
	SCOPED(elf_file_release) struct elf_file *copy = NULL;

	if (content && !error_discard(elf_file_from_bytes(content, &copy)) &&
	    (file->is_vdso || is_same_file(file, copy)))
		offer(search, binary_create(TAKE(copy), places, NULL));
}

static char *explain(const struct search *search, bool had_disks)
{
	const struct guest_file *file = search->file;

	if (file->is_vdso)
		return g_strdup("[vdso] names only its entry points, not the code behind them");
	if (file->binary && file->binary->stripped)
		return g_strdup_printf("%s is stripped. Install its debug symbols in the guest%s", file->path,
				       had_disks ? "" : " and give --guest-disk or --guestmount");
	if (file->binary)
		return g_strdup_printf("%s has code that no symbol covers", file->path);
	if (search->error)
		return g_strdup_printf("%s: %s. Put the file that runs in the guest's --guestmount directory",
				       file->path, error_message(search->error));
	return g_strdup_printf(
		"%s is not wholly in the guest's memory%s", file->path,
		had_disks ? ", nor on its disks. Put a copy in its --guestmount directory"
			  : ". Record with --guest-disk, or with a copy of it under --guestmount");
}

static void settle(struct fetcher *fetcher, struct search *search, bool had_disks)
{
	search->file->gap = explain(search, had_disks);
	g_async_queue_push(fetcher->done, search->file);
	error_destroy(search->error);
	g_free(search);
}

static struct file_source *open_disks(const struct fetcher *fetcher, const struct search *search)
{
	const struct guest_disks *disks = &fetcher->sources->disks;

	return disks->open ? disks->open(disks->context, search->file->vm, build_id_format(&search->boot).hex)
			   : NULL;
}

static bool has_disks(struct fetcher *fetcher, const struct search *search)
{
	void *vm = GINT_TO_POINTER(search->file->vm);

	if (!g_hash_table_contains(fetcher->has_disks, vm)) {
		SCOPED(file_source_release) struct file_source *disks = open_disks(fetcher, search);
		g_hash_table_insert(fetcher->has_disks, vm, GINT_TO_POINTER(disks != NULL));
	}
	return g_hash_table_lookup(fetcher->has_disks, vm);
}

static void search_quickly(void *job, void *context)
{
	struct fetcher *fetcher = context;
	struct search *search = job;
	struct guest_file *file = search->file;
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(file->vm);
	SCOPED(file_source_release) struct file_source *root = NULL;

	search->error = sources_enter_guest(fetcher->sources, file->vm, identity.name, &root);
	struct binary_places places = { root, fetcher->sources->host.cache,
					fetcher->sources->guests_may_download };
	if (search->view)
		look_in_memory(search, &places);
	g_clear_pointer(&search->view, linux_view_destroy);
	look_in(search, &places);
	if (!has_all_names(file) && !file->is_vdso && has_disks(fetcher, search))
		g_thread_pool_push(fetcher->slow, search, NULL);
	else
		settle(fetcher, search, false);
}

static void search_disks(void *job, void *context)
{
	struct fetcher *fetcher = context;
	struct search *search = job;
	struct open_disks *recent = fetcher->recent;

	if (recent[0].vm != search->file->vm) {
		struct open_disks other = recent[1];
		recent[1] = recent[0];
		if (other.vm != search->file->vm) {
			file_source_destroy(other.source);
			other = (struct open_disks){ search->file->vm, open_disks(fetcher, search) };
		}
		recent[0] = other;
	}
	if (recent[0].source)
		look_in(search,
			&(struct binary_places){ recent[0].source,
						 .may_download = fetcher->sources->guests_may_download });
	settle(fetcher, search, recent[0].source);
}

static int compare_vms(const void *left, const void *right, void *context)
{
	return ((const struct search *)left)->file->vm - ((const struct search *)right)->file->vm;
}

/* The recorder's threads block the signals that libguestfs ends its appliance with. */
static void unblock_signals(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

struct fetcher *fetcher_create(const struct symbol_sources *sources)
{
	struct fetcher *fetcher = g_new(struct fetcher, 1);

	*fetcher = (struct fetcher){
		.sources = sources,
		.quick = g_thread_pool_new(search_quickly, fetcher, 1, FALSE, NULL),
		.slow = g_thread_pool_new(search_disks, fetcher, 0, FALSE, NULL),
		.done = g_async_queue_new(),
		.has_disks = g_hash_table_new(NULL, NULL),
	};
	g_thread_pool_set_sort_function(fetcher->slow, compare_vms, NULL);
	return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	g_thread_pool_free(fetcher->quick, TRUE, TRUE);
	g_thread_pool_free(fetcher->slow, TRUE, TRUE);
	for (size_t i = 0; i < MOST_APPLIANCES; i++)
		file_source_destroy(fetcher->recent[i].source);
	g_hash_table_unref(fetcher->has_disks);
	g_async_queue_unref(fetcher->done);
	g_free(fetcher);
}

void fetcher_request(struct fetcher *fetcher, struct guest_file *file, const struct linux_view *view)
{
	struct search *search = g_new0(struct search, 1);

	search->file = file;
	search->boot = view->insides->build_id;
	if (!error_discard(linux_view_create(view->insides, &search->view)))
		g_array_prepend_vals(search->view->ram->slots, view->ram->slots->data, view->ram->slots->len);
	file->state = FILE_SOUGHT;
	fetcher->open_searches++;
	g_thread_pool_push(fetcher->quick, search, NULL);
}

void fetcher_release_disks(struct fetcher *fetcher)
{
	if (g_thread_pool_get_max_threads(fetcher->slow))
		return;
	pthread_atfork(NULL, NULL, unblock_signals);
	g_thread_pool_set_max_threads(fetcher->slow, 1, NULL);
}

struct guest_file *fetcher_take(struct fetcher *fetcher)
{
	struct guest_file *file = g_async_queue_try_pop(fetcher->done);

	if (file) {
		file->state = FILE_SETTLED;
		fetcher->open_searches--;
	}
	return file;
}

bool fetcher_is_idle(const struct fetcher *fetcher)
{
	return !fetcher->open_searches;
}
