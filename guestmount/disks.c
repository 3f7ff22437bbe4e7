#include "guestmount/disks.h"

#include "guestmount/appliance.h"
#include "guestmount/disk_cache.h"
#include "guestmount/domains.h"
#include "host/base/clock.h"
#include "host/base/io.h"

#include <errno.h>
#include <string.h>

enum {
	MAX_LISTING_SIZE = 64 << 20
};

/* One guest's disks, or the given ones. */
struct disk_set {
	char *uri, *name, *uuid;
	/* These are set once, under the lookup lock. */
	bool looked_up;
	struct domain *domain;
	const GPtrArray *list;
	char *identity; /* Its name in the cache. NULL if there are no disks. */
	struct error *refusal; /* Why they are not read. */
	/* These are under the appliance lock. */
	struct error *failure; /* Of the one attempt to start an appliance. */
};

struct disks {
	struct disk_budget *budget;
	const struct warnings *notices, *warnings;
	int cancelled;
	struct disk_set *given;

	GMutex sets_lock;
	GPtrArray *sets;
	GHashTable *by_pid;

	GMutex lookup_lock;
	struct error *libvirt_hang; /* Once this is set, libvirt is not asked again. */

	GMutex appliance_lock;
	struct appliance *appliance;
	const struct disk_source
		*starter; /* The source that started the appliance, which ends with that source. */
	uint64_t deadline_ns; /* Of the appliance. */
	bool told_of_end;
};

struct disk_source {
	struct file_source source;
	struct disks *disks;
	struct disk_set *set;
	GArray *layers; /* Opened at the first use. @version is theirs at that time. */
	char *version;
};

static void set_destroy(void *pointer)
{
	struct disk_set *set = pointer;

	g_free(set->uri);
	g_free(set->name);
	g_free(set->uuid);
	g_free(set->identity);
	domain_release(&set->domain);
	error_destroy(set->refusal);
	error_destroy(set->failure);
	g_free(set);
}

static void set_list(struct disk_set *set, const GPtrArray *list)
{
	GString *identity = g_string_new(set->uuid);

	for (size_t i = 0; i < list->len; i++)
		g_string_append_printf(identity, "\n%s", ((const struct disk *)list->pdata[i])->path);
	set->list = list;
	set->identity = g_string_free(identity, !list->len);
}

struct disks *disks_create(GPtrArray *given, struct disk_budget *budget, const struct warnings *notices,
			   const struct warnings *warnings)
{
	struct disks *disks = g_new(struct disks, 1);

	*disks = (struct disks){ budget, notices, warnings,
				 .sets = g_ptr_array_new_with_free_func(set_destroy),
				 .by_pid = g_hash_table_new(NULL, NULL) };
	g_mutex_init(&disks->sets_lock);
	g_mutex_init(&disks->lookup_lock);
	g_mutex_init(&disks->appliance_lock);
	if (given) {
		disks->given = g_new0(struct disk_set, 1);
		disks->given->looked_up = true;
		set_list(disks->given, given);
		g_ptr_array_add(disks->sets, disks->given);
	}
	return disks;
}

void disks_destroy(struct disks *disks)
{
	if (!disks)
		return;
	g_hash_table_unref(disks->by_pid);
	g_ptr_array_unref(disks->sets);
	error_destroy(disks->libvirt_hang);
	g_mutex_clear(&disks->sets_lock);
	g_mutex_clear(&disks->lookup_lock);
	g_mutex_clear(&disks->appliance_lock);
	g_free(disks);
}

void disks_add_domain(struct disks *disks, int32_t pid, const char *uri, const char *name, const char *uuid)
{
	struct disk_set *set = g_new(struct disk_set, 1);
	LOCK_SCOPE(&disks->sets_lock);

	*set = (struct disk_set){ g_strdup(uri), g_strdup(name), g_strdup(uuid) };
	g_ptr_array_add(disks->sets, set);
	g_hash_table_insert(disks->by_pid, GINT_TO_POINTER(pid), set);
}

