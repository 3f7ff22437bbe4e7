/* Guests that are one ELF file: where its code lies in them. */
#pragma once

#include "host/machine/machines.h"
#include "host/perfdata/notes/note.h"
#include "host/symbols/elf_file.h"

/* Where the user says that a file's lowest segment is loaded. */
struct load_address {
	bool is_given;
	uint64_t value;
};

/* What is added to the file's own addresses. */
uint64_t guest_elf_bias(const struct elf_file *file, struct load_address address);
/* The caller owns the note. */
struct note *guest_elf_note(int32_t pid, const char *path, uint64_t inode, const struct elf_file *file,
			    uint64_t bias);

/* One about the default guest is for every guest, and comes first. False if the note is damaged. */
bool guest_elf_apply(struct machines *machines, const struct note *note);
/* NULL unless @address is in the code of the guest's file. */
const struct mapping *guest_elf_find(struct machines *machines, struct machine *guest, uint64_t address);
