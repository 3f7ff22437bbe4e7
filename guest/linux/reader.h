/* Reads a running Linux guest's objects by their kernel addresses. */
#pragma once

#include "guest/linux/kernel_info.h"

struct linux_reader {
	struct linux_kernel_info *info;
	struct guest_ram *ram;
	struct page_walker image_space; /* The image and the modules. */
	struct page_walker kernel_space; /* All of the kernel's addresses. Its user flushes it first. */
};

/* Borrows both. */
void linux_reader_init(struct linux_reader *reader, struct linux_kernel_info *info, struct guest_ram *ram);

/* For the image, the modules and the direct map. What cannot be read is zeros. */
bool linux_reader_read(struct linux_reader *reader, uint64_t gva, void *buffer, size_t size);
uint64_t linux_reader_word(struct linux_reader *reader, uint64_t gva);

/* The start of a structure, taken in one read. */
struct linux_object {
	uint8_t bytes[1024];
	size_t size;
};

bool linux_reader_object(struct linux_reader *reader, uint64_t gva, uint64_t last_offset,
			 struct linux_object *ret);
/* 0 beyond what was read. */
uint64_t linux_object_word(const struct linux_object *object, uint32_t offset);
