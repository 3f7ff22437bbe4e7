#include "guestmount/domain_xml.h"

#include <string.h>

#define DISK_PATH "domain/devices/disk"

/* A <disk>, or one of the <backingStore> inside it. */
struct layer {
	char *path, *format;
	bool has_source;
};

struct parsing {
	struct domain *domain;
	const struct volume_finder *volumes;
	uint64_t first_boot_order; /* Among the disks so far. */

	/* The current <disk>. */
	GArray *layers;
	bool is_disk; /* It is no CD-ROM or floppy. */
	char *target, *obstacle;
	uint64_t boot_order;
	struct drive drive;
};

void domain_destroy(struct domain *domain)
{
	g_free(domain->name);
	g_free(domain->skipped);
	g_clear_pointer(&domain->disks, g_ptr_array_unref);
	g_clear_pointer(&domain->drives, g_array_unref);
	g_free(domain);
}

static void layer_clear(void *pointer)
{
	g_free(((struct layer *)pointer)->path);
	g_free(((struct layer *)pointer)->format);
}

static const char *attribute(const char **names, const char **values, const char *wanted)
{
	for (; *names; names++, values++) {
		if (g_str_equal(*names, wanted))
			return *values;
	}
	return NULL;
}

/* The current element, such as "domain/devices/disk". The caller frees it. */
static char *current_path(GMarkupParseContext *context)
{
	GString *path = g_string_new(NULL);

	for (const GSList *level = g_markup_parse_context_get_element_stack(context); level;
	     level = level->next)
		g_string_prepend(g_string_prepend(path, path->len ? "/" : ""), level->data);
	return g_string_free(path, FALSE);
}

static void set_once(char **field, char *value)
{
	if (*field)
		g_free(value);
	else
		*field = value;
}

static void read_source(struct parsing *parsing, struct layer *layer, const char **names, const char **values)
{
	const char *file = attribute(names, values, "file"), *device = attribute(names, values, "dev"),
		   *protocol = attribute(names, values, "protocol"), *name = attribute(names, values, "name"),
		   *pool = attribute(names, values, "pool"), *volume = attribute(names, values, "volume");

	layer->has_source = true;
	set_once(&layer->path, pool && volume
				       ? parsing->volumes->find(parsing->volumes->context, pool, volume)
				       : g_strdup(file ? file : device));
	if (protocol)
		set_once(&parsing->obstacle, g_strdup_printf("is on the network (%s%s%s)", protocol,
							     name ? " " : "", name ? name : ""));
	else if (!layer->path || *layer->path != '/')
		set_once(&parsing->obstacle,
			 pool && volume
				 ? g_strdup_printf("is a volume with no local path (%s/%s)", pool, volume)
				 : g_strdup("is neither a file nor a block device"));
}

/* @inside is the element's path below the <disk>, such as "/backingStore/source". */
static void read_disk_element(struct parsing *parsing, const char *inside, const char **names,
			      const char **values)
{
	guint depth = 0;

	for (; g_str_has_prefix(inside, "/backingStore"); depth++)
		inside += strlen("/backingStore");
	g_array_set_size(parsing->layers, MAX(parsing->layers->len, depth + 1));
	struct layer *layer = &g_array_index(parsing->layers, struct layer, depth);
	const char *order = attribute(names, values, "order");
	if (g_str_equal(inside, "/source"))
		read_source(parsing, layer, names, values);
	else if (g_str_equal(inside, depth ? "/format" : "/driver"))
		set_once(&layer->format, g_strdup(attribute(names, values, "type")));
	else if (g_str_equal(inside, "/encryption") || g_str_equal(inside, "/source/encryption"))
		set_once(&parsing->obstacle, g_strdup("is encrypted"));
	else if (g_str_equal(inside, "/source/slices"))
		set_once(&parsing->obstacle, g_strdup("is a slice of a file"));
	else if (g_str_equal(inside, "/target"))
		set_once(&parsing->target, g_strdup(attribute(names, values, "dev")));
	else if (g_str_equal(inside, "/boot") && order)
		parsing->boot_order = g_ascii_strtoull(order, NULL, 10);
}

static void start_element(GMarkupParseContext *context, const char *element, const char **names,
			  const char **values, void *pointer, GError **error)
{
	struct parsing *parsing = pointer;
	g_autofree char *path = current_path(context);
	const char *device = attribute(names, values, "device");

	if (g_str_equal(path, "domain")) {
		parsing->domain->is_kvm = !g_strcmp0(attribute(names, values, "type"), "kvm");
	} else if (g_str_equal(path, DISK_PATH)) {
		parsing->is_disk = !device || g_str_equal(device, "disk") || g_str_equal(device, "lun");
		parsing->boot_order = UINT32_MAX;
	} else if (g_str_has_prefix(path, DISK_PATH "/") && parsing->is_disk) {
		read_disk_element(parsing, path + strlen(DISK_PATH), names, values);
	}
}

