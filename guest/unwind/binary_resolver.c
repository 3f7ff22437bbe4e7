#include "guest/unwind/binary_resolver.h"

#include "guest/unwind/file_reading.h"
#include "guest/unwind/file_search.h"
#include "guest/worker/lent.h"

#include <errno.h>

enum {
	MAX_HELD_SIZE = 256 << 20
};

struct binary_resolver {
	struct guest *guest;
	struct file_source *sources[FILE_ORIGINS]; /* Each is NULL until the guest has it. */
	GQueue unread; /* The files that are read in steps, */
	struct file_reading reading; /* and how far the first has been. */
	GArray *awaiting_disks; /* struct file_search */
	GPtrArray *held; /* The files whose binaries were found without the disks, */
	size_t held_size; /* and their size. */
};

struct binary_resolver *binary_resolver_create(struct guest *guest)
{
	struct binary_resolver *resolver = g_new(struct binary_resolver, 1);

	*resolver = (struct binary_resolver){ guest,
					      .awaiting_disks =
						      g_array_new(FALSE, FALSE, sizeof(struct file_search)),
					      .held = g_ptr_array_new() };
	return resolver;
}

void binary_resolver_destroy(struct binary_resolver *resolver)
{
	for (size_t i = 0; i < resolver->awaiting_disks->len; i++)
		file_search_finish(&g_array_index(resolver->awaiting_disks, struct file_search, i));
	for (size_t origin = 0; origin < FILE_ORIGINS; origin++)
		file_source_destroy(resolver->sources[origin]);
	file_reading_deinit(&resolver->reading);
	g_queue_clear(&resolver->unread);
	g_array_unref(resolver->awaiting_disks);
	g_ptr_array_unref(resolver->held);
	g_free(resolver);
}

/* NULL if the guest has no such source. Trouble with it becomes the search's. */
static const struct file_source *source_of(struct binary_resolver *resolver, enum file_origin origin,
					   struct file_search *search)
{
	struct file_source **source = &resolver->sources[origin];
	struct error *err = *source ? NULL : lent_files_create(resolver->guest->link, origin, source);

	if (err) {
		error_destroy(search->error);
		search->error = err;
	}
	return *source;
}

static struct search_path search_path_in(struct binary_resolver *resolver, enum file_origin origin,
					 struct file_search *search)
{
	struct search_path path = { .root = source_of(resolver, origin, search),
				    .may_download = resolver->guest->options.may_download,
				    .download = lent_download,
				    .download_context = resolver->guest->link };

	path.cache = source_of(resolver, FILES_BUILD_ID_CACHE, search);
	return path;
}

/* For a source that may well have another build, which is no trouble. */
static void look_for_build(struct file_search *search, const struct file_source *source)
{
	struct error *earlier = TAKE(search->error);

	if (source && search->file->build_id.size)
		file_search_look_in(search, &(struct search_path){ source });
	error_destroy(search->error);
	search->error = earlier;
}

/* Returns whether the disks are needed. What an earlier run fetched may be stale, but each copy is checked.
 */
static bool look_in_copies(struct binary_resolver *resolver, struct file_search *search)
{
	bool disks_are_given = resolver->guest->options.disks_are_given;
	const struct file_source *copies = file_search_needs_disks(search, disks_are_given)
						   ? source_of(resolver, FILES_DISK_COPIES, search)
						   : NULL;

	look_for_build(search, copies);
	return copies && file_search_needs_disks(search, disks_are_given);
}

static size_t size_of(const struct elf_file *file)
{
	size_t size = 0;

	if (file)
		elf_rawfile(file->elf, &size);
	return size;
}

static void search_with(struct binary_resolver *resolver, struct guest_file *file,
			struct cached_content content)
{
	struct file_search search = { file };
	struct search_path path = search_path_in(resolver, FILES_GUESTMOUNT, &search);

	file_search_look_in_memory(&search, content, &path);
	file_search_look_in(&search, &path);
	look_for_build(&search, source_of(resolver, FILES_HOST, &search));
	if (look_in_copies(resolver, &search)) {
		file->state = FILE_AWAITS_DISKS;
		g_array_append_val(resolver->awaiting_disks, search);
		return;
	}
	file_search_finish(&search);
	if (file->binary) {
		resolver->held_size += size_of(file->binary->file) + size_of(file->binary->debug);
		g_ptr_array_add(resolver->held, file);
	}
}

void binary_resolver_search(struct binary_resolver *resolver, struct guest_file *file)
{
	if (!file_needs_steps(file)) {
		search_with(resolver, file,
			    (struct cached_content){
				    file->cache ? file->cache->read(file->cache->context, file) : NULL });
		return;
	}
	file->state = FILE_IS_BEING_READ;
	g_queue_push_tail(&resolver->unread, file);
}

bool binary_resolver_is_reading(const struct binary_resolver *resolver)
{
	return resolver->unread.length;
}

struct guest_file *binary_resolver_read_on(struct binary_resolver *resolver, bool has_time)
{
	struct guest_file *file = resolver->reading.file = g_queue_peek_head(&resolver->unread);

	if (has_time && file_reading_step(&resolver->reading))
		return NULL;
	g_queue_pop_head(&resolver->unread);
	search_with(resolver, file, file_reading_finish(&resolver->reading));
	return file;
}

static int compare_fewest_stacks_first(const void *left, const void *right)
{
	const struct guest_file *a = ((const struct file_search *)left)->file,
				*b = ((const struct file_search *)right)->file;

	return (a->waiting->len > b->waiting->len) - (a->waiting->len < b->waiting->len);
}

static void look_on_disks(struct binary_resolver *resolver, struct file_search *search)
{
	g_clear_pointer(&search->error, error_destroy);
	struct search_path path = search_path_in(resolver, FILES_DISKS, search);
	file_search_look_in(search, &path);
	search->looked_on_disks = true;
}

bool binary_resolver_take_fetched(struct binary_resolver *resolver)
{
	GArray *searches = resolver->awaiting_disks;
	guint before = searches->len;

	for (guint i = searches->len; i--;) {
		struct file_search *search = &g_array_index(searches, struct file_search, i);
		look_on_disks(resolver, search);
		if (!search->file->binary && search->error && error_code(search->error) == EAGAIN)
			continue;
		file_search_finish(search);
		g_array_remove_index(searches, i);
	}
	return searches->len < before;
}

struct guest_file *binary_resolver_search_disks(struct binary_resolver *resolver)
{
	GArray *searches = resolver->awaiting_disks;

	if (!searches->len)
		return NULL;
	g_array_sort(searches, compare_fewest_stacks_first);
	struct file_search search = g_array_index(searches, struct file_search, searches->len - 1);
	g_array_set_size(searches, searches->len - 1);
	look_on_disks(resolver, &search);
	file_search_finish(&search);
	return search.file;
}

/* The file that was found last stays, or one that is too large alone would be read for each sample. */
bool binary_resolver_trim(struct binary_resolver *resolver)
{
	GPtrArray *held = resolver->held;

	if (resolver->held_size <= MAX_HELD_SIZE || held->len < 2)
		return false;
	for (size_t i = 0; i + 1 < held->len; i++) {
		struct guest_file *file = held->pdata[i];
		g_clear_pointer(&file->binary, binary_destroy);
		file->state = FILE_UNUSED;
	}
	g_ptr_array_remove_range(held, 0, held->len - 1);
	resolver->held_size = 0;
	return true;
}
