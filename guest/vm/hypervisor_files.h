/* The executable files that one hypervisor maps, which a test program's guest runs too. Thread-safe. */
#pragma once

#include "guest/worker/protocol.h"
#include "host/base/error.h"
#include "host/perfdata/record.h"

struct hypervisor_files;

struct hypervisor_files *hypervisor_files_create(int32_t pid);
void hypervisor_files_destroy(struct hypervisor_files *files);

/* Serves if the process ends before its maps are read. Only a map with a build id is taken on that word. */
void hypervisor_files_add(struct hypervisor_files *files, const struct map_record *map);
/* Adds the maps of its @parent, as older than its own. */
void hypervisor_files_inherit(struct hypervisor_files *files, struct hypervisor_files *parent);
/* Takes the maps from /proc, unless the process has ended. */
void hypervisor_files_refresh(struct hypervisor_files *files);

/* Appends a struct hypervisor_map for each. */
void hypervisor_files_list(struct hypervisor_files *files, GByteArray *out);
struct error *hypervisor_files_open(struct hypervisor_files *files, uint64_t map_start, int *ret);
