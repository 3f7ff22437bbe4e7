#include "guest/unwind/file_search.h"

#include "guest/memory/page_digests.h"

#include <errno.h>

static bool can_be_checked(const struct file_search *search)
{
	return search->file->build_id.size || (search->digests && search->digests->len);
}

static bool is_same_file(const struct file_search *search, const struct elf_file *candidate)
{
	const struct guest_file *file = search->file;
	size_t size = 0;

	if (file->build_id.size)
		return build_id_matches(&file->build_id, &candidate->build_id);
	return elf_rawfile(candidate->elf, &size) && size == file->size &&
	       page_digests_match(search->digests, candidate);
}

static bool has_all_names(const struct guest_file *file)
{
	return file->binary && (!file->binary->stripped || file->is_vdso);
}

static void offer(struct guest_file *file, struct binary *binary)
{
	if (file->binary && binary->stripped) {
		binary_destroy(binary);
		return;
	}
	binary_destroy(file->binary);
	file->binary = binary;
}

void file_search_look_in(struct file_search *search, const struct search_path *search_path)
{
	struct guest_file *file = search->file;

	for (size_t i = 0; i < file->disk_paths->len && !has_all_names(file) && can_be_checked(search); i++) {
		SCOPED(binary_release) struct binary *binary = NULL;
		SCOPED(error_release)
		struct error *err =
			binary_open(search_path, file->disk_paths->pdata[i], &file->build_id, &binary);
		if (!err && is_same_file(search, binary->file)) {
			offer(file, TAKE(binary));
			return;
		}
		if (err && error_code(err) == EAGAIN)
			g_clear_pointer(&search->error, error_destroy);
		if (!search->error && (!err || error_code(err) == ESTALE))
			search->error =
				error_new("the copy of it in %s is another build", search_path->root->label);
		else if (!search->error && error_code(err) != ENOENT)
			search->error = TAKE(err);
	}
}

/* A file that is read again may be another that has taken its place. */
static bool is_unchanged(struct guest_file *file, GBytes *content)
{
	g_autofree char *checksum = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, content);

	if (file->checksum)
		return g_str_equal(file->checksum, checksum);
	file->checksum = TAKE(checksum);
	return true;
}

void file_search_look_in_memory(struct file_search *search, struct cached_content cached,
				const struct search_path *search_path)
{
	struct guest_file *file = search->file;
	const struct file_cache *cache = file->cache;
	bool was_read = file->checksum;
	GBytes *content = cached.whole;
	g_autoptr(GArray) digests = cached.digests;
	SCOPED(elf_file_release) struct elf_file *copy = NULL;

	if (content && !file->build_id.size && !is_unchanged(file, content))
		g_clear_pointer(&content, g_bytes_unref);
	search->is_whole = content;
	if (content && !error_discard(elf_file_from_bytes(content, &copy)) &&
	    (!file->build_id.size || is_same_file(search, copy)))
		offer(file, binary_create(TAKE(copy), search_path, NULL));
	else if (copy) /* It was rewritten while it ran. */
		search->is_whole = false;
	if (cache && !file->build_id.size && !file->is_vdso && !has_all_names(file) &&
	    (search->is_whole || !was_read))
		search->digests = digests ? TAKE(digests) : cache->digest(cache->context, file);
}

bool file_search_needs_disks(const struct file_search *search, bool disks_are_given)
{
	const struct guest_file *file = search->file;

	if (has_all_names(file) || file->is_vdso || !can_be_checked(search) ||
	    g_regex_match_simple("^/(memfd:|SYSV|dev/)", file->path, G_REGEX_RAW, 0))
		return false;
	return file->binary ? disks_are_given : !search->is_whole;
}

static char *explain(const struct file_search *search)
{
	const struct guest_file *file = search->file;

	if (file->is_vdso)
		return g_strdup("[vdso] names only its entry points, not the code behind them");
	if (file->binary && file->binary->stripped && search->error)
		return g_strdup_printf("%s is stripped, and its debug symbols were not found: %s", file->path,
				       error_message(search->error));
	if (file->binary && file->binary->stripped)
		return g_strdup_printf("%s is stripped. Install its debug symbols in the guest%s", file->path,
				       search->looked_on_disks || search->has_directory
					       ? ""
					       : " and give --guest-disk or --guestmount");
	if (file->binary)
		return g_strdup_printf("%s has code that no symbol covers", file->path);
	if (search->is_whole)
		return g_strdup_printf("%s is not an ELF file", file->path);
	if (!can_be_checked(search))
		return g_strdup_printf("%s has no build id and has left the guest's memory, so no copy of it "
				       "can be checked",
				       file->path);
	if (search->error)
		return g_strdup_printf("%s: %s. Put the file that runs in the guest's --guestmount directory",
				       file->path, error_message(search->error));
	return g_strdup_printf("%s is not wholly in the guest's memory%s. %s", file->path,
			       search->looked_on_disks ? ", nor on its disks" : "",
			       search->looked_on_disks || search->has_directory
				       ? "Put a copy in its --guestmount directory"
				       : "Record with --guest-disk, or with a copy of it under --guestmount");
}

void file_search_finish(struct file_search *search)
{
	g_free(search->file->unresolved_reason);
	search->file->unresolved_reason = explain(search);
	search->file->state = FILE_SETTLED;
	g_clear_pointer(&search->error, error_destroy);
	g_clear_pointer(&search->digests, g_array_unref);
}
