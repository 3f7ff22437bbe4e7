/* Reads a running Linux guest's objects by their kernel addresses. Each thread needs a view of its own. */
#pragma once

#include "guest/linux/insides.h"

struct linux_view {
	struct linux_insides *insides; /* A share. */
	struct guest_ram *ram;
	struct kernel_space space;
};

struct error *linux_view_create(struct linux_insides *insides, struct linux_view **ret);
struct linux_view *linux_view_share(struct linux_view *view);
void linux_view_destroy(struct linux_view *view); /* Gives up one share. */
DEFINE_RELEASE(linux_view)

/* For the image, the modules and the map of all RAM. What cannot be read is zeros. */
bool linux_view_read(struct linux_view *view, uint64_t gva, void *buffer, size_t size);
uint64_t linux_view_word(struct linux_view *view, uint64_t gva);

/* The start of a structure, taken in one read. */
struct linux_object {
	uint8_t bytes[1024];
	size_t size;
};

bool linux_view_object(struct linux_view *view, uint64_t gva, uint64_t last_offset, struct linux_object *ret);
/* 0 beyond what was read. */
uint64_t linux_object_word(const struct linux_object *object, uint32_t offset);
