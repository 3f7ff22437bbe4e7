#include "guest/vm/transcript.h"

#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>

struct error *transcript_create(const char *name, FILE **ret)
{
	const char *directory = secure_getenv("KVMPROF_TRANSCRIPTS");

	*ret = NULL;
	if (!directory)
		return NULL;
	g_autofree char *path = g_strdup_printf("%s/%s.transcript", directory, name);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	*ret = fd < 0 ? NULL : fdopen(fd, "w");
	return *ret ? NULL : error_from_errno(errno, "cannot write %s", path);
}

static void put(FILE *transcript, const void *bytes, size_t size)
{
	if (size)
		fwrite(bytes, 1, size, transcript);
}

void transcript_add(FILE *transcript, const struct request *request, const struct answer *answer)
{
	struct transcript_entry entry = {
		{ request->kind, (uint32_t)request->size, { request->arguments[0], request->arguments[1] } },
		answer->header,
		answer->fd >= 0,
	};
	g_autoptr(GBytes) file = NULL;

	if (entry.has_file && !error_discard(io_read_all(answer->fd, WORKER_MEMORY_LIMIT, &file)))
		entry.file_size = g_bytes_get_size(file);
	lseek(answer->fd, 0, SEEK_SET);
	put(transcript, &entry, sizeof(entry));
	put(transcript, request->payload, request->size);
	put(transcript, answer->payload->data, answer->payload->len);
	put(transcript, file ? g_bytes_get_data(file, NULL) : NULL, entry.file_size);
}
