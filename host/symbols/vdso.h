#pragma once

#include "host/symbols/elf_file.h"

/* The vdso that the running kernel has mapped into this process, as into every other of its word size. */
struct error *vdso_open_own(struct elf_file **ret);
