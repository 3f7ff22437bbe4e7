#include "host/names/dso_files.h"

#include "host/base/text.h"
#include "host/names/dso_search.h"

#include <fnmatch.h>

#define JIT_UNRESOLVED "%s does not list all of the JIT's code"

struct dso_files {
	const struct machines *machines;
	const struct symbol_sources *sources;
	GPtrArray *all; /* By dso; NULL until it is met. */
};

static void dso_file_destroy(void *pointer)
{
	struct dso_file *file = pointer;

	if (!file)
		return;
	binary_destroy(file->binary);
	symtab_destroy(file->jit_symbols);
	g_free(file);
}

struct dso_files *dso_files_create(const struct machines *machines, const struct symbol_sources *sources)
{
	struct dso_files files = { machines, sources, g_ptr_array_new_with_free_func(dso_file_destroy) };

	return g_memdup2(&files, sizeof(files));
}

void dso_files_destroy(struct dso_files *files)
{
	g_ptr_array_unref(files->all);
	g_free(files);
}

static void set_path(const struct dso_files *files, struct dso_file *file, const char *path, bool is_file)
{
	file->path = text_intern(files->machines->strings, path);
	file->name = text_intern(files->machines->strings, is_file ? strrchr(path, '/') + 1 : path);
}

static void show_as_jit_map(const struct dso_files *files, const struct dso *dso, struct dso_file *file)
{
	g_autofree char *path = dso_jit_path(dso);

	if (files->machines->options.stable_names)
		set_path(files, file, "[JIT]", false);
	else
		set_path(files, file, path, true);
}

static struct dso_file *file_of(struct dso_files *files, uint32_t id)
{
	const struct dso *dso = dsos_at(&files->machines->dsos, id);

	if (id >= files->all->len)
		g_ptr_array_set_size(files->all, (int)id + 1);
	if (files->all->pdata[id])
		return files->all->pdata[id];
	struct dso_file *file = files->all->pdata[id] = g_new0(struct dso_file, 1);
	set_path(files, file, dso->path,
		 dso->kind == DSO_FILE || (dso->kind == DSO_RUNTIME && *dso->path == '/'));
	if (dso->kind == DSO_RUNTIME && files->machines->options.stable_names &&
	    (!fnmatch("perf-*.map", file->name, 0) || jit_dump_has_name(file->name)))
		set_path(files, file, "[JIT]", false);
	if (dso->kind == DSO_JIT && dso->stored.symbols)
		show_as_jit_map(files, dso, file);
	return file;
}

const struct dso_file *dso_files_describe(struct dso_files *files, uint32_t dso)
{
	return file_of(files, dso);
}

/* These three return why an address may have no name. The caller frees the text. */
static char *explain_fileless(const struct dso *dso)
{
	if (dso->id == DSO_UNKNOWN)
		return g_strdup("host: addresses in no recorded map, as when records are lost or a process "
				"is starting");
	if (dso->id == DSO_FOREIGN)
		return g_strdup("the host's own hypervisor ran, and its code is not known");
	return g_strdup_printf("%s is memory with no file behind it", dso->path);
}

static char *open_jit_map(const struct dso_files *files, const struct dso *dso, struct dso_file *file)
{
	struct jit_map map;

	if (dso->stored.symbols) /* By now the map's path may be another process's. */
		return *dso->stored.unresolved_reason ? g_strdup(dso->stored.unresolved_reason)
						      : g_strdup_printf(JIT_UNRESOLVED, file->path);
	SCOPED(error_release)
	struct error *err = dso_search_jit_map(dso, files->machines, files->sources, &map);
	if (err)
		return g_strdup(error_message(err));
	file->jit_symbols = map.symbols;
	show_as_jit_map(files, dso, file);
	GString *unresolved_reason = g_string_new(NULL);
	g_string_printf(unresolved_reason, JIT_UNRESOLVED, file->path);
	if (map.reuses_addresses)
		g_string_append(unresolved_reason,
				", or lists several functions at one address and not when each was there");
	if (map.first_bad_line)
		g_string_append_printf(unresolved_reason, ", and its line %zu is not START SIZE NAME",
				       map.first_bad_line);
	return g_string_free(unresolved_reason, FALSE);
}

static char *open_binary(const struct dso_files *files, const struct dso *dso,
			 const struct search_path *search_path, struct dso_file *file)
{
	SCOPED(error_release)
	struct error *err =
		dso_search_binary(dso, files->machines, files->sources, search_path, &file->binary);

	if (err) {
		file->absence = text_intern(files->machines->strings, error_message(err));
		return g_strdup(dso->stored.symbols && *dso->stored.unresolved_reason
					? dso->stored.unresolved_reason
					: error_message(err));
	}
	if (dso_is_vdso(dso))
		return g_strdup("[vdso] names only its entry points, not the code behind them");
	return file->binary->stripped
		       ? g_strdup_printf("%s is stripped. Install its debug symbols", dso->path)
		       : g_strdup_printf("%s has code that no symbol covers", dso->path);
}

const struct dso_file *dso_files_open(struct dso_files *files, uint32_t id,
				      const struct search_path *search_path)
{
	const struct dso *dso = dsos_at(&files->machines->dsos, id);
	struct dso_file *file = file_of(files, id);

	if (file->unresolved_reason)
		return file;
	g_autofree char *unresolved_reason =
		dso->kind == DSO_JIT ? open_jit_map(files, dso, file)
		: dso->kind == DSO_FILE || dso_is_vdso(dso)
			? open_binary(files, dso, search_path ? search_path : &files->sources->host, file)
			: explain_fileless(dso);
	file->unresolved_reason = text_intern(files->machines->strings, unresolved_reason);
	return file;
}
