#pragma once

#include "host/symbols/elf_file.h"

/* The vdso that the running kernel maps into every 64-bit process or, with @is_32_bit, every 32-bit one.
 */
struct error *vdso_open_running(bool is_32_bit, struct elf_file **ret);
