/* The kernel images that are installed in a machine's root, any of which may be the one that it booted. */
#pragma once

#include "host/base/file_source.h"

struct boot_image {
	char *release, *path;
};

/* A struct boot_image for each release, the newest first. */
struct error *boot_images_list(const struct file_source *root, GPtrArray **ret);
