#include "guest/memory/hypervisor_memory.h"

#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#define MIB (1ULL << 20)
#define SMALLEST_BLOCK (16 * MIB)
#define PAGEMAP_PRESENT (1ULL << 63)

enum {
	MAX_BLOCKS = 64
};

/* A device's registers can be mapped too, and reading those has effects. */
static bool is_ordinary_memory(const char *path)
{
	static const char *const ordinary[] = { "/dev/shm/", "/dev/hugepages", "/dev/zero", "[anon" };

	for (size_t i = 0; i < G_N_ELEMENTS(ordinary); i++) {
		if (g_str_has_prefix(path, ordinary[i]))
			return true;
	}
	return !*path || (*path == '/' && !g_str_has_prefix(path, "/dev/") &&
			  !g_str_has_prefix(path, "/sys/") && !g_str_has_prefix(path, "/proc/"));
}

void hypervisor_memory_find_blocks(int32_t pid, GArray *blocks)
{
	g_autofree char *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	struct procfs_map map;

	g_array_set_size(blocks, 0);
	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		/* malloc's arenas are at most 64 MiB, and seldom a whole number of MiB. */
		if (map.writable && map.size >= SMALLEST_BLOCK &&
		    (map.size % MIB == 0 || map.size >= SMALLEST_EXTRA_BLOCK) &&
		    is_ordinary_memory(map.path) && blocks->len < MAX_BLOCKS)
			g_array_prepend_vals(blocks, &(struct ram_slot){ .hva = map.start, .size = map.size },
					     1);
	}
}

uint64_t hypervisor_memory_size(int32_t pid)
{
	g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	uint64_t large = 0, largest = 0;

	hypervisor_memory_find_blocks(pid, blocks);
	for (size_t i = 0; i < blocks->len; i++) {
		uint64_t size = g_array_index(blocks, struct ram_slot, i).size;
		large += size >= SMALLEST_EXTRA_BLOCK ? size : 0;
		largest = MAX(largest, size);
	}
	return MAX(large, largest);
}

void hypervisor_memory_init(struct hypervisor_memory *memory, int32_t pid)
{
	*memory = (struct hypervisor_memory){ pid, -1, g_array_new(FALSE, FALSE, sizeof(struct ram_slot)) };
}

void hypervisor_memory_deinit(struct hypervisor_memory *memory)
{
	fd_release(&memory->pagemap_fd);
	g_array_unref(memory->blocks);
}

/* The pagemap is opened once. It stays with that address space, so nothing is resident in a later process
 * that has the pid. */
static struct error *list_blocks(void *context, GArray *blocks)
{
	struct hypervisor_memory *memory = context;
	g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", memory->pid);

	if (memory->pagemap_fd < 0)
		memory->pagemap_fd = open(pagemap, O_RDONLY | O_CLOEXEC);
	if (memory->pagemap_fd < 0)
		return errno == EACCES || errno == EPERM
			       ? error_new("no permission to read its memory: run as root")
			       : error_from_errno(errno, "cannot read its memory");
	hypervisor_memory_find_blocks(memory->pid, memory->blocks);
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
		if (!present)
			state = RAM_PARTLY_ABSENT;
		else if (process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) != (ssize_t)length &&
			 state == RAM_WHOLE)
			state = RAM_UNREADABLE;
	}
	return state;
}

struct ram_source hypervisor_memory_source(struct hypervisor_memory *memory)
{
	return (struct ram_source){ list_blocks, read_resident, memory };
}
