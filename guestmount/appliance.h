/* libguestfs's appliance, with a guest's file systems mounted read-only in it. */
#pragma once

#include "host/base/error.h"

struct appliance;

/* appliance_create() does this by itself. */
struct error *appliance_load_library(void **ret);

struct error *appliance_create(const GPtrArray *disks, struct appliance **ret);
void appliance_destroy(struct appliance *appliance);
DEFINE_RELEASE(appliance)

/* Both fail with ENOENT where the guest has no such regular file or directory. Links resolve inside the
 * guest. */
struct error *appliance_download(struct appliance *appliance, const char *path, int fd);
/* Appends each name and a NUL. */
struct error *appliance_list(struct appliance *appliance, const char *path, GString *names);
