/* An ELF file's identity and layout. It keeps no descriptor open. */
#pragma once

#include "host/base/build_id.h"
#include "host/base/cursor.h"
#include "host/base/error.h"

#include <gelf.h>
#include <time.h>

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
	GArray *segments; /* GElf_Phdr, those that are loaded. */
	void *image; /* The bytes, unless they are mapped from a file. */
	GPtrArray *unpacked; /* The bytes of sections that were compressed: see debug_sections.h. */
	time_t modified; /* When its file was last written, or 0. */
};

bool elf_file_has_magic(int fd);
/* The file may be compressed: see decompress.h. */
struct error *elf_file_create(int fd, struct elf_file **ret);
/* Takes @content over. */
struct error *elf_file_from_bytes(GBytes *content, struct elf_file **ret);
/* Copies the bytes, which may be compressed. */
struct error *elf_file_from_copy(const void *bytes, size_t size, struct elf_file **ret);
void elf_file_destroy(struct elf_file *file); /* Accepts NULL. */
DEFINE_RELEASE(elf_file)

/* The link-time address of the byte at @file_off, if a segment loads it. */
bool elf_file_address(const struct elf_file *file, uint64_t file_off, uint64_t *ret);

/* elf_file_address() for .bss, which continues the last segment beyond what the file holds. */
bool elf_file_zeroed_address(const struct elf_file *file, uint64_t file_off, uint64_t *ret);
/* Lends what the file holds from the link-time @address to the end of its segment. It may be empty. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* Whether a loader could have made an executable map of @size bytes at @file_off from this file. */
bool elf_file_fits_map(const struct elf_file *file, uint64_t file_off, uint64_t size);

/* Steps through the sections, from NULL to NULL. */
Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *previous, GElf_Shdr *ret);
Elf_Scn *elf_file_find_section(const struct elf_file *file, uint32_t type, GElf_Shdr *ret);
/* The content of the section @name, or NULL. */
const Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section); /* Never NULL. */
