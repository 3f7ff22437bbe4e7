#include "host/base/file_source.h"

#include "host/base/io.h"

void file_source_destroy(struct file_source *source)
{
	if (source)
		source->methods->destroy(source);
}

struct error *file_source_read(const struct file_source *source, const char *path, size_t limit, GBytes **ret)
{
	SCOPED(fd_release) int fd = -1;

	TRY(source->methods->open(source, path, &fd));
	return error_wrap(io_read_all(fd, limit, ret), "%s%s", source->label, path);
}
