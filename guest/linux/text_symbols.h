/* The names of a running kernel proper, from its kallsyms or from an earlier worker's findings. */
#pragma once

#include "guest/linux/image.h"
#include "host/symbols/kernel/kernel_symbols.h"

/* Sets all of @kernel but its modules. The tables may be good only for being encoded. */
struct error *text_symbols_fill(struct linux_image *image, bool wants_variables,
				struct kernel_symbols *kernel);
