#include "host/symbols/kernel/raw_kernel.h"

#include "host/arch/arch.h"
#include "host/base/build_id.h"

#include <elf.h>
#include <glib.h>

/* kernel_image.c looks for the first two. */
#define SECTION_NAMES "\0.rodata\0__ex_table\0.note.gnu.build-id\0.shstrtab"

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr sections[5];
	char names[sizeof(SECTION_NAMES)];
};

static const struct arch *find_arch(struct cursor start)
{
	for (const struct arch *const *arch = arch_list; *arch; arch++) {
		const char *magic = (*arch)->raw_kernel.magic;
		size_t at = (*arch)->raw_kernel.magic_at;
		if (magic && start.size >= at + strlen(magic) &&
		    !memcmp(start.data + at, magic, strlen(magic)))
			return *arch;
	}
	return NULL;
}

bool raw_kernel_is_at(struct cursor start)
{
	return find_arch(start);
}

static Elf64_Word name_at(const char *name)
{
	return (Elf64_Word)((const char *)memmem(SECTION_NAMES, sizeof(SECTION_NAMES), name, strlen(name)) -
			    SECTION_NAMES);
}

void raw_kernel_wrap(void **bytes, size_t *size)
{
	const struct arch *arch = *bytes ? find_arch(cursor_make(*bytes, *size, false)) : NULL;
	const size_t start = sizeof(struct headers);

	if (!arch)
		return;
	uint64_t address = arch->raw_kernel.place(*bytes, *size),
		 note = build_id_find_kernel_note(*bytes, *size);
	struct headers headers = {
		{ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		    G_BYTE_ORDER == G_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
		  ET_EXEC,
		  (Elf64_Half)arch->elf_machine,
		  EV_CURRENT,
		  address,
		  offsetof(struct headers, segment),
		  offsetof(struct headers, sections),
		  0,
		  sizeof(Elf64_Ehdr),
		  sizeof(Elf64_Phdr),
		  1,
		  sizeof(Elf64_Shdr),
		  G_N_ELEMENTS(headers.sections),
		  G_N_ELEMENTS(headers.sections) - 1 },
		{ PT_LOAD, PF_R | PF_X, start, address, address, *size, *size },
		{ { 0 },
		  { name_at(".rodata"), SHT_PROGBITS, SHF_ALLOC, address, start, *size },
		  { name_at("__ex_table"), SHT_PROGBITS, 0, 0, start },
		  { name_at(".note"), SHT_NOTE, 0, 0, start + note, note ? BUILD_ID_NOTE_SIZE : 0,
		    .sh_addralign = 4 },
		  { name_at(".shstrtab"), SHT_STRTAB, 0, 0, offsetof(struct headers, names),
		    sizeof(SECTION_NAMES) } },
		SECTION_NAMES,
	};
	uint8_t *file = g_realloc(*bytes, start + *size);
	memmove(file + start, file, *size);
	*bytes = memcpy(file, &headers, start);
	*size += start;
}
