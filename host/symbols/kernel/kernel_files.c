#include "host/symbols/kernel/kernel_files.h"

#include "host/symbols/kernel/kallsyms.h"
#include "host/symbols/kernel/kernel_image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
	MAX_SMALL_FILE = 1 << 20,
	MAX_MODULE_DEPTH = 12,
	MAX_MODULE_ENTRIES = 100000,
};

typedef struct error *read_function(int fd, struct kernel_symbols *kernel);

static struct error *open_path(const char *path, int *ret)
{
	*ret = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	return *ret < 0 ? error_from_errno(errno, "cannot open %s", path) : NULL;
}

static struct error *read_image(const char *path, const struct search_path *search_path,
				struct kernel_symbols *kernel)
{
	SCOPED(fd_release) int fd = -1;
	struct elf_file *file;

	if (!path)
		return NULL;
	TRY(open_path(path, &fd));
	TRY(error_wrap(elf_file_create(fd, &file), "%s", path));
	return error_wrap(kernel_image_use(kernel, binary_create(file, search_path, NULL)), "%s", path);
}

static void warn_of_strays(const struct warnings *warnings, const char *label, const char *path,
			   struct stray_lines strays)
{
	if (warnings && strays.count == 1)
		warnings_add(warnings, "%s%s: line %zu is not part of the list, and is skipped", label, path,
			     strays.first);
	else if (warnings && strays.count)
		warnings_add(warnings,
			     "%s%s: line %zu and %zu more are not part of the list, and are skipped", label,
			     path, strays.first, strays.count - 1);
}

static struct error *read_path(const char *path, read_function *parse, const struct warnings *warnings,
			       struct kernel_symbols *kernel)
{
	SCOPED(fd_release) int fd = -1;

	if (!path)
		return NULL;
	TRY(open_path(path, &fd));
	TRY(error_wrap(parse(fd, kernel), "%s", path));
	warn_of_strays(warnings, "", path, kernel->strays);
	return NULL;
}

struct error *kernel_files_read_paths(const struct kernel_paths *paths, struct kernel_symbols **ret)
{
	const char *main_path = paths->vmlinux	  ? paths->vmlinux
				: paths->kallsyms ? paths->kallsyms
						  : paths->modules;

	*ret = NULL;
	if (!main_path)
		return NULL;
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create(main_path);
	TRY(read_path(paths->modules, kallsyms_read_modules, paths->search_path.warnings, kernel));
	TRY(read_path(paths->kallsyms, kallsyms_read, paths->search_path.warnings, kernel));
	TRY(read_image(paths->vmlinux, &paths->search_path, kernel));
	*ret = TAKE(kernel);
	return NULL;
}

static struct error *read_in_root(const struct file_source *root, const char *path, read_function *parse,
				  struct kernel_symbols *kernel)
{
	SCOPED(fd_release) int fd = -1;

	TRY(root->methods->open(root, path, &fd));
	return error_wrap(parse(fd, kernel), "%s%s", root->label, path);
}

static struct build_id read_build_id(const struct file_source *root, const char *path)
{
	g_autoptr(GBytes) notes = NULL;

	if (error_discard(file_source_read(root, path, MAX_SMALL_FILE, &notes)))
		return (struct build_id){ 0 };
	return build_id_from_notes(g_bytes_get_data(notes, NULL), g_bytes_get_size(notes));
}

char *kernel_files_release_in(const char *version)
{
	static const char before_release[] = "Linux version ";
	const char *release = strstr(version, before_release);

	if (!release)
		return NULL;
	release += strlen(before_release);
	return g_strndup(release, strcspn(release, " /\r\n"));
}

void kernel_files_identify(const struct file_source *root, struct kernel_symbols *kernel)
{
	g_autoptr(GBytes) version = NULL;

	kernel->text.build_id = read_build_id(root, "/sys/kernel/notes");
	if (error_discard(file_source_read(root, "/proc/version", MAX_SMALL_FILE, &version)) ||
	    !g_bytes_get_size(version))
		return;
	kernel->release = kernel_files_release_in(g_bytes_get_data(version, NULL));
}

bool kernel_files_is_running(const struct file_source *root, const char *release, const struct build_id *id)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *here = kernel_symbols_create("");

	if (root)
		kernel_files_identify(root, here);
	if (id->size && here->text.build_id.size)
		return build_id_matches(id, &here->text.build_id);
	return release && !g_strcmp0(release, here->release);
}

struct error *kernel_files_read_module_list(const struct file_source *root, struct kernel_symbols *kernel)
{
	return read_in_root(root, "/proc/modules", kallsyms_read_modules, kernel);
}

