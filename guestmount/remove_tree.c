#include "guestmount/remove_tree.h"

#include <ftw.h>
#include <stdio.h>

enum {
	OPEN_DIRECTORIES = 8
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)remove(path);
	return 0;
}

void remove_tree(const char *path)
{
	nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
