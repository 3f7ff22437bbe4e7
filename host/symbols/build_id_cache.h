/*
 * Changes perf's build-id cache. DIRECTORY/.build-id/xx/rest links to DIRECTORY/PATH/BUILD_ID, which holds
 * the copies. search_path.h reads it.
 */
#pragma once

#include "host/symbols/binary.h"

struct cache_entry {
	char *id; /* In hexadecimal. */
	char *path; /* What it was added as. */
};

/* Copies the binary, which lies at the absolute @path, and its debug file. Replaces earlier copies. */
struct error *build_id_cache_add(const char *directory, const char *path, const struct binary *binary);

/* An array of struct cache_entry, in the order of their ids. */
GArray *build_id_cache_list(const char *directory);

struct error *build_id_cache_remove(const char *directory, const struct cache_entry *entry);
