#include "host/base/directory_source.h"
#include "host/base/text.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/messages.h"
#include "host/symbols/build_id_cache.h"

#include <errno.h>
#include <stdlib.h>

struct cache_flags {
	const char *directory, *missing;
	GPtrArray *add, *remove, *purge; /* Each a list with commas. */
	bool purge_all, list;
};

#define AT(field) offsetof(struct cache_flags, field)

static const struct flag cache_flag_table[] = {
	{ 'a', "add", "FILE,...", flag_add_text, AT(add), "copy these in, with their debug files" },
	{ 'u', "update", "FILE,...", flag_add_text, AT(add) },
	{ 'r', "remove", "FILE,...", flag_add_text, AT(remove),
	  "remove the builds that these files are now" },
	{ 'p', "purge", "FILE,...", flag_add_text, AT(purge),
	  "remove every build that was added from there" },
	{ 'P', "purge-all", NULL, flag_set_true, AT(purge_all), "remove everything" },
	{ 'l', "list", NULL, flag_set_true, AT(list), "print each build id and path" },
	{ 'M', "missing", "RECORDING", flag_set_text, AT(missing),
	  "print its host's files that the cache lacks" },
	{ 0, "buildid-dir", "DIR", flag_set_text, AT(directory), "the cache (~/.debug)" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof buildid-cache [--add FILE,...] [--remove FILE,...] [--list]",
	.description = "Keeps copies of programs by their build ids, in the cache that perf uses.\n"
		       "Reports then find lines, inlines and DWARF stacks after a program has changed.",
};

static struct error *open_file(const char *path, struct binary **ret)
{
	SCOPED(file_source_release) struct file_source *root = NULL;

	TRY(directory_source_create("/", &root));
	return binary_open(&(struct search_path){ root, .may_download = true }, path, &(struct build_id){ 0 },
			   ret);
}

/* Removes the entries that have @id and @path, either of which may be NULL. */
static struct error *remove_entries(const char *directory, const char *id, const char *path)
{
	g_autoptr(GArray) entries = build_id_cache_list(directory);
	size_t removed = 0;

	for (size_t i = 0; i < entries->len; i++) {
		const struct cache_entry *entry = &g_array_index(entries, struct cache_entry, i);
		if ((id && !g_str_equal(id, entry->id)) || (path && !g_str_equal(path, entry->path)))
			continue;
		TRY(build_id_cache_remove(directory, entry));
		removed++;
	}
	return removed || (!id && !path) ? NULL : error_new("%s is not in the cache", path ? path : id);
}

static struct error *add_file(const char *directory, const char *path)
{
	SCOPED(binary_release) struct binary *binary = NULL;

	TRY(open_file(path, &binary));
	return build_id_cache_add(directory, path, binary);
}

static struct error *remove_file(const char *directory, const char *path)
{
	SCOPED(binary_release) struct binary *binary = NULL;

	TRY(open_file(path, &binary));
	return error_wrap(remove_entries(directory, build_id_format(&binary->file->build_id).hex, NULL), "%s",
			  path);
}

static struct error *purge_file(const char *directory, const char *path)
{
	return remove_entries(directory, NULL, path);
}

/* A file that fails does not stop the others. A name that exists is never cut at its commas. */
static int for_each_file(const GPtrArray *lists, const char *directory,
			 struct error *(*act)(const char *directory, const char *path))
{
	int status = 0;

	for (size_t i = 0; i < lists->len; i++) {
		g_auto(GStrv) names =
			g_strsplit(lists->pdata[i], ",", access(lists->pdata[i], F_OK) ? -1 : 1);
		for (char **name = names; *name; name++) {
			g_autofree char *real = realpath(*name, NULL),
					*path = g_canonicalize_filename(real ? real : *name, NULL);
			status |= message_failure(act(directory, path));
		}
	}
	return status;
}

static void print_entry(const char *id, const char *path)
{
	g_autofree char *line = g_strconcat(id, " ", path, NULL), *shown = text_printable(line);

	puts(shown);
}

static struct error *print_missing(const char *recording, const GArray *entries)
{
	g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct pipeline_options options = { .samples = NO_SAMPLES, .ignore_exits = true };
	SCOPED(analysis_flags_deinit) struct analysis_flags defaults;
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };

	analysis_flags_init(&defaults);
	TRY(analysis_flags_add_input(&defaults, recording));
	TRY(analysis_flags_open(&defaults, &options, &analysis));
	TRY(analysis_run(&analysis, options, pipeline_drop_samples, NULL));
	const struct machines *machines = analysis.pipeline->machines;
	for (size_t i = 0; i < entries->len; i++)
		g_hash_table_add(told, g_strdup(g_array_index(entries, struct cache_entry, i).id));
	for (uint32_t id = 0; id < machines->dsos.all->len; id++) {
		const struct dso *dso = dsos_at(&machines->dsos, id);
		struct build_id build = dso_build_id(dso, machines->metadata);
		if (dso->machine == machines->host && dso->kind == DSO_FILE && build.size &&
		    g_hash_table_add(told, g_strdup(build_id_format(&build).hex)))
			print_entry(build_id_format(&build).hex, dso->path);
	}
	return NULL;
}

static int run(const struct cache_flags *flags)
{
	g_autofree char *directory = build_id_cache_path(flags->directory);
	int status = flags->purge_all ? message_failure(remove_entries(directory, NULL, NULL)) : 0;

	status |= for_each_file(flags->purge, directory, purge_file);
	status |= for_each_file(flags->remove, directory, remove_file);
	status |= for_each_file(flags->add, directory, add_file);
	g_autoptr(GArray) entries = build_id_cache_list(directory);
	for (size_t i = 0; flags->list && i < entries->len; i++)
		print_entry(g_array_index(entries, struct cache_entry, i).id,
			    g_array_index(entries, struct cache_entry, i).path);
	if (flags->missing)
		status |= message_failure(print_missing(flags->missing, entries));
	return fflush(stdout) ? message_failure(error_from_errno(errno, "cannot write the output")) : status;
}

int command_buildid_cache(char **argv)
{
	g_autoptr(GPtrArray) add = g_ptr_array_new(), remove = g_ptr_array_new(), purge = g_ptr_array_new();
	struct cache_flags flags = { .add = add, .remove = remove, .purge = purge };
	int status = flags_parse(argv + 1, &usage,
				 (const struct flag_group[]){ { "Flags", cache_flag_table, &flags }, { 0 } },
				 NULL);

	if (status != FLAGS_PARSED)
		return status;
	if (!add->len && !remove->len && !purge->len && !flags.purge_all && !flags.list && !flags.missing)
		return flags_misuse("buildid-cache",
				    error_new("say what to do, as with --add FILE or --list"));
	return run(&flags);
}
