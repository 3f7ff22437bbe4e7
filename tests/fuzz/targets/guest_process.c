/* A guest's process: its maps, their files' paths, and the page cache. The guest chooses the offsets too. */
#include "guest/linux/files/perf_maps.h"
#include "guest/linux/process_maps.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_guest.h"

#include <elf.h>

#define DIRECT 0xffff888000000000ULL
#define PAGES 0xffffea0000000000ULL
#define GVA(field) (DIRECT + offsetof(struct objects, field))
#define IN(type, field) offsetof(struct type, field)

enum {
	TOP_TABLE = 0x200000,
	MOST_AREAS_FOLLOWED = 3,
};

/* They lie at the start of RAM. */
struct objects {
	struct page {
		uint64_t flags, cache, index, unused;
	} pages[8];
	struct {
		uint64_t parent, pivots[15], slots[16];
	} maple_leaf;
	struct mm {
		uint64_t id, users, vdso, tree, list;
	} mm;
	struct area {
		uint64_t start, end, mm, flags, page, file, next;
	} areas[2];
	struct file {
		uint64_t mount, entry, inode;
	} file;
	struct entry {
		uint64_t parent, name, name_size, alias;
	} entries[3];
	struct mount {
		uint64_t root, parent, point, sibling;
	} mounts[2];
	struct inode {
		uint64_t number, size, entries, system, cache, mtime;
	} inode;
	uint64_t s_mounts, xa_head;
	struct node {
		uint64_t shift, slots[4];
	} node;
	char name[8];
};

struct input {
	struct process_offsets offsets;
	struct objects objects;
	struct program {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		Elf64_Nhdr note;
		char owner[4], build_id[8];
	} program; /* The second page of RAM. */
};

static bool follow_file(struct linux_reader *reader, uint64_t file_gva)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *path = open_file_path(reader, file_gva);
	struct open_file file;

	if (!open_file_identify(reader, file_gva, &file))
		return false;
	open_file_add_disk_paths(reader, &file, paths);
	g_autoptr(GBytes) content = open_file_read(reader, &file);
	file.size = MIN(file.size, 8ULL * GUEST_PAGE); /* Each page costs a read. */
	g_autoptr(GArray) digests = open_file_digest(reader, &file);
	return open_file_build_id(reader, &file).size && digests->len && content && path && paths->len;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	static struct fake_guest guest;
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct code_area));
	struct input input;

	if (!guest.ram) {
		fake_guest_init(&guest);
		set_entry(&guest, TOP_TABLE, PAGES >> 39 & 511, TOP_TABLE + GUEST_PAGE);
		set_entry(&guest, TOP_TABLE + GUEST_PAGE, 0, LARGE);
		memset(guest.memory, 0, 4UL * GUEST_PAGE);
	}
	fuzz_fill(&input, sizeof(input), data, size);
	memcpy(guest.memory, &input.objects, sizeof(input.objects));
	memcpy(guest.memory + GUEST_PAGE, &input.program, sizeof(input.program));
	struct linux_kernel_info info = { .arch = &x86_64_guest_arch,
					  .image_table = guest.space.root,
					  .top_table = { TOP_TABLE, { 4, 12 } },
					  .direct_start = DIRECT,
					  .direct_end = PAGES,
					  .vmemmap = PAGES,
					  .process = input.offsets };
	struct linux_reader reader;
	linux_reader_init(&reader, &info, guest.ram);
	/* As linux_kernel_info_create() leaves them. */
	info.process.sizeof_page = MAX(info.process.sizeof_page, 1);
	info.process.pg_uptodate %= 64;

	g_free(perf_maps_find(&reader, GVA(mm), &(struct open_file){ 0 }));
	bool whole = process_maps_are_live(&reader, GVA(mm), 0) && process_maps_read(&reader, GVA(mm), areas);
	for (size_t i = 0; i < MIN(areas->len, MOST_AREAS_FOLLOWED); i++)
		whole &= follow_file(&reader, g_array_index(areas, struct code_area, i).file_gva);
	return whole && areas->len;
}

static const struct input seed = {
	{
		.mm_users = IN(mm, users),
		.context_vdso = IN(mm, vdso),
		.ma_root = IN(mm, tree),
		.mmap = IN(mm, list),
		.vm_start = IN(area, start),
		.vm_end = IN(area, end),
		.vm_mm = IN(area, mm),
		.vm_flags = IN(area, flags),
		.vm_pgoff = IN(area, page),
		.vm_file = IN(area, file),
		.vm_next = IN(area, next),
		.f_path_mnt = IN(file, mount),
		.f_path_dentry = IN(file, entry),
		.f_inode = IN(file, inode),
		.d_parent = IN(entry, parent),
		.d_name = IN(entry, name),
		.d_name_len = IN(entry, name_size),
		.d_alias = IN(entry, alias),
		.mnt_root = IN(mount, root),
		.mnt_parent = IN(mount, parent),
		.mnt_mountpoint = IN(mount, point),
		.mnt_instance = IN(mount, sibling),
		.i_ino = IN(inode, number),
		.i_size = IN(inode, size),
		.i_mtime = IN(inode, mtime),
		.i_dentry = IN(inode, entries),
		.i_sb = IN(inode, system),
		.i_mapping = IN(inode, cache),
		.xa_node_slots = IN(node, slots),
		.page_mapping = IN(page, cache),
		.page_index = IN(page, index),
		.sizeof_page = sizeof(struct page),
	},
	{
		.pages = { [1] = { 1, GVA(xa_head) } },
		.maple_leaf = { 0, { 0x1fff, 0x2fff }, { GVA(areas[0]), GVA(areas[1]) } },
		.mm = { 0, 1, 0, GVA(maple_leaf) + 8, GVA(areas[0]) },
		.areas = { { 0x1000, 0x2000, GVA(mm), 4, 0, GVA(file), GVA(areas[1]) },
			   { 0x2000, 0x3000, GVA(mm), 3 } },
		.file = { GVA(mounts[0]), GVA(entries[0]), GVA(inode) },
		.entries = { { GVA(entries[1]), GVA(name), 4 },
			     { GVA(entries[2]), GVA(name), 2 },
			     { GVA(entries[2]), GVA(name), 1 } },
		.mounts = { { GVA(entries[1]), GVA(mounts[1]), GVA(entries[1]) },
			    { GVA(entries[2]), GVA(mounts[1]) } },
		.inode = { 7, GUEST_PAGE + 1, GVA(entries[0].alias), GVA(s_mounts), GVA(xa_head) },
		.s_mounts = GVA(mounts[0].sibling),
		.xa_head = GVA(node) + 2,
		.node = { 0, { PAGES + sizeof(struct page), 2 } },
		.name = "name",
	},
	{
		{ ELFMAG "\2", .e_phoff = IN(program, segment), .e_phnum = 1 },
		{ PT_NOTE, .p_offset = IN(program, note), .p_filesz = 24 },
		{ 4, 8, NT_GNU_BUILD_ID },
		"GNU",
		"1234567",
	},
};

void fuzz_write_seeds(const char *directory)
{
	struct input input = seed;

	fuzz_add_seed(directory, "tree", &input, sizeof(input));
	input.offsets.ma_root = NO_OFFSET;
	fuzz_add_seed(directory, "list", &input, sizeof(input));
}
