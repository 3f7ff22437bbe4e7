/* The texts of /proc/modules and /proc/kallsyms. A line that is neither is skipped, and counted in the
 * kernel's strays. */
#pragma once

#include "host/symbols/kernel/kernel_symbols.h"

/* Read this one first: it tells where each module's symbols count from. */
struct error *kallsyms_read_modules(int fd, struct kernel_symbols *kernel);
struct error *kallsyms_read(int fd, struct kernel_symbols *kernel);
/* The same for files in memory. */
struct error *kallsyms_read_modules_bytes(GBytes *text, struct kernel_symbols *kernel);
struct error *kallsyms_read_bytes(GBytes *text, struct kernel_symbols *kernel);
/* For a string of kallsyms lines, which it takes over. */
struct error *kallsyms_parse(char *text, struct kernel_symbols *kernel);
