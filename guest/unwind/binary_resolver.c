#include "guest/unwind/binary_resolver.h"

#include "guest/unwind/file_search.h"
#include "host/system/hypervisors.h"

/* It passes from the caller's thread to the quick one and back, and perhaps then to the slow one and back. */
struct job {
	struct file_search search;
	struct linux_reader *reader; /* Or NULL. */
	bool needs_disks;
};

struct binary_resolver {
	const struct symbol_sources *sources;
	GThreadPool *quick, *slow;
	GAsyncQueue *done;
	size_t jobs_on_threads;
	GPtrArray *awaiting_disks;
	GHashTable *waiting_stacks; /* A count, by pid. */
	struct file_source *disks; /* Those that the slow thread reads. */
	int32_t disks_vm;
};

static struct search_path search_path_in(const struct binary_resolver *binary_resolver,
					 const struct file_source *root)
{
	return (struct search_path){ root, binary_resolver->sources->host.cache,
				     binary_resolver->sources->guests_may_download };
}

/* What an earlier run fetched may be stale, but the search checks each copy. */
static void look_in_copies(const struct binary_resolver *binary_resolver, struct job *job)
{
	const struct guest_disks *disks = &binary_resolver->sources->disks;
	struct file_search *search = &job->search;
	SCOPED(file_source_release) struct file_source *copies = NULL;

	if (!disks->open_copies || !file_search_needs_disks(search, disks->are_given))
		return;
	struct error *err = disks->open_copies(disks->context, search->file->vm, &copies);
	if (copies && search->file->build_id.size) {
		struct error *earlier = TAKE(search->error);
		file_search_look_in(search, &(struct search_path){ copies });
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
	struct binary_resolver *binary_resolver = context;
	struct job *job = pointer;
	int32_t vm = job->search.file->vm;
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(vm);
	SCOPED(file_source_release) struct file_source *root = NULL;

	job->search.error = sources_enter_guest(binary_resolver->sources, vm, identity.name, &root);
	struct search_path search_path = search_path_in(binary_resolver, root);
	job->search.has_directory = root;
	if (job->reader)
		file_search_look_in_memory(&job->search, job->reader, &search_path);
	g_clear_pointer(&job->reader, linux_reader_destroy);
	file_search_look_in(&job->search, &search_path);
	look_in_copies(binary_resolver, job);
	g_async_queue_push(binary_resolver->done, job);
}

static void search_disks(void *pointer, void *context)
{
	struct binary_resolver *binary_resolver = context;
	struct job *job = pointer;
	struct search_path search_path = search_path_in(binary_resolver, binary_resolver->disks);

	g_clear_pointer(&job->search.error, error_destroy);
	file_search_look_in(&job->search, &search_path);
	job->search.looked_on_disks = true;
	job->needs_disks = false;
	g_async_queue_push(binary_resolver->done, job);
}

struct binary_resolver *binary_resolver_create(const struct symbol_sources *sources)
{
	struct binary_resolver *binary_resolver = g_new(struct binary_resolver, 1);

	*binary_resolver = (struct binary_resolver){
		.sources = sources,
		.quick = g_thread_pool_new(search_quickly, binary_resolver, 1, FALSE, NULL),
		.slow = g_thread_pool_new(search_disks, binary_resolver, 1, FALSE, NULL),
		.done = g_async_queue_new(),
		.awaiting_disks = g_ptr_array_new(),
		.waiting_stacks = g_hash_table_new(NULL, NULL),
	};
	return binary_resolver;
}

void binary_resolver_destroy(struct binary_resolver *binary_resolver)
{
	g_thread_pool_free(binary_resolver->quick, TRUE, TRUE);
	g_thread_pool_free(binary_resolver->slow, TRUE, TRUE);
	file_source_destroy(binary_resolver->disks);
	g_hash_table_unref(binary_resolver->waiting_stacks);
	g_ptr_array_unref(binary_resolver->awaiting_disks);
	g_async_queue_unref(binary_resolver->done);
	g_free(binary_resolver);
}

static void start_job(struct binary_resolver *binary_resolver, GThreadPool *pool, struct job *job)
{
	binary_resolver->jobs_on_threads++;
	g_thread_pool_push(pool, job, NULL);
}

void binary_resolver_request(struct binary_resolver *binary_resolver, struct guest_file *file,
			     const struct linux_reader *reader)
{
	struct job *job = g_new0(struct job, 1);

	job->search.file = file;
	if (reader && !error_discard(linux_reader_create(reader->info, &job->reader)))
		g_array_prepend_vals(job->reader->ram->slots, reader->ram->slots->data,
				     reader->ram->slots->len);
	file->state = FILE_SOUGHT;
	start_job(binary_resolver, binary_resolver->quick, job);
}

static size_t waiting_stacks(const struct binary_resolver *binary_resolver, int32_t vm)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(binary_resolver->waiting_stacks, GINT_TO_POINTER(vm)));
}

