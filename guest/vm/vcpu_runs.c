#include "guest/vm/vcpu_runs.h"

#include "host/perfdata/notes/vcpu_notes.h"

#include <sys/wait.h>

enum {
	MOST_THREADS = 1 << 16
};

struct thread_run {
	struct vcpu_identity vcpu;
	uint64_t since_ns;
};

void vcpu_runs_init(struct vcpu_runs *runs)
{
	*runs = (struct vcpu_runs){ g_hash_table_new(NULL, NULL),
				    g_hash_table_new_full(NULL, NULL, NULL, g_free) };
}

void vcpu_runs_deinit(struct vcpu_runs *runs)
{
	g_hash_table_unref(runs->numbers);
	g_hash_table_unref(runs->threads);
}

static uint32_t number_of(struct vcpu_runs *runs, uint64_t vm)
{
	if (!g_hash_table_contains(runs->numbers, GSIZE_TO_POINTER(vm)))
		g_hash_table_insert(runs->numbers, GSIZE_TO_POINTER(vm),
				    GUINT_TO_POINTER(g_hash_table_size(runs->numbers) + 1));
	return GPOINTER_TO_UINT(g_hash_table_lookup(runs->numbers, GSIZE_TO_POINTER(vm)));
}

/* A capture that was held comes late. A note takes effect after the samples of its own time. */
void vcpu_runs_add(struct vcpu_runs *runs, const struct capture *capture, GPtrArray *notes)
{
	const struct thread_run *last = g_hash_table_lookup(runs->threads, GUINT_TO_POINTER(capture->tid));
	struct thread_run now = { capture->vcpu, capture->time_ns };
	int32_t pid = (int32_t)capture->pid, tid = (int32_t)capture->tid;

	if (capture->flags & CAPTURE_AT_END) {
		int code = (int)capture->operand;
		struct end_note end = { WIFSIGNALED(code) ? STATUS_SIGNALLED + WTERMSIG(code)
							  : WEXITSTATUS(code) };
		g_ptr_array_add(notes, end_note_encode(pid, now.since_ns, &end));
		return;
	}
	if (capture->flags & (CAPTURE_MSR_READ | CAPTURE_MSR_WRITE))
		g_ptr_array_add(notes, msr_note_encode(pid, now.since_ns,
						       &(struct msr_note){
							       tid, (uint32_t)capture->operand,
							       (capture->flags & CAPTURE_MSR_WRITE) != 0 }));
	if (last &&
	    ((last->vcpu.vm == now.vcpu.vm && last->vcpu.id == now.vcpu.id) || now.since_ns < last->since_ns))
		return;
	if (g_hash_table_size(runs->threads) == MOST_THREADS)
		g_hash_table_remove_all(runs->threads);
	g_hash_table_insert(runs->threads, GUINT_TO_POINTER(capture->tid), g_memdup2(&now, sizeof(now)));
	g_ptr_array_add(notes, run_note_encode(pid, now.since_ns - 1,
					       &(struct run_note){ tid, (int32_t)now.vcpu.id,
								   number_of(runs, now.vcpu.vm) }));
}
