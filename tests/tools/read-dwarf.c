/* usage: read-dwarf FILE     Reads all of a file's DWARF once with libdw: every entry, attribute and line
 * table. */
#include <elfutils/libdw.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

static int count_attribute(Dwarf_Attribute *attribute, void *count)
{
	++*(size_t *)count;
	return DWARF_CB_OK;
}

static void walk(Dwarf_Die *parent, size_t *attributes)
{
	Dwarf_Die die;

	dwarf_getattrs(parent, count_attribute, attributes, 0);
	for (int last = dwarf_child(parent, &die); !last; last = dwarf_siblingof(&die, &die))
		walk(&die, attributes);
}

int main(int argc, char **argv)
{
	Dwarf *dwarf = argc == 2 ? dwarf_begin(open(argv[1], O_RDONLY), DWARF_C_READ) : NULL;
	size_t attributes = 0, all_lines = 0, count;
	Dwarf_Lines *lines;
	Dwarf_Die root;

	if (!dwarf)
		errx(1, "give a file with DWARF");
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
		walk(&root, &attributes);
		all_lines += dwarf_getsrclines(&root, &lines, &count) ? 0 : count;
	}
	printf("%zu attributes and %zu lines\n", attributes, all_lines);
	return 0;
}