void binary_resolver_count_stack(struct binary_resolver *binary_resolver, int32_t vm)
{
	g_hash_table_insert(binary_resolver->waiting_stacks, GINT_TO_POINTER(vm),
			    GSIZE_TO_POINTER(waiting_stacks(binary_resolver, vm) + 1));
}

/* The last comes first: the guest whose appliance runs, then the busiest, each with its most wanted file
 * last. */
static int compare_urgency(const void *left, const void *right, void *context)
{
	const struct binary_resolver *binary_resolver = context;
	const struct guest_file *a = (*(struct job *const *)left)->search.file,
				*b = (*(struct job *const *)right)->search.file;
	size_t a_stacks = waiting_stacks(binary_resolver, a->vm),
	       b_stacks = waiting_stacks(binary_resolver, b->vm);

	if (a->vm == b->vm)
		return (a->waiting->len > b->waiting->len) - (a->waiting->len < b->waiting->len);
	if (a->vm == binary_resolver->disks_vm || b->vm == binary_resolver->disks_vm)
		return a->vm == binary_resolver->disks_vm ? 1 : -1;
	return a_stacks != b_stacks ? (a_stacks > b_stacks ? 1 : -1) : b->vm - a->vm;
}

static int32_t next_vm(const GPtrArray *jobs)
{
	return jobs->len ? ((const struct job *)jobs->pdata[jobs->len - 1])->search.file->vm : 0;
}

void binary_resolver_release_disks(struct binary_resolver *binary_resolver)
{
	GPtrArray *jobs = binary_resolver->awaiting_disks;

	if (binary_resolver->jobs_on_threads)
		return;
	g_ptr_array_sort_with_data(jobs, compare_urgency, binary_resolver);
	int32_t vm = next_vm(jobs);
	if (vm != binary_resolver->disks_vm) {
		file_source_destroy(binary_resolver->disks);
		binary_resolver->disks = vm ? sources_open_disks(binary_resolver->sources, vm) : NULL;
		binary_resolver->disks_vm = vm;
	}
	while (vm && next_vm(jobs) == vm)
		start_job(binary_resolver, binary_resolver->slow,
			  g_ptr_array_steal_index(jobs, jobs->len - 1));
}

struct guest_file *binary_resolver_take(struct binary_resolver *binary_resolver)
{
	for (struct job *job; (job = g_async_queue_try_pop(binary_resolver->done));) {
		struct guest_file *file = job->search.file;
		binary_resolver->jobs_on_threads--;
		if (job->needs_disks) {
			g_ptr_array_add(binary_resolver->awaiting_disks, job);
			continue;
		}
		file_search_finish(&job->search);
		g_free(job);
		file->state = FILE_SETTLED;
		return file;
	}
	return NULL;
}

bool binary_resolver_is_idle(const struct binary_resolver *binary_resolver)
{
	return !binary_resolver->jobs_on_threads && !binary_resolver->awaiting_disks->len &&
	       !binary_resolver->disks;
}
