#include "guest/capture/kvm_slots.h"

#include "host/base/io.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

enum {
	MAX_LISTING_SIZE = 16 << 20
};

struct kvm_slots {
	int program_fd, verdicts_fd;
};

struct kvm_slots *kvm_slots_create(int program_fd, int verdicts_fd)
{
	struct kvm_slots slots = { fcntl(program_fd, F_DUPFD_CLOEXEC, 0),
				   fcntl(verdicts_fd, F_DUPFD_CLOEXEC, 0) };

	return g_memdup2(&slots, sizeof(slots));
}

void kvm_slots_destroy(struct kvm_slots *slots)
{
	fd_release(&slots->program_fd);
	fd_release(&slots->verdicts_fd);
	g_free(slots);
}

/* Before Linux 6.1 the kernel ignores the pid and visits every process, and its headers lack these members.
 */
struct error *kvm_slots_list(const struct kvm_slots *slots, int32_t pid, GArray *list)
{
	struct {
		uint32_t tid, pid, pid_fd, unused;
	} target = { .pid = (uint32_t)pid };
	struct bpf_link_create_opts options = { sizeof(options), .iter_info = (void *)&target,
						.iter_info_len = sizeof(target) };
	SCOPED(fd_release) int link = bpf_link_create(slots->program_fd, 0, BPF_TRACE_ITER, &options);
	SCOPED(fd_release) int fd = link < 0 ? -1 : bpf_iter_create(link);
	g_autoptr(GBytes) bytes = NULL;
	size_t size;

	if (fd < 0)
		return error_from_errno(errno, "cannot run a BPF iterator");
	TRY(io_read_all(fd, MAX_LISTING_SIZE, &bytes));
	const struct memory_slot *all = g_bytes_get_data(bytes, &size);
	for (size_t i = 0; i < size / sizeof(*all); i++) {
		if (all[i].pid == (uint32_t)pid && !all[i].size)
			return NULL;
		if (all[i].pid == (uint32_t)pid)
			g_array_append_val(list, all[i]);
	}
	return error_new("the process has made no VM, or is in another PID namespace");
}

/* The flags change while a VM migrates, and are no part of the key. */
void kvm_slots_set_verdict(const struct kvm_slots *slots, struct memory_slot slot, bool is_ordinary)
{
	slot.flags = 0;
	bpf_map_update_elem(slots->verdicts_fd, &slot, &(uint32_t){ is_ordinary }, BPF_ANY);
}

void kvm_slots_forget(const struct kvm_slots *slots, struct memory_slot slot)
{
	slot.flags = 0;
	bpf_map_delete_elem(slots->verdicts_fd, &slot);
}
