#include "guest/stacks/fetcher.h"

#include "guest/stacks/file_search.h"
#include "host/record/hypervisors.h"

/* It passes from the caller's thread to the quick one and back, and perhaps then to the slow one and back. */
struct job {
	struct file_search search;
	struct linux_view *view; /* Or NULL. */
	bool needs_disks;
};

struct fetcher {
	const struct symbol_sources *sources;
	GThreadPool *quick, *slow;
	GAsyncQueue *done;
	size_t jobs_on_threads;
	GPtrArray *awaiting_disks;
	GHashTable *waiting_stacks; /* A count, by pid. */
	struct file_source *disks; /* Those that the slow thread reads. */
	int32_t disks_vm;
};

static struct binary_places places_in(const struct fetcher *fetcher, const struct file_source *root)
{
	return (struct binary_places){ root, fetcher->sources->host.cache,
				       fetcher->sources->guests_may_download };
}

/* What an earlier run fetched may be stale, but the search checks each copy. */
static void look_in_copies(const struct fetcher *fetcher, struct job *job)
{
	const struct guest_disks *disks = &fetcher->sources->disks;
	struct file_search *search = &job->search;
	SCOPED(file_source_release) struct file_source *copies = NULL;

	if (!disks->open_copies || !file_search_needs_disks(search, disks->are_given))
		return;
	struct error *err = disks->open_copies(disks->context, search->file->vm, &copies);
	if (copies && search->file->build_id.size) {
		struct error *earlier = TAKE(search->error);
		file_search_look_in(search, &(struct binary_places){ copies });
		error_destroy(search->error);
		search->error = earlier;
	}
	if (err) {
		error_destroy(search->error);
		search->error = err;
	}
	job->needs_disks = copies && file_search_needs_disks(search, disks->are_given);
}

static void search_quickly(void *pointer, void *context)
{
	struct fetcher *fetcher = context;
	struct job *job = pointer;
	int32_t vm = job->search.file->vm;
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(vm);
	SCOPED(file_source_release) struct file_source *root = NULL;

	job->search.error = sources_enter_guest(fetcher->sources, vm, identity.name, &root);
	struct binary_places places = places_in(fetcher, root);
	job->search.has_directory = root;
	if (job->view)
		file_search_look_in_memory(&job->search, job->view, &places);
	g_clear_pointer(&job->view, linux_view_destroy);
	file_search_look_in(&job->search, &places);
	look_in_copies(fetcher, job);
	g_async_queue_push(fetcher->done, job);
}

static void search_disks(void *pointer, void *context)
{
	struct fetcher *fetcher = context;
	struct job *job = pointer;
	struct binary_places places = places_in(fetcher, fetcher->disks);

	g_clear_pointer(&job->search.error, error_destroy);
	file_search_look_in(&job->search, &places);
	job->search.looked_on_disks = true;
	job->needs_disks = false;
	g_async_queue_push(fetcher->done, job);
}

struct fetcher *fetcher_create(const struct symbol_sources *sources)
{
	struct fetcher *fetcher = g_new(struct fetcher, 1);

	*fetcher = (struct fetcher){
		.sources = sources,
		.quick = g_thread_pool_new(search_quickly, fetcher, 1, FALSE, NULL),
		.slow = g_thread_pool_new(search_disks, fetcher, 1, FALSE, NULL),
		.done = g_async_queue_new(),
		.awaiting_disks = g_ptr_array_new(),
		.waiting_stacks = g_hash_table_new(NULL, NULL),
	};
	return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	g_thread_pool_free(fetcher->quick, TRUE, TRUE);
	g_thread_pool_free(fetcher->slow, TRUE, TRUE);
	file_source_destroy(fetcher->disks);
	g_hash_table_unref(fetcher->waiting_stacks);
	g_ptr_array_unref(fetcher->awaiting_disks);
	g_async_queue_unref(fetcher->done);
	g_free(fetcher);
}

static void start_job(struct fetcher *fetcher, GThreadPool *pool, struct job *job)
{
	fetcher->jobs_on_threads++;
	g_thread_pool_push(pool, job, NULL);
}

void fetcher_request(struct fetcher *fetcher, struct guest_file *file, const struct linux_view *view)
{
	struct job *job = g_new0(struct job, 1);

	job->search.file = file;
	if (view && !error_discard(linux_view_create(view->insides, &job->view)))
		g_array_prepend_vals(job->view->ram->slots, view->ram->slots->data, view->ram->slots->len);
	file->state = FILE_SOUGHT;
	start_job(fetcher, fetcher->quick, job);
}

static size_t waiting_stacks(const struct fetcher *fetcher, int32_t vm)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(fetcher->waiting_stacks, GINT_TO_POINTER(vm)));
}

void fetcher_count_stack(struct fetcher *fetcher, int32_t vm)
{
	g_hash_table_insert(fetcher->waiting_stacks, GINT_TO_POINTER(vm),
			    GSIZE_TO_POINTER(waiting_stacks(fetcher, vm) + 1));
}

/* The last comes first: the guest whose appliance runs, then the busiest, each with its most wanted file
 * last. */
static int compare_urgency(const void *left, const void *right, void *context)
{
	const struct fetcher *fetcher = context;
	const struct guest_file *a = (*(struct job *const *)left)->search.file,
				*b = (*(struct job *const *)right)->search.file;
	size_t a_stacks = waiting_stacks(fetcher, a->vm), b_stacks = waiting_stacks(fetcher, b->vm);

	if (a->vm == b->vm)
		return (a->waiting->len > b->waiting->len) - (a->waiting->len < b->waiting->len);
	if (a->vm == fetcher->disks_vm || b->vm == fetcher->disks_vm)
		return a->vm == fetcher->disks_vm ? 1 : -1;
	return a_stacks != b_stacks ? (a_stacks > b_stacks ? 1 : -1) : b->vm - a->vm;
}

static int32_t next_vm(const GPtrArray *jobs)
{
	return jobs->len ? ((const struct job *)jobs->pdata[jobs->len - 1])->search.file->vm : 0;
}

void fetcher_release_disks(struct fetcher *fetcher)
{
	GPtrArray *jobs = fetcher->awaiting_disks;

	if (fetcher->jobs_on_threads)
		return;
	g_ptr_array_sort_with_data(jobs, compare_urgency, fetcher);
	int32_t vm = next_vm(jobs);
	if (vm != fetcher->disks_vm) {
		file_source_destroy(fetcher->disks);
		fetcher->disks = vm ? sources_open_disks(fetcher->sources, vm) : NULL;
		fetcher->disks_vm = vm;
	}
	while (vm && next_vm(jobs) == vm)
		start_job(fetcher, fetcher->slow, g_ptr_array_steal_index(jobs, jobs->len - 1));
}

struct guest_file *fetcher_take(struct fetcher *fetcher)
{
	for (struct job *job; (job = g_async_queue_try_pop(fetcher->done));) {
		struct guest_file *file = job->search.file;
		fetcher->jobs_on_threads--;
		if (job->needs_disks) {
			g_ptr_array_add(fetcher->awaiting_disks, job);
			continue;
		}
		file_search_finish(&job->search);
		g_free(job);
		file->state = FILE_SETTLED;
		return file;
	}
	return NULL;
}

bool fetcher_is_idle(const struct fetcher *fetcher)
{
	return !fetcher->jobs_on_threads && !fetcher->awaiting_disks->len && !fetcher->disks;
}
