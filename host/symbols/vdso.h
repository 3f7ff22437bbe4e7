#pragma once

#include "host/symbols/elf_file.h"

/* The vdso that the running kernel maps into every 64-bit process or, with @narrow, every 32-bit x86 one. */
struct error *vdso_open_running(bool narrow, struct elf_file **ret);
