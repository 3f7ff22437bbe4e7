/* The kernel images that are installed in a machine's root, any of which may be the one that it booted. */
#pragma once

#include "host/base/file_source.h"

struct boot_image {
	char *release, *path; /* The release is NULL where only the image tells it.  */
};

/* A struct boot_image for each release, the newest first, and then those of no known release. */
struct error *boot_images_list(const struct file_source *root, GPtrArray **ret);
