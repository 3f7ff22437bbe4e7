/* The search for the .dwo files and the .dwp package of one program. It owns what it finds. */
#pragma once

#include "host/symbols/dwarf/split_unit.h"
#include "host/symbols/search_path.h"

struct split_files;

/* @program has the skeletons. @path is where the program lies in the root, or NULL. Borrows all three. */
struct split_files *split_files_create(const struct search_path *search_path, const char *path,
				       const struct elf_file *program);
void split_files_destroy(struct split_files *files);

/* NULL if @unit is not a skeleton or, with a warning for the first such, if the rest of it is not found. */
struct split_unit *split_files_find(struct split_files *files, Dwarf_Die *unit);
