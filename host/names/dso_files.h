/* The files behind dsos. Each is opened once, when it is first needed, and stays open. */
#pragma once

#include "host/machine/machines.h"
#include "host/names/sources.h"

/* Its texts are printable, and in the machines' pool. */
struct dso_file {
	const char *name, *path;
	/* Set by dso_files_open(). */
	const char *unresolved_reason; /* Why an address in it may have no name. */
	struct binary *binary; /* Or NULL. */
	const char *absence; /* Why a file or vdso has no binary, and what would give one. Or NULL. */
	struct symtab *jit_symbols; /* Or NULL. */
};

struct dso_files;

/* Borrows both. */
struct dso_files *dso_files_create(const struct machines *machines, const struct symbol_sources *sources);
void dso_files_destroy(struct dso_files *files);

const struct dso_file *dso_files_describe(struct dso_files *files, uint32_t dso);
/* @search_path is that of the dso's machine; NULL stands for the host's. */
const struct dso_file *dso_files_open(struct dso_files *files, uint32_t id,
				      const struct search_path *search_path);
