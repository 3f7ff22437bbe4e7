/* A machine's files as a directory on this one: a copy, an sshfs mount or a mounted disk. */
#pragma once

#include "host/base/file_source.h"

struct error *directory_source_create(const char *path, struct file_source **ret);
