#include "host/perfdata/notes/drops.h"

#include "host/base/bytes.h"
#include "host/base/text.h"

#include <inttypes.h>

enum {
	MOST_DROPS = 1 << 14
};

struct effect {
	const char *unit, *lack; /* Both NULL for a cause that stops the recording. */
};

static const struct effect no_process = { "sample", "without stack or process" },
			   no_user_stack = { "sample", "without user stack" },
			   only_kernel = { "sample", "without process or user stack" },
			   no_exit_stack = { "exit", "without stack" },
			   no_wait_stack = { "wait", "without stack" }, stop = { 0 };

static const struct {
	const char *key;
	const struct effect *effect;
	const char *reason, *remedy;
} causes[DROP_CAUSES] = {
	[DROP_BEFORE_KERNEL] = { "before-kernel", &no_process, "the guest's kernel was not found yet" },
	[DROP_NO_KERNEL] = { "no-kernel", &no_process, "no Linux kernel that can be followed was found",
			     "kvmprof list says what a running guest lacks" },
	[DROP_UNKNOWN_CODE] = { "unknown-code", &no_process,
				"the guest's code was unreadable, or not the test program's" },
	[DROP_UNREADABLE_TASK] = { "unreadable-task", &no_process, "the guest's current task was unreadable",
				   "Its memory may be swapped out or newly plugged in" },
	[DROP_ENCRYPTED] = { "encrypted", &no_process, "the guest is encrypted" },
	[DROP_NO_SAMPLER] = { "no-sampler", &no_process, "the BPF sampler did not run" },
	[DROP_BEHIND] = { "recorder-behind", &no_process, "the recorder fell behind",
			  "Sample less often, or leave the recorder more CPU time" },
	[DROP_BESIDE_LOSS] = { "beside-loss", &no_process, "the records before them were lost" },
	[DROP_BACKLOG] = { "backlog-full", &no_user_stack, "there was no room to wait for programs' files" },
	[DROP_EXIT_RATE] = { "exit-storm", &no_exit_stack, "exits came faster than 2000 a second on a vCPU" },
	[DROP_EXIT_BEHIND] = { "exit-recorder-behind", &no_exit_stack, "the recorder fell behind" },
	[DROP_EXIT_NO_KERNEL] = { "exit-no-kernel", &no_exit_stack,
				  "the guest ran no kernel or test program that was known by then" },
	[DROP_MAX_SIZE] = { "max-size", &stop, "the file reached its size limit" },
	[DROP_DISK_FULL] = { "disk-full", &stop, "the disk was nearly full" },
	[DROP_WORKER_ENDED] = { "worker-ended", &no_process, "its worker had ended" },
	[DROP_NO_TYPES] = { "no-kernel-types", &only_kernel, "the guest's kernel does not describe its tasks",
			    "Build it with CONFIG_DEBUG_INFO_BTF and CONFIG_KALLSYMS_ALL" },
	[DROP_WOKEN] = { "thread-woke", &no_wait_stack, "the thread woke while it was read" },
};

static void drop_clear(void *pointer)
{
	struct drop *drop = pointer;

	g_free(drop->vm_name);
	g_free(drop->detail);
}

GArray *drop_list_create(void)
{
	GArray *drops = g_array_new(FALSE, FALSE, sizeof(struct drop));

	g_array_set_clear_func(drops, drop_clear);
	return drops;
}

/* The list is ordered by pid and cause. */
struct drop *drop_list_get(GArray *drops, int32_t pid, enum drop_cause cause)
{
	guint low = 0;