/* An empty <backingStore/> ends a chain. libvirt too takes an image of no stated format as raw. */
static struct disk *make_chain(const GArray *layers)
{
	struct disk *top = NULL, *last = NULL;

	for (size_t i = 0; i < layers->len; i++) {
		const struct layer *layer = &g_array_index(layers, struct layer, i);
		if (!layer->has_source) {
			if (last)
				last->ends_chain = true;
			break;
		}
		struct disk *disk = disk_create(layer->path, layer->format ? layer->format : "raw");
		*(last ? &last->backing : &top) = disk;
		last = disk;
	}
	return top;
}

static void add_disk(struct parsing *parsing)
{
	struct domain *domain = parsing->domain;
	struct disk *disk = parsing->obstacle ? NULL : make_chain(parsing->layers);

	if (disk) {
		g_ptr_array_add(domain->disks, disk);
	} else if (parsing->obstacle) {
		g_autofree char *before = domain->skipped;
		domain->skipped =
			g_strdup_printf("%s%sits disk %s%sis not read, since it %s", before ? before : "",
					before ? "; " : "", parsing->target ? parsing->target : "",
					parsing->target ? " " : "", parsing->obstacle);
	} else {
		return;
	}
	if (parsing->boot_order < parsing->first_boot_order) {
		parsing->first_boot_order = parsing->boot_order;
		domain->skips_boot_disk = !disk;
	}
}

static void forget_disk(struct parsing *parsing)
{
	parsing->drive = (struct drive){ 0 };
	g_array_set_size(parsing->layers, 0);
	g_clear_pointer(&parsing->target, g_free);
	g_clear_pointer(&parsing->obstacle, g_free);
}

static void end_element(GMarkupParseContext *context, const char *element, void *pointer, GError **error)
{
	struct parsing *parsing = pointer;
	g_autofree char *path = current_path(context);

	if (!g_str_equal(path, DISK_PATH))
		return;
	if (parsing->target) {
		g_strlcpy(parsing->drive.target, parsing->target, sizeof(parsing->drive.target));
		g_array_append_val(parsing->domain->drives, parsing->drive);
	}
	add_disk(parsing);
	forget_disk(parsing);
}

static void read_limit(struct drive *drive, const char *element, const char *value)
{
	static const char *const names[][2] = { { "read_iops_sec", "read_bytes_sec" },
						{ "write_iops_sec", "write_bytes_sec" },
						{ "total_iops_sec", "total_bytes_sec" } };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (g_str_equal(element, names[i][0]))
			drive->request_limits[i] = g_ascii_strtoull(value, NULL, 10);
		else if (g_str_equal(element, names[i][1]))
			drive->byte_limits[i] = g_ascii_strtoull(value, NULL, 10);
	}
}

static void read_text(GMarkupParseContext *context, const char *text, gsize size, void *pointer,
		      GError **error)
{
	struct domain *domain = ((struct parsing *)pointer)->domain;
	g_autofree char *value = g_strndup(text, size), *path = current_path(context);

	if (g_str_equal(path, "domain/name") && !domain->name)
		domain->name = TAKE(value);
	else if (g_str_equal(path, "domain/uuid"))
		g_strlcpy(domain->uuid, value, sizeof(domain->uuid));
	else if (g_str_equal(path, "domain/hwuuid"))
		g_strlcpy(domain->hwuuid, value, sizeof(domain->hwuuid));
	else if (g_str_equal(path, "domain/memory")) /* libvirt always writes KiB. */
		domain->memory_bytes = g_ascii_strtoull(value, NULL, 10) << 10;
	else if (g_str_has_prefix(path, DISK_PATH "/iotune/"))
		read_limit(&((struct parsing *)pointer)->drive, path + strlen(DISK_PATH "/iotune/"), value);
}

struct error *domain_parse_xml(const char *xml, const struct volume_finder *volumes, struct domain *domain)
{
	static const GMarkupParser parser = { start_element, end_element, read_text };
	g_autoptr(GArray) layers = g_array_new(FALSE, TRUE, sizeof(struct layer));
	struct parsing parsing = { domain, volumes, UINT64_MAX, layers };
	g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &parsing, NULL);
	g_autoptr(GError) problem = NULL;

	g_array_set_clear_func(layers, layer_clear);
	domain->disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_destroy);
	domain->drives = g_array_new(FALSE, FALSE, sizeof(struct drive));
	g_markup_parse_context_parse(context, xml, -1, &problem);
	forget_disk(&parsing);
	return problem || !domain->name
		       ? error_new("cannot read the domain's XML: %s", problem ? problem->message : "no name")
		       : NULL;
}
