#include "guest/memory/hypervisor_memory.h"

#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/uio.h>

#define MIB (1ULL << 20)
#define SMALLEST_BLOCK (16 * MIB)
#define PAGEMAP_PRESENT (1ULL << 63)

enum {
	MAX_BLOCKS =
		64, /* Each is searched for a kernel. The boot RAM is mapped first, and so lies highest. */
	SLOT_IN_GUEST_MEMFD = 4, /* KVM_MEM_GUEST_MEMFD, from Linux 6.8. */
};

/* A device's registers can be mapped too, and reading those has effects. */
static bool is_ordinary_memory(const char *path)
{
	static const char *const ordinary[] = { "/dev/shm/", "/dev/hugepages", "/dev/zero", "/dev/dax",
						"[anon" };

	for (size_t i = 0; i < G_N_ELEMENTS(ordinary); i++) {
		if (g_str_has_prefix(path, ordinary[i]))
			return true;
	}
	return !*path || (*path == '/' && !g_str_has_prefix(path, "/dev/") &&
			  !g_str_has_prefix(path, "/sys/") && !g_str_has_prefix(path, "/proc/"));
}

static void find_blocks(int32_t pid, GArray *blocks)
{
	g_autofree char *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	struct procfs_map map;

	g_array_set_size(blocks, 0);
	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		/* malloc's arenas are at most 64 MiB, and seldom a whole number of MiB. */
		if (map.writable && map.size >= SMALLEST_BLOCK &&
		    (map.size % MIB == 0 || map.size >= SMALLEST_EXTRA_BLOCK) && is_ordinary_memory(map.path))
			g_array_prepend_vals(blocks, &(struct ram_slot){ .hva = map.start, .size = map.size },
					     1);
	}
}

uint64_t hypervisor_memory_size(int32_t pid)
{
	g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	uint64_t large = 0, largest = 0;

	find_blocks(pid, blocks);
	for (size_t i = 0; i < blocks->len; i++) {
		uint64_t size = g_array_index(blocks, struct ram_slot, i).size;
		large += size >= SMALLEST_EXTRA_BLOCK ? size : 0;
		largest = MAX(largest, size);
	}
	return MAX(large, largest);
}

void hypervisor_memory_init(struct hypervisor_memory *memory, int32_t pid, struct slot_access kvm)
{
	*memory = (struct hypervisor_memory){ pid, -1, kvm,
					      g_array_new(FALSE, FALSE, sizeof(struct memory_slot)),
					      g_array_new(FALSE, FALSE, sizeof(struct ram_slot)) };
}

/* Withdraws the verdicts on the slots that were listed last, but for those among @staying, which may be NULL.
 */
static void forget_slots(struct hypervisor_memory *memory, const GArray *staying)
{
	for (size_t i = 0; i < memory->listed->len; i++) {
		const struct memory_slot *slot = &g_array_index(memory->listed, struct memory_slot, i);
		bool stays = false;
		for (size_t j = 0; staying && j < staying->len; j++)
			stays |= !memcmp(slot, &g_array_index(staying, struct memory_slot, j),
					 offsetof(struct memory_slot, flags));
		if (!stays)
			kvm_slots_forget(memory->kvm.slots, *slot);
	}
}

void hypervisor_memory_deinit(struct hypervisor_memory *memory)
{
	forget_slots(memory, NULL);
	fd_release(&memory->pagemap_fd);
	g_array_unref(memory->listed);
	g_array_unref(memory->blocks);
}

/* The pagemap is opened once. It stays with that address space, so nothing is resident in a later process
 * that has the pid. */
static struct error *open_pagemap(struct hypervisor_memory *memory)
{
	g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", memory->pid);

	if (memory->pagemap_fd < 0)
		memory->pagemap_fd = open(pagemap, O_RDONLY | O_CLOEXEC);
	if (memory->pagemap_fd >= 0)
		return NULL;
	return errno == EACCES || errno == EPERM ? error_new("no permission to read its memory: run as root")
						 : error_from_errno(errno, "cannot read its memory");
}

/* Neighbours are joined, since a slot may span several maps. */
static GArray *find_ranges(int32_t pid, bool only_ordinary)
{
	g_autofree char *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	struct procfs_map map;

	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		struct ram_slot *last =
			ranges->len ? &g_array_index(ranges, struct ram_slot, ranges->len - 1) : NULL;
		if (only_ordinary && !is_ordinary_memory(map.path))
			continue;
		if (last && last->hva + last->size == map.start)
			last->size += map.size;
		else
			g_array_append_vals(ranges, &(struct ram_slot){ .hva = map.start, .size = map.size },
					    1);
	}
	return ranges;
}

/* A slot whose memory has been unmapped since it was listed gets no verdict: the next VM may have its like.
 */
