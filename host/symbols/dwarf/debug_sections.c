#include "host/symbols/dwarf/debug_sections.h"

#include <zstd.h>

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc has from 2.37. */
	MAX_RATIO = 100, /* DWARF shrinks 2 to 20 times. */
	RATIO_GRACE = 32 << 20,
};

static bool unpack_zstd(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
			const GElf_Chdr *packing)
{
	Elf_Data *data = elf_getdata(section, NULL);
	struct cursor packed = cursor_make(data ? data->d_buf : NULL, data ? data->d_size : 0, false);

	if (!cursor_take(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT)) || !data)
		return false;
	g_autofree void *plain = g_try_malloc(packing->ch_size + 1);
	if (!plain || ZSTD_decompress(plain, packing->ch_size, packed.data + packed.pos,
				      cursor_left(&packed)) != packing->ch_size)
		return false;
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	header->sh_size = packing->ch_size;
	if (!gelf_update_shdr(section, header))
		return false;
	data->d_buf = plain;
	data->d_size = packing->ch_size;
	data->d_type = ELF_T_BYTE;
	g_ptr_array_add(file->unpacked, TAKE(plain));
	return true;
}

static struct error *unpack(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	const char *name = elf_file_section_name(file, header);
	GElf_Chdr packing;

	/* A .zdebug_ section has no SHF_COMPRESSED, and libelf refuses one that is unpacked already. */
	if (g_str_has_prefix(name, ".zdebug_"))
		elf_compress_gnu(section, 0, 0);
	if (!g_str_has_prefix(name, ".debug_") || !(header->sh_flags & SHF_COMPRESSED))
		return NULL;
	if (!gelf_getchdr(section, &packing))
		return error_new("its section %s is damaged", name);
	if (packing.ch_size > RATIO_GRACE + header->sh_size * MAX_RATIO)
		return error_new("its section %s grows more than the limit of %d times", name, MAX_RATIO);
	if (packing.ch_type == COMPRESS_ZSTD ? !unpack_zstd(file, section, header, &packing)
					     : elf_compress(section, 0, 0) < 0)
		return error_new("its section %s is damaged, or not compressed with zlib or zstd", name);
	return NULL;
}

struct error *debug_sections_unpack(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (header.sh_type != SHT_NOBITS)
			TRY(unpack(file, section, &header));
	}
	return NULL;
}

struct cursor debug_sections_find(const struct elf_file *file, const char *name, size_t index)
{
	bool swap = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (G_BYTE_ORDER == G_BIG_ENDIAN);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		const char *own = elf_file_section_name(file, &header);
		bool is_it =
			g_str_has_prefix(own, ".z") ? g_str_equal(own + 2, name + 1) : g_str_equal(own, name);
		const Elf_Data *data = is_it && !index-- ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf)
			return cursor_make(data->d_buf, data->d_size, swap);
	}
	return cursor_make("", 0, swap);
}
