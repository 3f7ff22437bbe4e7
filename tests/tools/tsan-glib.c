/*
 * GLib's locks are futexes in a library that is not instrumented, so ThreadSanitizer cannot see the order
 * that they give. The linker puts these functions around kvmprof's calls, and they tell it.
 */
#include <glib.h>
#include <pthread.h>

void happens_before(void *object) __asm__("__tsan_release");
void happens_after(void *object) __asm__("__tsan_acquire");

#define WRAP(type, name, ...)                                      \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
	type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	type wrapped_##name(__VA_ARGS__)

/* GLib also guards its own tables so. kvmprof's accesses to that memory are still checked. */
const char *suppressions(void) __asm__("__tsan_default_suppressions");

const char *suppressions(void)
{
	return "called_from_lib:libglib-2.0.so\n";
}

WRAP(void, g_mutex_lock, GMutex *mutex)
{
	real_g_mutex_lock(mutex);
	happens_after(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
	happens_before(mutex);
	real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, GCond *cond, GMutex *mutex)
{
	happens_before(mutex);
	real_g_cond_wait(cond, mutex);
	happens_after(mutex);
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item)
{
	happens_before(queue);
	real_g_async_queue_push(queue, item);
}

WRAP(void, g_async_queue_push_front, GAsyncQueue *queue, void *item)
{
	happens_before(queue);
	real_g_async_queue_push_front(queue, item);
}

static void *popped(GAsyncQueue *queue, void *item)
{
	if (item)
		happens_after(queue);
	return item;
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue)
{
	return popped(queue, real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, GAsyncQueue *queue)
{
	return popped(queue, real_g_async_queue_try_pop(queue));
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us)
{
	return popped(queue, real_g_async_queue_timeout_pop(queue, timeout_us));
}

struct pool {
	GFunc run;
	void *context;
	gboolean is_serial;
};

static void run_job(void *job, void *pointer)
{
	struct pool *pool = pointer;

	happens_after(job);
	if (pool->is_serial)
		happens_after(pool);
	pool->run(job, pool->context);
	happens_before(pool);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc run, void *context, int threads, gboolean exclusive,
     GError **error)
{
	struct pool pool = { run, context, threads == 1 };

	return real_g_thread_pool_new(run_job, g_memdup2(&pool, sizeof(pool)), threads, exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *pool, void *job, GError **error)
{
	happens_before(job);
	return real_g_thread_pool_push(pool, job, error);
}

WRAP(void, g_thread_pool_free, GThreadPool *pool, gboolean drops_jobs, gboolean waits)
{
	void *own = pool->user_data;

	real_g_thread_pool_free(pool, drops_jobs, waits);
	if (!waits)
		return;
	happens_after(own);
	g_free(own);
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
	static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

	pthread_mutex_lock(&lock);
	real_g_atomic_rc_box_release_full(box, clear);
	pthread_mutex_unlock(&lock);
}