bool disks_give_up(struct disks *disks)
{
	return g_atomic_int_compare_and_exchange(&disks->cancelled, false, true);
}

static struct error *copy_error(const struct error *err)
{
	return err ? error_new("%s", error_message(err)) : NULL;
}

/* A hypervisor with a UUID need not be libvirt's, so only a hang is worth a message. */
static void ask_libvirt(struct disks *disks, struct disk_set *set)
{
	SCOPED(error_release)
	struct error *err = disks->libvirt_hang
				    ? NULL
				    : domain_find_running(set->uri, set->name, set->uuid, &set->domain);

	if (err && error_code(err) == ETIMEDOUT) {
		disks->libvirt_hang = error_wrap(TAKE(err), "guests' disks are not read");
		warnings_add(disks->warnings, "%s", error_message(disks->libvirt_hang));
	}
	if (!set->domain) {
		set->refusal = copy_error(disks->libvirt_hang);
		return;
	}
	set_list(set, set->domain->disks);
	if (set->domain->skipped)
		warnings_add(disks->warnings, "%s: %s", set->domain->name, set->domain->skipped);
	if (set->domain->skips_boot_disk)
		set->refusal = error_new("%s", set->domain->skipped);
}

static struct error *look_up(struct disks *disks, struct disk_set *set)
{
	LOCK_SCOPE(&disks->lookup_lock);

	if (!disk_budget_limit_ns(disks->budget))
		return error_new("--disk-time 0 keeps its disks closed");
	if (!set->looked_up)
		ask_libvirt(disks, set);
	set->looked_up = true;
	return copy_error(set->refusal);
}

static void stop_appliance(struct disks *disks)
{
	if (!disks->starter)
		return;
	appliance_release(&disks->appliance);
	disks->appliance = NULL;
	disks->starter = NULL;
	disk_budget_give_back(disks->budget, disks->deadline_ns);
}

/* Passes @err on, and warns of the first. */
static struct error *tell_of_end(struct disks *disks, struct error *err)
{
	if (err && !disks->told_of_end)
		warnings_add(disks->warnings, "%s; names that need a disk are missing", error_message(err));
	disks->told_of_end |= err != NULL;
	return err;
}

static struct error *check_time(struct disks *disks)
{
	if (g_atomic_int_get(&disks->cancelled))
		return tell_of_end(disks, error_new("reading disks was interrupted"));
	return disks->starter && now_ns() >= disks->deadline_ns
		       ? tell_of_end(disks, disk_budget_explain_end(disks->budget))
		       : NULL;
}

static struct error *start_appliance(struct disk_source *source)
{
	struct disks *disks = source->disks;

	TRY(check_time(disks));
	if (disks->starter && disks->starter->set == source->set)
		return NULL;
	stop_appliance(disks);
	TRY(tell_of_end(disks, disk_budget_take(disks->budget, &disks->deadline_ns)));
	warnings_add(disks->notices, "starting libguestfs to read %s; Ctrl-C skips guests' disks",
		     ((const struct disk *)source->set->list->pdata[0])->path);
	disks->starter = source;
	return appliance_create(source->layers, disks->deadline_ns, &disks->cancelled, &disks->appliance);
}

static struct error *fetch(void *context, const struct disk_cache_key *key, int fd)
{
	struct disk_source *source = context;
	struct disks *disks = source->disks;

	TRY(copy_error(source->set->failure));
	SCOPED(error_release) struct error *err = start_appliance(source);
	if (!err)
		err = appliance_fetch(disks->appliance, key->path, key->is_listing, fd);
	if (!err || !disks->starter)
		return TAKE(err);
	struct error *ending = check_time(disks);
	if (!ending && disks->appliance && !appliance_has_ended(disks->appliance))
		return TAKE(err);
	stop_appliance(disks);
	TRY(ending);
	source->set->failure = copy_error(err);
	return copy_error(err);
}

static struct error *open_layers(struct disk_source *source)
{
	g_autoptr(GArray) layers = disk_layers_create();

