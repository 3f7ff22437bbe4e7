#include "host/symbols/preloads.h"

#include "host/symbols/kernel/kernel_files.h"

struct job {
	char *path; /* NULL for the kernel. */
	struct build_id id;
	GMutex lock; /* Whichever thread gets it first does the work. */
	bool is_done;
	struct error *error;
	struct binary *binary;
	struct kernel_symbols *kernel;
};

/* Only the jobs are shared with the other thread. */
struct preloads {
	const struct search_path *search_path;
	const struct warnings *warnings;
	GThreadPool *pool;
	GPtrArray *jobs;
	GHashTable *untaken; /* By their keys. */
};

static void job_destroy(void *pointer)
{
	struct job *job = pointer;

	g_mutex_clear(&job->lock);
	error_destroy(job->error);
	binary_destroy(job->binary);
	kernel_symbols_destroy(job->kernel);
	g_free(job->path);
	g_free(job);
}

static void finish(void *pointer, void *context)
{
	const struct preloads *preloads = context;
	struct job *job = pointer;

	g_mutex_lock(&job->lock);
	if (!job->is_done)
		job->error = job->path ? binary_open(preloads->search_path, job->path, &job->id, &job->binary)
				       : kernel_files_read_running(preloads->search_path->root,
								   preloads->warnings, &job->kernel);
	if (!job->is_done && job->binary && job->binary->stripped)
		binary_read_functions(job->binary);
	job->is_done = true;
	g_mutex_unlock(&job->lock);
}

struct preloads *preloads_create(const struct search_path *search_path, const struct warnings *warnings)
{
	struct preloads preloads = { search_path, warnings, NULL, g_ptr_array_new_with_free_func(job_destroy),
				     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&preloads, sizeof(preloads));
}

void preloads_destroy(struct preloads *preloads)
{
	if (!preloads)
		return;
	if (preloads->pool)
		g_thread_pool_free(preloads->pool, TRUE, TRUE);
	g_hash_table_unref(preloads->untaken);
	g_ptr_array_unref(preloads->jobs);
	g_free(preloads);
}

static char *key_of(const char *path, const struct build_id *id)
{
	return path ? g_strconcat(build_id_format(id).hex, " ", path, NULL) : g_strdup("");
}

static void ask(struct preloads *preloads, const char *path, const struct build_id *id)
{
	g_autofree char *key = key_of(path, id);

	if (!preloads->pool)
		preloads->pool = g_thread_pool_new(finish, preloads, 1, TRUE, NULL);
	if (g_hash_table_contains(preloads->untaken, key))
		return;
	struct job *job = g_new0(struct job, 1);
	job->path = g_strdup(path);
	job->id = *id;
	g_mutex_init(&job->lock);
	g_ptr_array_add(preloads->jobs, job);
	g_hash_table_insert(preloads->untaken, TAKE(key), job);
	g_thread_pool_push(preloads->pool, job, NULL);
}

void preloads_ask_binary(struct preloads *preloads, const char *path, const struct build_id *id)
{
	ask(preloads, path, id);
}

void preloads_ask_kernel(struct preloads *preloads)
{
	ask(preloads, NULL, &(struct build_id){ 0 });
}

/* A finished job, or NULL. */
static struct job *take(struct preloads *preloads, const struct file_source *root, const char *path,
			const struct build_id *id)
{
	g_autofree char *key = key_of(path, id);
	struct job *job = preloads && root == preloads->search_path->root
				  ? g_hash_table_lookup(preloads->untaken, key)
				  : NULL;

	if (job) {
		g_hash_table_remove(preloads->untaken, key);
		finish(job, preloads);
	}
	return job;
}

struct error *preloads_open_binary(struct preloads *preloads, const struct search_path *search_path,
				   const char *path, const struct build_id *id, struct binary **ret)
{
	struct job *job = take(preloads, search_path->root, path, id);

	if (!job)
		return binary_open(search_path, path, id, ret);
	*ret = TAKE(job->binary);
	return TAKE(job->error);
}

struct error *preloads_read_kernel(struct preloads *preloads, const struct file_source *root,
				   const struct warnings *warnings, struct kernel_symbols **ret)
{
	struct job *job = take(preloads, root, NULL, NULL);

	if (!job)
		return kernel_files_read_running(root, warnings, ret);
	*ret = TAKE(job->kernel);
	return TAKE(job->error);
}
