#include "host/symbols/elf_file.h"

#include "host/symbols/kernel/decompress.h"
#include "host/symbols/kernel/raw_kernel.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

enum {
	SMALLEST_PAGE = 4096,
	LARGEST_PAGE = 65536,
};

/* Takes @image over. Without one it reads @fd. */
static struct error *create(int fd, void *image, size_t size, struct elf_file **ret)
{
	SCOPED(elf_file_release) struct elf_file *file = g_new0(struct elf_file, 1);
	GElf_Phdr segment;
	const void *id;
	struct stat status;

	elf_version(EV_CURRENT);
	file->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	file->unpacked = g_ptr_array_new_with_free_func(g_free);
	file->image = image;
	file->modified = fd < 0 || fstat(fd, &status) ? 0 : status.st_mtime;
	file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
		return error_new("not an ELF file");
	if (!image && elf_cntl(file->elf, ELF_C_FDREAD))
		return error_new("cannot read: %s", elf_errmsg(-1));
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			g_array_append_val(file->segments, segment);
	}
	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_size > 0)
		file->build_id = build_id_make(id, (size_t)id_size);
	*ret = TAKE(file);
	return NULL;
}

struct error *elf_file_create(int fd, struct elf_file **ret)
{
	void *image = NULL;
	size_t size = 0;

	TRY(decompress_file(fd, &image, &size));
	raw_kernel_wrap(&image, &size);
	return create(fd, image, size, ret);
}

struct error *elf_file_from_bytes(GBytes *content, struct elf_file **ret)
{
	size_t size;
	void *image = g_bytes_unref_to_data(content, &size);

	return create(-1, image, size, ret);
}

struct error *elf_file_from_copy(const void *bytes, size_t size, struct elf_file **ret)
{
	void *image;
	size_t image_size;

	TRY(decompress_bytes(bytes, size, &image, &image_size));
	return image ? create(-1, image, image_size, ret) : create(-1, g_memdup2(bytes, size), size, ret);
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	g_array_unref(file->segments);
	g_ptr_array_unref(file->unpacked);
	g_free(file->image);
	g_free(file);
}

bool elf_file_address(const struct elf_file *file, uint64_t file_off, uint64_t *ret)
{
	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (file_off - segment->p_offset < segment->p_filesz) {
			*ret = file_off - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool elf_file_zeroed_address(const struct elf_file *file, uint64_t file_off, uint64_t *ret)
{
	if (!file->segments->len)
		return false;
	const GElf_Phdr *last = &g_array_index(file->segments, GElf_Phdr, file->segments->len - 1);
	*ret = file_off - last->p_offset + last->p_vaddr;
	return file_off - last->p_offset < last->p_memsz;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	size_t file_size = 0;
	const char *bytes = elf_rawfile(file->elf, &file_size);

	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		struct cursor rest = cursor_make(bytes, file_size, false);
		uint64_t within = address - segment->p_vaddr;
		if (within < segment->p_filesz && cursor_take(&rest, segment->p_offset) &&
		    cursor_take(&rest, within))
			return cursor_slice(&rest, MIN(segment->p_filesz - within, cursor_left(&rest)), 1);
	}
	return cursor_make("", 0, false);
}

bool elf_file_fits_map(const struct elf_file *file, uint64_t file_off, uint64_t size)
{
	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		for (uint64_t page = SMALLEST_PAGE; segment->p_flags & PF_X && page <= LARGEST_PAGE;
		     page *= 4) {
			uint64_t end = (segment->p_offset + segment->p_filesz + page - 1) & -page;
			if (file_off == (segment->p_offset & -page) && file_off + size == end)
				return true;
		}
	}
	return false;
}

Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *previous, GElf_Shdr *ret)
{
	Elf_Scn *section = elf_nextscn(file->elf, previous);
	return section && gelf_getshdr(section, ret) ? section : NULL;
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, uint32_t type, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, ret));) {
		if (ret->sh_type == type)
			return section;
	}
	return NULL;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section)
{
	size_t names;
	const char *name =
		elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, section->sh_name);
	return name ? name : "";
}

const Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (header.sh_type != SHT_NOBITS && g_str_equal(elf_file_section_name(file, &header), name))
			return elf_rawdata(section, NULL);
	}
	return NULL;
}

bool elf_file_has_magic(int fd)
{
	char start[SELFMAG];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) && !memcmp(start, ELFMAG, sizeof(start));
}