struct error *kernel_files_read_modules(const struct file_source *root, struct kernel_symbols *kernel)
{
	TRY(kernel_files_read_module_list(root, kernel));
	for (size_t i = 0; i < kernel->modules->len; i++) {
		struct code_region *module = kernel_symbols_module(kernel, i);
		g_autofree char *path =
			g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", module->name);
		module->build_id = read_build_id(root, path);
	}
	return NULL;
}

struct error *kernel_files_read_running(const struct file_source *root, const struct warnings *warnings,
					struct kernel_symbols **ret)
{
	g_autofree char *source = g_strconcat(root->label, "/proc/kallsyms", NULL);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create(source);
	SCOPED(error_release) struct error *modules_error = kernel_files_read_modules(root, kernel);

	if (!modules_error)
		warn_of_strays(warnings, root->label, "/proc/modules", kernel->strays);
	TRY(read_in_root(root, "/proc/kallsyms", kallsyms_read, kernel));
	warn_of_strays(warnings, root->label, "/proc/kallsyms", kernel->strays);
	kernel_files_identify(root, kernel);
	if (modules_error && error_code(modules_error) != ENOENT)
		warnings_add(warnings, "%s", error_message(modules_error));
	*ret = TAKE(kernel);
	return NULL;
}

struct error *kernel_files_parse_running(const char *label, GBytes *const contents[4],
					 const struct warnings *warnings, struct kernel_symbols **ret)
{
	GBytes *kallsyms = contents[0], *modules = contents[1], *version = contents[2], *notes = contents[3];
	g_autofree char *source = g_strconcat(label, "/proc/kallsyms", NULL);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create(source);
	SCOPED(error_release)
	struct error *modules_error = modules ? kallsyms_read_modules_bytes(modules, kernel) : NULL;

	if (!modules_error)
		warn_of_strays(warnings, label, "/proc/modules", kernel->strays);
	TRY(error_wrap(kallsyms_read_bytes(kallsyms, kernel), "%s", source));
	warn_of_strays(warnings, label, "/proc/kallsyms", kernel->strays);
	warnings_take(warnings, error_wrap(TAKE(modules_error), "%s/proc/modules", label));
	if (notes)
		kernel->text.build_id =
			build_id_from_notes(g_bytes_get_data(notes, NULL), g_bytes_get_size(notes));
	if (version && g_bytes_get_size(version)) {
		g_autofree char *text = g_strndup(g_bytes_get_data(version, NULL), g_bytes_get_size(version));
		kernel->release = kernel_files_release_in(text);
	}
	*ret = TAKE(kernel);
	return NULL;
}

struct kernel_symbols *kernel_files_open_image(const struct search_path *search_path, const char *path,
					       const struct build_id *id)
{
	g_autofree char *source = g_strconcat(search_path->root->label, path, NULL);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create(source);
	struct binary *image = NULL;

	if (error_discard(binary_open(search_path, path, id, &image)) ||
	    error_discard(kernel_image_use(kernel, image)))
		return NULL;
	return TAKE(kernel);
}

struct kernel_symbols *kernel_files_find_build(const struct search_path *search_path, const char *release,
					       const struct build_id *id, const struct warnings *tried)
{
	static const struct {
		const char *before, *after; /* Around the release; NULL for a path without it. */
	} usual[] = {
		{ "/boot/vmlinux", NULL },
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};

	for (size_t i = 0; id->size && search_path->root && i < G_N_ELEMENTS(usual); i++) {
		if (usual[i].after && !release)
			continue;
		g_autofree char *path =
			g_strconcat(usual[i].before, usual[i].after ? release : NULL, usual[i].after, NULL);
		warnings_add(tried, "looking for the kernel in %s%s", search_path->root->label, path);
		struct kernel_symbols *found = kernel_files_open_image(search_path, path, id);
		if (found)
			return found;
	}
	return NULL;
}

static void index_directory(const struct file_source *root, const char *directory, int depth, size_t *budget,
			    GHashTable *paths)
{
	g_autoptr(GPtrArray) names = NULL;

	if (depth > MAX_MODULE_DEPTH || error_discard(root->methods->list(root, directory, &names)))
		return;
	for (size_t i = 0; i < names->len && *budget; i++) {
		const char *name = names->pdata[i];
		g_autofree char *path = g_strconcat(directory, "/", name, NULL);
		--*budget;
		if (strstr(name,
			   ".ko")) /* "updates" sorts after "kernel", so its modules win, as in modprobe. */
			g_hash_table_insert(paths, module_name_from(name), TAKE(path));
		else if (depth || !(g_str_equal(name, "source") || g_str_equal(name, "build")))
			index_directory(root, path, depth + 1, budget, paths);
	}
}

GHashTable *kernel_files_index_modules(const struct file_source *root, const char *release)
{
	GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *directory = g_strconcat("/lib/modules/", release, NULL);
	size_t budget = MAX_MODULE_ENTRIES;

	if (root && release)
		index_directory(root, directory, 0, &budget, paths);
	return paths;
}
