#include "guest/memory/page_digests.h"

#include <string.h>

struct page_digest {
	uint64_t file_off, size;
	uint8_t sha256[32];
};

static struct page_digest digest_page(uint64_t file_off, const uint8_t *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	struct page_digest digest = { file_off, size };

	g_checksum_update(checksum, bytes, (gssize)size);
	g_checksum_get_digest(checksum, digest.sha256, &(gsize){ sizeof(digest.sha256) });
	return digest;
}

GArray *page_digests_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct page_digest));
}

void page_digests_add(GArray *digests, uint64_t file_off, const uint8_t *bytes, size_t size)
{
	struct page_digest digest = digest_page(file_off, bytes, size);

	g_array_append_val(digests, digest);
}

static bool has_code(const struct elf_file *file, const struct page_digest *page)
{
	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_flags & PF_X && page->file_off + page->size > segment->p_offset &&
		    page->file_off < segment->p_offset + segment->p_filesz)
			return true;
	}
	return false;
}

bool page_digests_match(const GArray *digests, const struct elf_file *copy)
{
	size_t size = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(copy->elf, &size);
	bool saw_code = false;

	for (size_t i = 0; bytes && i < digests->len; i++) {
		const struct page_digest *page = &g_array_index(digests, struct page_digest, i);
		if (page->file_off + page->size > size)
			return false;
		struct page_digest other = digest_page(page->file_off, bytes + page->file_off, page->size);
		if (memcmp(other.sha256, page->sha256, sizeof(other.sha256)) != 0)
			return false;
		saw_code |= has_code(copy, page);
	}
	return saw_code;
}