	for (size_t i = 0; i < source->set->list->len; i++)
		TRY(disk_open(source->set->list->pdata[i], layers));
	/* An appliance that runs shows the disks as they may have been when it started. */
	const struct disk_source *starter = source->disks->starter;
	source->version = starter && starter->set == source->set ? g_strdup(starter->version)
								 : disk_layers_version(layers);
	source->layers = TAKE(layers);
	return NULL;
}

static struct error *open_entry(const struct file_source *base, const char *path, bool is_listing, int *ret)
{
	struct disk_source *source = (struct disk_source *)base;
	struct disk_set *set = source->set;

	if (g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/sys/"))
		return error_from_errno(ENOENT, "cannot open %s%s", base->label, path);
	TRY(look_up(source->disks, set));
	if (!set->identity)
		return error_from_errno(ENOENT, "cannot open %s%s", base->label, path);
	LOCK_SCOPE(&source->disks->appliance_lock);
	if (!source->layers)
		TRY(open_layers(source));
	struct disk_cache_key key = { set->identity, source->version, path, is_listing };
	SCOPED(error_release) struct error *err = disk_cache_open(&key, fetch, source, ret);
	if (err && (error_code(err) == ENOENT || error_code(err) == ENODATA))
		return error_from_errno(ENOENT, "cannot open %s%s", base->label, path);
	return TAKE(err);
}

static struct error *source_open(const struct file_source *source, const char *path, int *ret)
{
	return open_entry(source, path, false, ret);
}

static struct error *source_list(const struct file_source *source, const char *path, GPtrArray **ret)
{
	SCOPED(fd_release) int fd = -1;
	g_autoptr(GBytes) listing = NULL;
	size_t size;

	TRY(open_entry(source, path, true, &fd));
	TRY(io_read_all(fd, MAX_LISTING_SIZE, &listing));
	const char *names = g_bytes_get_data(listing, &size);
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (size_t at = 0; at < size; at += strlen(names + at) + 1)
		g_ptr_array_add(*ret, g_strdup(names + at));
	return NULL;
}

static struct error *source_open_copy(const struct file_source *source, const char *path, int *ret)
{
	return disk_cache_open_last(
		&(struct disk_cache_key){ ((const struct disk_source *)source)->set->identity, .path = path },
		ret);
}

static void source_destroy(struct file_source *base)
{
	struct disk_source *source = (struct disk_source *)base;

	if (source->layers) {
		LOCK_SCOPE(&source->disks->appliance_lock);
		if (source->disks->starter == source)
			stop_appliance(source->disks);
		g_array_unref(source->layers);
	}
	g_free(source->version);
	g_free(base->label);
	g_free(source);
}

static struct disk_set *find_set(struct disks *disks, int32_t pid)
{
	LOCK_SCOPE(&disks->sets_lock);

	return disks->given ? disks->given : g_hash_table_lookup(disks->by_pid, GINT_TO_POINTER(pid));
}

static struct file_source *source_create(struct disks *disks, struct disk_set *set,
					 const struct file_source_methods *methods)
{
	struct disk_source *source = g_new(struct disk_source, 1);
	const char *name = set == disks->given ? ((const struct disk *)set->list->pdata[0])->path : "disk";

	*source = (struct disk_source){
		{ methods, g_strconcat(name, ":", NULL), methods->open == source_open }, disks, set
	};
	return &source->source;
}

struct file_source *disks_open(struct disks *disks, int32_t pid)
{
	static const struct file_source_methods methods = { .open = source_open,
							    .list = source_list,
							    .destroy = source_destroy };
	struct disk_set *set = find_set(disks, pid);

	return set ? source_create(disks, set, &methods) : NULL;
}

struct error *disks_open_copies(struct disks *disks, int32_t pid, struct file_source **ret)
{
	static const struct file_source_methods methods = { .open = source_open_copy,
							    .destroy = source_destroy };
	struct disk_set *set = find_set(disks, pid);

	*ret = NULL;
	if (!set)
		return NULL;
	TRY(look_up(disks, set));
	*ret = set->identity ? source_create(disks, set, &methods) : NULL;
	return NULL;
}
