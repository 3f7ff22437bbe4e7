#include "guest/memory/ram.h"

#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#define MIB (1ULL << 20)
#define HIGH_RAM_START (4096 * MIB)
#define SMALLEST_BLOCK (16 * MIB)
#define PAGE_PRESENT (1ULL << 63)

enum {
	MAX_BLOCKS = 64,
	MAX_SLOTS = 512,
	PAGES_AT_ONCE = 512,
};

/* Where RAM below 4 GiB ends: QEMU's pc and q35, Firecracker, q35 and pc when small enough, and others. */
static const uint64_t low_ram_ends[] = { 3072 * MIB, 2048 * MIB, 3328 * MIB,
					 3584 * MIB, 2816 * MIB, 1024 * MIB };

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

struct error *guest_ram_create(int32_t pid, struct guest_ram **ret)
{
	g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", pid),
			*maps = procfs_read(NULL, "/proc/%d/maps", pid);
	int fd = open(pagemap, O_RDONLY | O_CLOEXEC);
	struct procfs_map map;

	if (fd < 0)
		return errno == EACCES || errno == EPERM
			       ? error_new("no permission to read its memory: run as root")
			       : error_from_errno(errno, "cannot read its memory");
	struct guest_ram *ram = g_new(struct guest_ram, 1);
	*ram = (struct guest_ram){
		.pid = pid,
		.pagemap_fd = fd,
		.blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot)),
		.slots = g_array_new(FALSE, FALSE, sizeof(struct ram_slot)),
	};
	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		/* malloc's arenas are at most 64 MiB, and seldom a whole number of MiB. */
		if (map.writable && map.size >= SMALLEST_BLOCK &&
		    (map.size % MIB == 0 || map.size >= SMALLEST_EXTRA_BLOCK) &&
		    is_ordinary_memory(map.path) && ram->blocks->len < MAX_BLOCKS)
			g_array_prepend_vals(ram->blocks,
					     &(struct ram_slot){ .hva = map.start, .size = map.size }, 1);
	}
	*ret = ram;
	return NULL;
}

void guest_ram_destroy(struct guest_ram *ram)
{
	close(ram->pagemap_fd);
	g_array_unref(ram->blocks);
	g_array_unref(ram->slots);
	g_free(ram);
}

static const struct ram_slot *block_at(const struct guest_ram *ram, size_t index)
{
	return &g_array_index(ram->blocks, struct ram_slot, index);
}

uint64_t guest_ram_size(const struct guest_ram *ram)
{
	uint64_t large = 0, largest = 0;

	for (size_t i = 0; i < ram->blocks->len; i++) {
		uint64_t size = block_at(ram, i)->size;
		large += size >= SMALLEST_EXTRA_BLOCK ? size : 0;
		largest = MAX(largest, size);
	}
	return MAX(large, largest);
}

/* Lays @block out from @gpa on, around the hole, and returns where the next goes. */
static uint64_t place(struct guest_ram *ram, struct ram_slot block, uint64_t gpa, uint64_t low_end)
{
	while (block.size) {
		gpa = gpa == low_end ? HIGH_RAM_START : gpa;
		struct ram_slot slot = { gpa, block.hva,
					 gpa < low_end ? MIN(block.size, low_end - gpa) : block.size };
		g_array_append_val(ram->slots, slot);
		block.hva += slot.size;
		block.size -= slot.size;
		gpa += slot.size;
	}
	return gpa;
}

/* Further blocks, such as NUMA nodes, were mapped in order: downwards, as mmap goes, or upwards. */
bool guest_ram_try_layout(struct guest_ram *ram, size_t first, size_t variant)
{
	size_t count = ram->blocks->len, order = variant / G_N_ELEMENTS(low_ram_ends);
	uint64_t low_end = low_ram_ends[variant % G_N_ELEMENTS(low_ram_ends)];

	if (first >= count || order > (count > 2))
		return false;
	g_array_set_size(ram->slots, 0);
	uint64_t gpa = place(ram, *block_at(ram, first), 0, low_end);
	for (size_t step = 1; step < count; step++) {
		const struct ram_slot *block =
			block_at(ram, (order ? first + count - step : first + step) % count);
		if (block->size >= SMALLEST_EXTRA_BLOCK)
			gpa = place(ram, *block, gpa, low_end);
	}
	return true;
}

void guest_ram_add_slot(struct guest_ram *ram, struct ram_slot slot)
{
	if (!slot.size || ram->slots->len >= MAX_SLOTS)
		return;
	for (size_t i = 0; i < ram->slots->len; i++) {
		if (!memcmp(&slot, &g_array_index(ram->slots, struct ram_slot, i), sizeof(slot)))
			return;
	}
	for (size_t i = 0; i < ram->blocks->len; i++) {
		const struct ram_slot *block = block_at(ram, i);
		if (slot.hva >= block->hva && slot.hva + slot.size <= block->hva + block->size)
			g_array_prepend_val(ram->slots, slot);
	}
}

/* process_vm_readv() also refuses device memory, which /proc/PID/mem would read. */
static bool read_resident(struct guest_ram *ram, uint64_t hva, uint8_t *buffer, size_t size)
{
	uint64_t page = (uint64_t)getpagesize(), first = hva / page, entries[PAGES_AT_ONCE + 1];
	size_t count = (hva + size - 1) / page - first + 1;
	bool whole = true;

	if (pread(ram->pagemap_fd, entries, count * sizeof(*entries), (off_t)(first * sizeof(*entries))) !=
	    (ssize_t)(count * sizeof(*entries)))
		return false;
	for (size_t i = 0, next; i < count; i = next) {
		bool present = entries[i] & PAGE_PRESENT;
		for (next = i + 1; next < count && (bool)(entries[next] & PAGE_PRESENT) == present;)
			next++;
		uint64_t start = MAX(hva, (first + i) * page),
			 length = MIN(hva + size, (first + next) * page) - start;
		struct iovec local = { buffer + (start - hva), length };
		struct iovec remote = { (void *)start, length }; /* NOLINT(performance-no-int-to-ptr) */
		ram->met_absent_page |= !present;
		ram->bytes_read += present ? length : 0;
		whole &= present && process_vm_readv(ram->pid, &local, 1, &remote, 1, 0) == (ssize_t)length;
	}
	return whole;
}

bool guest_ram_read(struct guest_ram *ram, uint64_t gpa, void *buffer, size_t size)
{
	bool whole = true;

	memset(buffer, 0, size);
	for (size_t done = 0, length; done < size; done += length) {
		const struct ram_slot *slot = (const struct ram_slot *)ram->slots->data,
				      *end = slot + ram->slots->len;
		while (slot < end && gpa + done - slot->gpa >= slot->size)
			slot++;
		if (slot == end)
			return false;
		uint64_t within = gpa + done - slot->gpa;
		length = MIN(MIN(size - done, slot->size - within), (size_t)PAGES_AT_ONCE * GUEST_PAGE);
		whole &= read_resident(ram, slot->hva + within, (uint8_t *)buffer + done, length);
	}
	return whole;
}