	for (guint high = drops->len; low < high;) {
		guint middle = (low + high) / 2;
		struct drop *drop = &g_array_index(drops, struct drop, middle);
		if (drop->pid == pid && drop->cause == cause)
			return drop;
		if (drop->pid == pid ? drop->cause < cause : drop->pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	g_array_insert_vals(drops, low, &(struct drop){ pid, cause }, 1);
	return &g_array_index(drops, struct drop, low);
}

struct note *drop_to_note(const struct drop *drop, uint64_t time_ns)
{
	struct note *note = note_create(NOTE_DROPS, drop->pid, time_ns);

	bytes_put_u32(note->payload, drop->cause);
	bytes_put_u64(note->payload, drop->count);
	bytes_put_u64(note->payload, drop->span_ns);
	bytes_put_string(note->payload, drop->vm_name);
	bytes_put_string(note->payload, drop->detail);
	return note;
}

static char *read_text(struct cursor *cur)
{
	const char *text = cursor_string(cur);

	return *text ? text_printable(text) : NULL;
}

static void read_note(GArray *drops, const struct note *note)
{
	struct cursor cur = note_payload(note);
	uint32_t cause = cursor_u32(&cur);

	if (!cause || cause >= DROP_CAUSES || drops->len == MOST_DROPS)
		return;
	struct drop *drop = drop_list_get(drops, note->pid, (enum drop_cause)cause);
	drop_clear(drop);
	drop->count = cursor_u64(&cur);
	drop->span_ns = cursor_u64(&cur);
	drop->vm_name = read_text(&cur);
	drop->detail = read_text(&cur);
}

GArray *drop_list_from_notes(const GPtrArray *notes)
{
	GArray *drops = drop_list_create();

	for (size_t i = 0; i < notes->len; i++) {
		if (((const struct note *)notes->pdata[i])->kind == NOTE_DROPS)
			read_note(drops, notes->pdata[i]);
	}
	for (guint i = drops->len; i--;) {
		if (!g_array_index(drops, struct drop, i).count)
			g_array_remove_index(drops, i);
	}
	return drops;
}

const char *drop_cause_key(enum drop_cause cause)
{
	return causes[cause].key;
}

char *drop_explain(const struct drop *drop)
{
	const struct effect *effect = causes[drop->cause].effect;
	const char *more = drop->detail ? drop->detail : causes[drop->cause].remedy;
	GString *text = g_string_new(drop->vm_name);

	if (!effect->unit) {
		g_string_printf(text, "sampling was cut short after %s", text_duration(drop->span_ns).text);
	} else {
		if (!drop->vm_name)
			g_string_printf(text, "guest/%d", drop->pid);
		g_string_append_printf(text, ": %" PRIu64 " %s%s %s", drop->count, effect->unit,
				       text_plural(drop->count), effect->lack);
		if (drop->span_ns)
			g_string_append_printf(text, ", over %s", text_duration(drop->span_ns).text);
	}
	g_string_append_printf(text, ": %s", causes[drop->cause].reason);
	if (more)
		g_string_append_printf(text, "%s %s", drop->detail ? ":" : ".", more);
	return g_string_free(text, FALSE);
}

char *drop_list_summarise(const GArray *drops)
{
	GString *text = g_string_new(NULL);
	struct drop sums[DROP_CAUSES] = { 0 };

	for (size_t i = 0; i < drops->len; i++) {
		const struct drop *drop = &g_array_index(drops, struct drop, i);
		sums[drop->cause].count += drop->count;
		sums[drop->cause].span_ns = MAX(sums[drop->cause].span_ns, drop->span_ns);
		sums[drop->cause].detail = drop->detail;
	}
	for (size_t cause = 1; cause < DROP_CAUSES; cause++) {
		const struct effect *effect = causes[cause].effect;
		const struct drop *sum = &sums[cause];
		if (!sum->count)
			continue;
		if (effect->unit)
			g_string_append_printf(text, ", %" PRIu64 " %s%s %s (", sum->count, effect->unit,
					       text_plural(sum->count), effect->lack);
		else
			g_string_append_printf(text, ", cut short after %s (",
					       text_duration(sum->span_ns).text);
		if (effect->unit && sum->span_ns)
			g_string_append_printf(text, "for %s, ", text_duration(sum->span_ns).text);
		g_string_append_printf(text, "%s)", sum->detail ? sum->detail : causes[cause].reason);
	}
	return g_string_free(text, FALSE);
}
