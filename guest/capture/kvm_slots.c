#include "guest/capture/kvm_slots.h"

#include "host/base/cursor.h"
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
struct error *kvm_slots_list(const struct kvm_slots *slots, int32_t pid, GArray *list,
			     struct vcpu_paging *ret_paging)
{
	struct {
		uint32_t tid, pid, pid_fd, unused;
	} target = { .pid = (uint32_t)pid };
	struct bpf_link_create_opts options = { sizeof(options), .iter_info = (void *)&target,
						.iter_info_len = sizeof(target) };
	SCOPED(fd_release) int link = bpf_link_create(slots->program_fd, 0, BPF_TRACE_ITER, &options);
	SCOPED(fd_release) int fd = link < 0 ? -1 : bpf_iter_create(link);
	g_autoptr(GBytes) bytes = NULL;

	if (fd < 0)
		return error_from_errno(errno, "cannot run a BPF iterator");
	TRY(io_read_all(fd, MAX_LISTING_SIZE, &bytes));
	struct cursor listing = cursor_make(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), false);
	for (const struct memory_slot *slot; (slot = (const void *)cursor_take(&listing, sizeof(*slot)));) {
		const void *paging = slot->size ? NULL : cursor_take(&listing, sizeof(*ret_paging));
		if (slot->pid != (uint32_t)pid)
			continue;
		if (paging) {
			memcpy(ret_paging, paging, sizeof(*ret_paging));
			return NULL;
		}
		g_array_append_vals(list, slot, 1);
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