static void adopt_slots(struct hypervisor_memory *memory, GArray *listed)
{
	g_autoptr(GArray) ordinary = find_ranges(memory->pid, true), mapped = NULL;

	forget_slots(memory, listed);
	g_array_set_size(memory->blocks, 0);
	for (size_t i = 0; i < listed->len; i++) {
		const struct memory_slot *slot = &g_array_index(listed, struct memory_slot, i);
		bool is_ordinary = ram_blocks_hold(ordinary, slot->hva, slot->size);
		if (!is_ordinary && !mapped)
			mapped = find_ranges(memory->pid, false);
		if (is_ordinary || ram_blocks_hold(mapped, slot->hva, slot->size))
			kvm_slots_set_verdict(memory->kvm.slots, *slot, is_ordinary);
		if (is_ordinary && !(slot->flags & KVM_MEM_READONLY))
			g_array_append_vals(memory->blocks,
					    &(struct ram_slot){ slot->gpa, slot->hva, slot->size }, 1);
	}
	g_array_unref(memory->listed);
	memory->listed = g_array_ref(listed);
}

static struct error *list_slots(void *context, GArray *slots)
{
	struct hypervisor_memory *memory = context;
	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct memory_slot));

	TRY(open_pagemap(memory));
	if (!memory->kvm.slots)
		return error_restore(ENOTSUP,
				     memory->kvm.why_not ? memory->kvm.why_not : "BPF was not loaded");
	SCOPED(error_release)
	struct error *err =
		kvm_slots_list(memory->kvm.slots, memory->pid, listed, &(struct vcpu_paging){ 0 });
	if (err)
		return error_restore(ENOTSUP, error_message(err));
	if (!memory->blocks->len || !listed->len || listed->len != memory->listed->len ||
	    memcmp(listed->data, memory->listed->data, listed->len * sizeof(struct memory_slot)) != 0)
		adopt_slots(memory, listed);
	if (listed->len && g_array_index(listed, struct memory_slot, 0).flags & SLOT_IN_GUEST_MEMFD &&
	    !memory->blocks->len)
		return error_new("its RAM is in a guest_memfd, which its hypervisor does not map");
	g_array_append_vals(slots, memory->blocks->data, memory->blocks->len);
	return NULL;
}

/* A worker that KVM has answered has no use for a guess, and gets no more memory by asking for one. */
static struct error *list_blocks(void *context, GArray *blocks)
{
	struct hypervisor_memory *memory = context;
	g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));

	TRY(open_pagemap(memory));
	if (!memory->kvm.slots || (!memory->listed->len && error_discard(list_slots(memory, slots)))) {
		find_blocks(memory->pid, memory->blocks);
		g_array_set_size(memory->blocks, MIN(memory->blocks->len, MAX_BLOCKS));
	}
	g_array_append_vals(blocks, memory->blocks->data, memory->blocks->len);
	return NULL;
}

/* process_vm_readv() also refuses device memory, which /proc/PID/mem would read. */
static enum ram_state read_resident(void *context, uint64_t hva, void *buffer, size_t size)
{
	struct hypervisor_memory *memory = context;
	uint64_t page = (uint64_t)getpagesize(), first = hva / page, entries[MAX_RAM_READ / GUEST_PAGE + 1];
	size_t count = (hva + size - 1) / page - first + 1;
	enum ram_state state = RAM_WHOLE;

	if (!size || size > MAX_RAM_READ || !ram_blocks_hold(memory->blocks, hva, size) ||
	    pread(memory->pagemap_fd, entries, count * sizeof(*entries), (off_t)(first * sizeof(*entries))) !=
		    (ssize_t)(count * sizeof(*entries)))
		return RAM_UNREADABLE;
	for (size_t i = 0, next; i < count; i = next) {
		bool present = entries[i] & PAGEMAP_PRESENT;
		for (next = i + 1; next < count && (bool)(entries[next] & PAGEMAP_PRESENT) == present;)
			next++;
		uint64_t start = MAX(hva, (first + i) * page),
			 length = MIN(hva + size, (first + next) * page) - start;
		struct iovec local = { (uint8_t *)buffer + (start - hva), length };
		struct iovec remote = { (void *)start, length }; /* NOLINT(performance-no-int-to-ptr) */
		memory->bytes_read += present ? length : 0;
		ssize_t done = present ? process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) : 0;
		if (done < 0 && errno == EPERM)
			return RAM_FORBIDDEN;
		if (!present)
			state = RAM_PARTLY_ABSENT;
		else if (done != (ssize_t)length && state == RAM_WHOLE)
			state = RAM_UNREADABLE;
	}
	return state;
}

static struct vcpu_paging read_paging(void *context)
{
	const struct hypervisor_memory *memory = context;
	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct memory_slot));
	struct vcpu_paging paging = { 0 };

	if (memory->kvm.slots)
		error_destroy(kvm_slots_list(memory->kvm.slots, memory->pid, listed, &paging));
	return paging;
}

struct ram_source hypervisor_memory_source(struct hypervisor_memory *memory)
{
	return (struct ram_source){ list_slots, list_blocks, read_resident, memory,
				    .read_paging = read_paging };
}
