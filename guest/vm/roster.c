#include "guest/vm/roster.h"

#include <errno.h>
#include <signal.h>

enum {
	SWEEP_INTERVAL_US = 5000000 /* Samples still arrive for a moment after a kernel has gone. */
};

struct boot {
	int32_t pid;
	uint64_t generation;
	GArray *cpus;
	struct linux_reader *news; /* Not yet passed on, or NULL. */
	bool gone, seen_gone;
};

struct roster {
	const struct bpf_sampler *bpf;
	GMutex lock;
	GPtrArray *boots;
	uint64_t last_generation;
	int has_news; /* Atomic. */
	int64_t next_sweep_us;
};

static void boot_destroy(void *pointer)
{
	struct boot *boot = pointer;

	linux_reader_release(&boot->news);
	g_array_unref(boot->cpus);
	g_free(boot);
}

struct roster *roster_create(const struct bpf_sampler *bpf)
{
	struct roster *roster = g_new0(struct roster, 1);

	roster->bpf = bpf;
	roster->boots = g_ptr_array_new_with_free_func(boot_destroy);
	g_mutex_init(&roster->lock);
	return roster;
}

void roster_destroy(struct roster *roster)
{
	g_ptr_array_unref(roster->boots);
	g_mutex_clear(&roster->lock);
	g_free(roster);
}

static struct boot *current_boot(const struct roster *roster, int32_t pid)
{
	for (size_t i = 0; i < roster->boots->len; i++) {
		struct boot *boot = roster->boots->pdata[i];
		if (boot->pid == pid && !boot->gone)
			return boot;
	}
	return NULL;
}

static void end_boot(const struct roster *roster, struct boot *boot)
{
	bpf_sampler_forget_guest(roster->bpf, boot->pid, boot->cpus);
	boot->gone = true;
}

static struct guest_settings settings_for(const struct linux_reader *reader, uint64_t generation)
{
	const struct linux_kernel_info *info = reader->info;
	struct guest_settings settings = {
		.generation = generation,
		.top_table_gpa = info->top_table_gpa,
		.jiffies_gpa = info->jiffies_gpa,
		.direct_start = info->direct_start,
		.direct_end = info->direct_end,
		.levels = info->levels,
		.stack_size = info->stack_size,
		.stack_padding = info->stack_padding,
		.offsets = info->task,
	};

	for (size_t i = 0, count = 0; i < reader->ram->blocks->len && count < CAPTURE_RAM_RANGES; i++) {
		const struct ram_slot *block = &g_array_index(reader->ram->blocks, struct ram_slot, i);
		if (block->size >= SMALLEST_EXTRA_BLOCK || reader->ram->blocks->len <= CAPTURE_RAM_RANGES)
			settings.ranges[count++] = (struct ram_range){ block->hva, block->hva + block->size };
	}
	return settings;
}

struct error *roster_update(struct roster *roster, int32_t pid, struct linux_kernel_info *info)
{
	struct linux_reader *reader = NULL;
	struct error *err = info ? linux_reader_create(info, &reader) : NULL;
	LOCK_SCOPE(&roster->lock);
	struct boot *boot = current_boot(roster, pid);
	if (!reader) {
		if (boot)
			end_boot(roster, boot);
		return err;
	}
	if (!boot) {
		boot = g_new(struct boot, 1);
		*boot = (struct boot){ pid, ++roster->last_generation,
				       g_array_new(FALSE, FALSE, sizeof(struct cpu_area)) };
		g_ptr_array_add(roster->boots, boot);
	}
	g_array_append_vals(g_array_set_size(boot->cpus, 0), info->cpus->data, info->cpus->len);
	linux_reader_release(&boot->news);
	boot->news = reader;
	g_atomic_int_set(&roster->has_news, true);
	struct guest_settings settings = settings_for(reader, boot->generation);
	return bpf_sampler_describe_guest(roster->bpf, pid, &settings, boot->cpus);
}

void roster_settle_drops(struct roster *roster, struct stack_drops *drops)
{
	LOCK_SCOPE(&roster->lock);

	for (size_t i = 0; i < roster->boots->len; i++) {
		const struct boot *boot = roster->boots->pdata[i];
		if (!boot->gone)
			stack_drops_add_followed(drops, boot->pid, false);
	}
}

void roster_inform(struct roster *roster, struct tracer *tracer)
{
	if (!g_atomic_int_get(&roster->has_news))
		return;
	LOCK_SCOPE(&roster->lock);
	g_atomic_int_set(&roster->has_news, false);
	for (size_t i = 0; i < roster->boots->len; i++) {
		struct boot *boot = roster->boots->pdata[i];
		if (boot->news)
			tracer_add_guest(tracer, boot->generation, TAKE(boot->news));
	}
}

void roster_sweep(struct roster *roster, struct tracer *tracer, int64_t now_us)
{
	if (now_us < roster->next_sweep_us)
		return;
	LOCK_SCOPE(&roster->lock);
	roster->next_sweep_us = now_us + SWEEP_INTERVAL_US;
	for (guint i = roster->boots->len; i--;) {
		struct boot *boot = roster->boots->pdata[i];
		if (boot->seen_gone) {
			tracer_remove_guest(tracer, boot->generation);
			g_ptr_array_remove_index_fast(roster->boots, i);
			continue;
		}
		if (!boot->gone && kill(boot->pid, 0) && errno == ESRCH)
			end_boot(roster, boot);
		boot->seen_gone = boot->gone;
	}
}
