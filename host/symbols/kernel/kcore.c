#include "host/symbols/kernel/kcore.h"

#include "host/base/io.h"

#include <gelf.h>
#include <stdbool.h>

/* Not a struct elf_file: /proc/kcore claims terabytes, and can be neither mapped nor read whole. */
struct kcore {
	int fd;
	GArray *segments;
};

struct kcore *kcore_create(const struct file_source *root, uint64_t text_start)
{
	SCOPED(fd_release) int fd = -1;
	g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	GElf_Phdr segment;
	bool same_place = false;

	if (!root || error_discard(root->methods->open(root, "/proc/kcore", &fd)))
		return NULL;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		same_place |= segment.p_vaddr == text_start;
		if (segment.p_type == PT_LOAD)
			g_array_append_val(segments, segment);
	}
	elf_end(elf);
	return same_place ? g_memdup2(&(struct kcore){ fd_take(&fd), TAKE(segments) }, sizeof(struct kcore))
			  : NULL;
}

void kcore_destroy(struct kcore *kcore)
{
	if (!kcore)
		return;
	close(kcore->fd);
	g_array_unref(kcore->segments);
	g_free(kcore);
}

size_t kcore_read(const struct kcore *kcore, uint64_t address, void *buffer, size_t size)
{
	for (size_t i = 0; kcore && i < kcore->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(kcore->segments, GElf_Phdr, i);
		uint64_t within = address - segment->p_vaddr;
		if (within >= segment->p_filesz)
			continue;
		size = MIN(size, segment->p_filesz - within);
		return error_discard(io_read_at(kcore->fd, buffer, size, segment->p_offset + within)) ? 0
												      : size;
	}
	return 0;
}
