#include "guest/arch/arm64/kernel_table.h"

#include "guest/arch/arm64/arm64.h"

enum {
	SLIDE_STEP = 2 << 20, /* The image's virtual and physical addresses differ by a multiple. */
	SEGMENT_ALIGNMENT = 64 << 10,
	LARGEST_IMAGE = 256 << 20,
	MOST_STEPS = 1 << 20,
};

/* A kernel that is built for 52 bits keeps all but its direct map where it would be without them. */
uint64_t arm64_direct_map_end(struct paging_shape shape)
{
	unsigned bits = shape.address_bits <= 48 ? shape.address_bits : shape.page_bits == 14 ? 47 : 48;

	return -(1ULL << (bits - 1));
}

uint64_t arm64_next_mapped(struct page_walker *space, uint64_t gva)
{
	for (int step = 0; gva && step < MOST_STEPS; step++) {
		struct translation page = page_walker_translate(space, gva);
		if (page.present)
			return gva;
		gva += page.size;
	}
	return 0;
}

static bool maps_ram(struct guest_ram *ram, struct page_root root)
{
	g_autofree struct page_walker *space = g_new(struct page_walker, 1);

	page_walker_init(space, ram, arm64_guest_arch.paging, root);
	return arm64_next_mapped(space, root.lowest_gva) - 1 < arm64_direct_map_end(root.shape) - 1;
}

/* With KPTI, a program runs under a table that maps only the way into the kernel. */
static bool find_root(struct guest_ram *ram, struct page_root *ret)
{
	struct vcpu_paging saved = ram->source.read_paging ? ram->source.read_paging(ram->source.context)
							   : (struct vcpu_paging){ 0 };
	struct paging_shape shape = high_half_shape(saved.control);

	for (uint64_t page = 0; saved.table && page <= FARTHEST_TRAMPOLINE_TABLE; page++) {
		*ret = (struct page_root){ table_address(saved.table) + (page << shape.page_bits), shape,
					   -(1ULL << shape.address_bits) };
		if (maps_ram(ram, *ret))
			return true;
	}
	return false;
}

/* Where the image has its own top table, or 0. */
static uint64_t find_table_in_image(struct page_walker *space)
{
	uint64_t gpa = space->root.gpa, gva = arm64_direct_map_end(space->root.shape);

	for (int step = 0; step < MOST_STEPS && (gva = arm64_next_mapped(space, gva)); step++) {
		uint64_t candidate = gva - gva % SLIDE_STEP + gpa % SLIDE_STEP;
		struct translation page = page_walker_translate(space, candidate);
		if (page.present && page.gpa == gpa)
			return candidate;
		gva += SLIDE_STEP - gva % SLIDE_STEP;
		if (!gva)
			break;
	}
	return 0;
}

uint64_t arm64_find_image(struct page_walker *space)
{
	uint64_t table = find_table_in_image(space), start = table - table % SEGMENT_ALIGNMENT;

	for (; table && table - start < LARGEST_IMAGE; start -= SEGMENT_ALIGNMENT) {
		struct translation below = page_walker_translate(space, start - SEGMENT_ALIGNMENT);
		if (!below.present || space->root.gpa - below.gpa != table - (start - SEGMENT_ALIGNMENT))
			break;
	}
	return start;
}

/*
 * The kernel makes that table read-only when it has started, before which it has neither its tasks nor its
 * CPUs. With rodata=off it never does, and its code can be written too.
 */
static bool has_started(struct guest_ram *ram, struct page_root root)
{
	g_autofree struct page_walker *space = g_new(struct page_walker, 1);

	page_walker_init(space, ram, arm64_guest_arch.paging, root);
	uint64_t table = find_table_in_image(space);
	return table && (!page_walker_translate(space, table).writable ||
			 page_walker_translate(space, arm64_find_image(space) + SEGMENT_ALIGNMENT).writable);
}

GArray *arm64_find_anchors(struct guest_ram *ram)
{
	GArray *anchors = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct page_root root;

	if (find_root(ram, &root) && has_started(ram, root))
		g_array_append_val(anchors, root.gpa);
	return anchors;
}

bool arm64_follow_anchor(struct guest_ram *ram, uint64_t anchor_gpa, struct page_root *ret)
{
	return find_root(ram, ret) && ret->gpa == anchor_gpa;
}
