/* Reads a running Linux guest's threads, and the lists that they are on. */
#pragma once

#include "guest/linux/reader.h"

enum {
	MOST_GUEST_THREADS = 1 << 17
};

/* A struct task_struct at one moment. */
struct task_state {
	struct capture_task task; /* Only what that structure itself holds. Its gva is 0 if it is no task. */
	uint64_t start_time; /* With the gva it tells the thread from all others. */
	uint64_t switches, saved_sp, exec_start;
	uint64_t signal_gva, parent_gva;
	struct list_links {
		uint64_t next, prev;
	} in_processes, in_threads;
	uint32_t cpu;
	char state; /* The letter of /proc/PID/stat. */
	bool is_on_cpu, in_iowait, is_kernel_thread;
};

/* They take one round trip together. */
void task_states_read(struct linux_reader *reader, const uint64_t *gvas, size_t count,
		      struct task_state *ret);
struct task_state task_state_read(struct linux_reader *reader, uint64_t gva);

/* Keeps the pages of @hints, as guest_ram_keep_hinted() does. Returns whether the thread stayed off its CPU
 * meanwhile. */
bool task_state_read_with_pages(struct linux_reader *reader, uint64_t gva, const struct page_hints *hints,
				struct task_state *ret);

/* Whether the thread was off its CPU from the first moment to the second. */
bool task_state_has_stayed(const struct task_state *before, const struct task_state *after);

/* Appends a struct task_state for each thread. Returns false if some may be missing. */
bool task_list_read(struct linux_reader *reader, GArray *threads);

struct known_tasks {
	bool (*has)(void *context, const struct task_state *thread);
	void *context;
};

/*
 * Appends the threads that are newer than all known ones: those of the process with @signal_gva or, if that
 * is 0, those of new processes. Returns false if the list has changed meanwhile.
 */
bool task_list_read_new(struct linux_reader *reader, uint64_t signal_gva, struct known_tasks known,
			GArray *threads);

/*
 * For each CPU, what the clock that dates its tasks' last runs would show now. It leaves out interrupts and
 * stolen time, and stands still while the CPU idles.
 */
GArray *task_clocks_read(struct linux_reader *reader);
/* How long ago the thread last ran, by those clocks. */
uint64_t task_state_waited_ns(const GArray *clocks, const struct task_state *thread);
