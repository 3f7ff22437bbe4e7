#include "host/cli/guest_kernels.h"

#include "host/symbols/kernel_files.h"

#include <errno.h>

/* A directory may appear after its guest has started, so one that is missing is looked for again. */
static struct error *read_kernel(void *context, int32_t pid, const char *name, void **state,
				 struct kernel_symbols **ret)
{
	const struct symbol_sources *sources = context;
	SCOPED(file_source_release) struct file_source *root = NULL;

	if (*state)
		return NULL;
	TRY(sources_enter_guest(sources, pid, name, &root));
	SCOPED(error_release)
	struct error *err = root ? kernel_files_read_running(root, sources->warnings, ret) : NULL;
	if (err && error_code(err) == ENOENT)
		return NULL;
	*state = root ? context : NULL;
	return TAKE(err);
}

static void forget(void *state)
{
}

struct guest_kernel_source guest_kernels_source(const struct symbol_sources *sources)
{
	return (struct guest_kernel_source){ read_kernel, forget, (void *)sources };
}
