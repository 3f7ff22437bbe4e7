/* The name that OpenStack's users have given a VM. libvirt and QEMU know it only as instance-NUMBER. */
#pragma once

#include <stdint.h>

/* From libvirt's status file for the domain @name, which only root may read. NULL unless that is @pid's. */
char *display_name_find(int32_t pid, const char *name);

/* The same from the file's text. The caller frees both results. */
char *display_name_parse(int32_t pid, const char *xml);
