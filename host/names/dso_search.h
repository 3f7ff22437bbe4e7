/* Finds the file behind a dso, and makes sure that it is the one that was recorded. */
#pragma once

#include "host/machine/machines.h"
#include "host/names/sources.h"
#include "host/symbols/jit_map.h"

/*
 * @search_path is that of the dso's machine. Each error is a whole explanation for the user, with the remedy.
 */
struct error *dso_search_binary(const struct dso *dso, const struct machines *machines,
				const struct symbol_sources *sources, const struct search_path *search_path,
				struct binary **ret);
struct error *dso_search_jit_map(const struct dso *dso, const struct machines *machines,
				 const struct symbol_sources *sources, struct jit_map *ret);

/* Where a DSO_JIT's names are listed, as its machine sees its pid. The caller frees it. */
char *dso_jit_path(const struct dso *dso);
