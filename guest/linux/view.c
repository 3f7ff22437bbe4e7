#include "guest/linux/view.h"

struct error *linux_view_create(struct linux_insides *insides, struct linux_view **ret)
{
	struct guest_ram *ram;

	TRY(guest_ram_create(insides->pid, &ram));
	g_array_append_vals(ram->slots, insides->slots->data, insides->slots->len);
	*ret = g_rc_box_new(struct linux_view);
	**ret = (struct linux_view){ linux_insides_share(insides),
				     ram,
				     { ram, insides->trampoline_gpa, insides->table_gpa } };
	return NULL;
}

struct linux_view *linux_view_share(struct linux_view *view)
{
	return g_rc_box_acquire(view);
}

static void view_clear(void *pointer)
{
	struct linux_view *view = pointer;

	guest_ram_destroy(view->ram);
	linux_insides_destroy(view->insides);
}

void linux_view_destroy(struct linux_view *view)
{
	g_rc_box_release_full(view, view_clear);
}

bool linux_view_read(struct linux_view *view, uint64_t gva, void *buffer, size_t size)
{
	const struct linux_insides *insides = view->insides;

	if (gva >= insides->direct_start && gva < insides->direct_end)
		return guest_ram_read(view->ram, gva - insides->direct_start, buffer, size);
	return kernel_space_read(&view->space, gva, buffer, size);
}

uint64_t linux_view_word(struct linux_view *view, uint64_t gva)
{
	uint64_t word;

	return linux_view_read(view, gva, &word, sizeof(word)) ? word : 0;
}

bool linux_view_object(struct linux_view *view, uint64_t gva, uint64_t last_offset, struct linux_object *ret)
{
	ret->size = MIN(last_offset + sizeof(uint64_t), sizeof(ret->bytes));
	return linux_view_read(view, gva, ret->bytes, ret->size);
}

uint64_t linux_object_word(const struct linux_object *object, uint32_t offset)
{
	uint64_t word = 0;

	if (offset + sizeof(word) <= object->size)
		memcpy(&word, object->bytes + offset, sizeof(word));
	return word;
}
