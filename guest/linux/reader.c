#include "guest/linux/reader.h"

void linux_reader_init(struct linux_reader *reader, struct linux_kernel_info *info, struct guest_ram *ram)
{
	reader->info = info;
	reader->ram = ram;
	page_walker_init(&reader->image_space, ram, info->arch->paging, info->image_table);
	page_walker_init(&reader->kernel_space, ram, info->arch->paging, info->top_table);
}

bool linux_reader_read(struct linux_reader *reader, uint64_t gva, void *buffer, size_t size)
{
	const struct linux_kernel_info *info = reader->info;

	if (gva >= info->direct_start && gva < info->direct_end)
		return guest_ram_read(reader->ram, gva - info->direct_start, buffer, size);
	return page_walker_read(&reader->image_space, gva, buffer, size);
}

uint64_t linux_reader_word(struct linux_reader *reader, uint64_t gva)
{
	uint64_t word;

	return linux_reader_read(reader, gva, &word, sizeof(word)) ? word : 0;
}

bool linux_reader_object(struct linux_reader *reader, uint64_t gva, uint64_t last_offset,
			 struct linux_object *ret)
{
	ret->size = MIN(last_offset + sizeof(uint64_t), sizeof(ret->bytes));
	return linux_reader_read(reader, gva, ret->bytes, ret->size);
}

uint64_t linux_object_word(const struct linux_object *object, uint32_t offset)
{
	uint64_t word = 0;

	if (offset + sizeof(word) <= object->size)
		memcpy(&word, object->bytes + offset, sizeof(word));
	return word;
}
