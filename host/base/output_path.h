/*
 * Resolves the paths that kvmprof writes to. A symbolic link is followed only if root, this user or sudo's
 * caller owns it. Each component is held open while it is checked, so nobody can swap a link in meanwhile.
 */
#pragma once

#include "host/base/error.h"

/* An O_PATH descriptor of the directory, for the *at() calls. */
struct error *output_path_enter(const char *path, int *ret);
/* The same, after making what is missing with mode 0700. */
struct error *output_path_make(const char *path, int *ret);
/* The same for a user's results: what is made belongs to sudo's caller. */
struct error *output_path_make_for_caller(const char *path, int *ret);
/*
 * The directory and the name of the regular file that @path leads to, or would make. The caller frees the
 * name. For anything else, and for a descriptor's link in /proc, they are -1 and NULL.
 */
struct error *output_path_locate(const char *path, int *ret_dir, char **ret_name);
/* Opens a file for writing, with open()'s @flags added. Refuses a block device. */
struct error *output_path_open(const char *path, int flags, int *ret);
