/* The search for the .dwo files and the .dwp package of one program. It owns what it finds. */
#pragma once

#include "host/symbols/places.h"
#include "host/symbols/split_unit.h"

struct split_files;

/* @program has the skeletons. @path is where the program lies in the root, or NULL. Borrows all three. */
struct split_files *split_files_create(const struct binary_places *places, const char *path,
				       const struct elf_file *program);
void split_files_destroy(struct split_files *files);

/* NULL if @unit is not a skeleton or, with a warning for the first such, if the rest of it is not found. */
struct split_unit *split_files_find(struct split_files *files, Dwarf_Die *unit);
