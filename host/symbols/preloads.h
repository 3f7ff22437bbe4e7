/* Reads symbols on another thread, while the records that need them are still being read. */
#pragma once

#include "host/base/warnings.h"
#include "host/symbols/binary.h"
#include "host/symbols/kernel/kernel_symbols.h"

struct preloads;

/* Borrows both. It has no thread until it is asked for something. */
struct preloads *preloads_create(const struct search_path *search_path, const struct warnings *warnings);
void preloads_destroy(struct preloads *preloads);

void preloads_ask_binary(struct preloads *preloads, const char *path, const struct build_id *id);
void preloads_ask_kernel(struct preloads *preloads);

/*
 * binary_open() and kernel_files_read_running(), with the preloaded result if there is one. @preloads may be
 * NULL.
 */
struct error *preloads_open_binary(struct preloads *preloads, const struct search_path *search_path,
				   const char *path, const struct build_id *id, struct binary **ret);
struct error *preloads_read_kernel(struct preloads *preloads, const struct file_source *root,
				   const struct warnings *warnings, struct kernel_symbols **ret);
