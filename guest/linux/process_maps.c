#include "guest/linux/process_maps.h"

enum {
	VM_WRITE = 2,
	VM_EXEC = 4,
	MAX_READS = 1 << 17, /* Linux lets a process have 65,530 maps unless told otherwise. */

	/* From Linux 6.1 the maps are in a maple tree. A pointer to a node has the node's type in its low
	 * bits. */
	NODE_WORDS = 32,
	MAPLE_LEAF_64 = 1,
	MAPLE_ARANGE_64 = 3,
	MAPLE_RANGE64_SLOTS = 16,
	MAPLE_ARANGE64_SLOTS = 10,
	MAX_TREE_DEPTH = 10,
};

struct vma_walk {
	struct linux_reader *reader;
	uint64_t mm_gva, vdso;
	uint64_t last_end;
	size_t reads;
	GArray *areas;
};

bool process_maps_are_live(struct linux_reader *reader, uint64_t mm_gva, uint64_t id)
{
	return (uint32_t)linux_reader_word(reader, mm_gva + reader->info->process.mm_users) &&
	       linux_reader_word(reader, mm_gva + reader->info->task.mm_ctx_id) == id;
}

bool process_maps_read_memory(struct linux_reader *reader, uint64_t mm_gva, uint64_t id, uint64_t address,
			      uint8_t *buffer, size_t size)
{
	const struct linux_kernel_info *info = reader->info;
	g_autofree struct page_walker *space = g_new(struct page_walker, 1);
	uint64_t table_gva = linux_reader_word(reader, mm_gva + info->task.mm_pgd);

	page_walker_init(space, reader->ram, info->arch->paging,
			 linux_kernel_info_user_table(info, table_gva));
	bool is_whole = true;
	for (size_t done = 0, length; done < size; done += length) {
		struct translation first = page_walker_translate(space, address + done);
		for (length = first.size; first.present && length < size - done;) {
			struct translation next = page_walker_translate(space, address + done + length);
			if (!next.present)
				break;
			length += next.size;
		}
		length = MIN(length, size - done);
		is_whole &= page_walker_read(space, address + done, buffer + done, length);
	}
	return is_whole && process_maps_are_live(reader, mm_gva, id);
}

static bool add_vma(struct vma_walk *walk, uint64_t gva)
{
	const struct process_offsets *at = &walk->reader->info->process;
	uint32_t last = MAX(MAX(MAX(at->vm_start, at->vm_end), MAX(at->vm_mm, at->vm_flags)),
			    MAX(at->vm_pgoff, at->vm_file));
	struct linux_object object;

	if (++walk->reads > MAX_READS || !linux_reader_object(walk->reader, gva, last, &object))
		return false;
	struct code_area area = { linux_object_word(&object, at->vm_start),
				  linux_object_word(&object, at->vm_end),
				  .file_gva = linux_object_word(&object, at->vm_file) };
	if (linux_object_word(&object, at->vm_mm) != walk->mm_gva || area.start < walk->last_end ||
	    area.end <= area.start)
		return false;
	walk->last_end = area.end;
	area.file_off = area.file_gva ? linux_object_word(&object, at->vm_pgoff)
						<< walk->reader->info->top_table.shape.page_bits
				      : 0;
	area.is_vdso = area.start == walk->vdso && area.start > UINT32_MAX;
	uint64_t flags = linux_object_word(&object, at->vm_flags);
	struct code_area *code =
		walk->areas->len ? &g_array_index(walk->areas, struct code_area, walk->areas->len - 1) : NULL;
	if (flags & VM_EXEC) {
		g_array_append_val(walk->areas, area);
	} else if (flags & VM_WRITE && area.file_gva && code && code->file_gva == area.file_gva) {
		code->data_start = code->data_start ? code->data_start : area.start;
		code->data_end = area.end;
	}
	return true;
}

/* A maple node holds its parent, then the pivots (each slot's last address, but for the last slot), then the
 * slots. */
static bool walk_node(struct vma_walk *walk, uint64_t pointer, uint64_t node_last, int depth)
{
	uint64_t words[NODE_WORDS], type = pointer >> 3 & 0xf;
	size_t count = type == MAPLE_ARANGE_64 ? MAPLE_ARANGE64_SLOTS : MAPLE_RANGE64_SLOTS;

	if (depth == MAX_TREE_DEPTH || !type || type > MAPLE_ARANGE_64 || ++walk->reads > MAX_READS ||
	    !linux_reader_read(walk->reader, pointer & ~0xffULL, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t last = i + 1 < count && (words[1 + i] || !i) ? words[1 + i] : node_last,
			 slot = words[count + i];
		if (slot &&
		    !(type == MAPLE_LEAF_64 ? add_vma(walk, slot) : walk_node(walk, slot, last, depth + 1)))
			return false;
		if (last >= node_last)
			break;
	}
	return true;
}

bool process_maps_read(struct linux_reader *reader, uint64_t mm_gva, GArray *areas)
{
	const struct process_offsets *at = &reader->info->process;
	struct vma_walk walk = { reader, mm_gva, linux_reader_word(reader, mm_gva + at->context_vdso),
				 .areas = areas };

	if (at->ma_root != NO_OFFSET)
		return walk_node(&walk, linux_reader_word(reader, mm_gva + at->ma_root), UINT64_MAX, 0);
	for (uint64_t gva = linux_reader_word(reader, mm_gva + at->mmap); gva;
	     gva = linux_reader_word(reader, gva + at->vm_next)) {
		if (!add_vma(&walk, gva))
			return false;
	}
	return true;
}
