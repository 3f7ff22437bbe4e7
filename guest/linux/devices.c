#include "guest/linux/devices.h"

#include "host/perfdata/notes/device_notes.h"

#define AT(field) offsetof(struct device_layout, field)

enum {
	MOST_OBJECTS = 1 << 14,
	DEEPEST = 8,
	LONGEST_NAME = 48,
	MOST_USERS = 3,
	BARS = 6,
	IORESOURCE_IO = 0x100,
	IORESOURCE_MEM = 0x200,
	IORESOURCE_SYSRAM = 0x1000000,
	IORESOURCE_UNSET = 0x20000000,
};

struct device_layout {
	uint64_t pci_root_buses_gva, ioport_resource_gva, iomem_resource_gva;
	uint32_t start, end, name, flags, sibling, child, sizeof_resource;
	uint32_t bus_node, bus_children, bus_devices, bus_list, pci_device, bars;
	uint32_t device_name, device_private, device_class, device_driver, device_bus;
	uint32_t children, in_parent, owner, class_name, driver_name;
};

static const struct wanted_offset offsets[] = {
	{ AT(start), "resource.start" },
	{ AT(end), "resource.end" },
	{ AT(name), "resource.name" },
	{ AT(flags), "resource.flags" },
	{ AT(sibling), "resource.sibling" },
	{ AT(child), "resource.child" },
	{ AT(bus_node), "pci_bus.node", true },
	{ AT(bus_children), "pci_bus.children", true },
	{ AT(bus_devices), "pci_bus.devices", true },
	{ AT(bus_list), "pci_dev.bus_list", true },
	{ AT(pci_device), "pci_dev.dev", true },
	{ AT(bars), "pci_dev.resource", true },
	{ AT(device_name), "device.kobj.name" },
	{ AT(device_private), "device.p" },
	{ AT(device_class), "device.class" },
	{ AT(device_driver), "device.driver" },
	{ AT(device_bus), "device.bus" },
	{ AT(children), "device_private.klist_children.k_list" },
	{ AT(in_parent), "device_private.knode_parent.n_node" },
	{ AT(owner), "device_private.device" },
	{ AT(class_name), "class.name" },
	{ AT(driver_name), "device_driver.name" },
	{ 0 },
};

struct device_layout *device_layout_create(const struct kernel_survey *survey)
{
	struct device_layout layout = { survey_symbol(survey, "pci_root_buses"),
					survey_symbol(survey, "ioport_resource"),
					survey_symbol(survey, "iomem_resource"),
					.sizeof_resource =
						linux_types_size(survey->image->types, "resource") };

	return error_discard(survey_offsets(survey, offsets, &layout)) ? NULL
								       : g_memdup2(&layout, sizeof(layout));
}

struct device_walk {
	struct linux_reader *reader;
	const struct device_layout *at;
	struct note *note;
	int objects_left;
};

struct name {
	char text[LONGEST_NAME + 1];
};

static uint64_t word(const struct device_walk *walk, uint64_t gva)
{
	return linux_reader_word(walk->reader, gva);
}

/*
 * The string that the member at @offset of the object at @gva points to. It is empty if there is no
 * object.
 */
static struct name read_name(const struct device_walk *walk, uint64_t gva, uint32_t offset)
{
	struct name name = { 0 };

	if (gva)
		linux_reader_read(walk->reader, word(walk, gva + offset), name.text, LONGEST_NAME);
	return name;
}

/* Steps *@entry on in the list at @head. It starts as @head. */
static bool list_next(struct device_walk *walk, uint64_t head, uint64_t *entry)
{
	*entry = word(walk, *entry);
	return *entry && *entry != head && --walk->objects_left > 0;
}

static void add_resource(const struct device_walk *walk, uint64_t gva, const char *name)
{
	uint64_t flags = word(walk, gva + walk->at->flags), start = word(walk, gva + walk->at->start);
	struct device_range range = { flags & IORESOURCE_IO, start,
				      word(walk, gva + walk->at->end) - start + 1, name };

	if (flags & (IORESOURCE_IO | IORESOURCE_MEM) && !(flags & IORESOURCE_UNSET) && *name)
		device_range_put(walk->note, &range);
}

struct description {
	uint64_t bus_gva; /* A child on the same bus is a device of its own. */
	struct name driver;
	GPtrArray *users; /* The names of the disks and network interfaces below it. */
};

static void describe_children(struct device_walk *walk, uint64_t device, int depth, struct description *ret)
{
	const struct device_layout *at = walk->at;
	uint64_t private = word(walk, device + at->device_private), head = private + at->children;

	for (uint64_t entry = head; private && depth < DEEPEST && list_next(walk, head, &entry);) {
		uint64_t child = word(walk, entry - at->in_parent + at->owner);
		struct name class = read_name(walk, word(walk, child + at->device_class), at->class_name);
		struct name driver =
			read_name(walk, depth ? 0 : word(walk, child + at->device_driver), at->driver_name);
		if (g_str_has_prefix(driver.text, "virtio"))
			ret->driver = driver;
		if (g_str_equal(class.text, "block") || g_str_equal(class.text, "net"))
			g_ptr_array_add(ret->users, g_strdup(read_name(walk, child, at->device_name).text));
		else if (word(walk, child + at->device_bus) != ret->bus_gva)
			describe_children(walk, child, depth + 1, ret);
	}
}

/*
 * As "virtio-blk vdb". A name only grows while drivers bind, so that an earlier one does not
 * contradict it.
 */
static void add_pci_device(struct device_walk *walk, uint64_t gva)
{
	const struct device_layout *at = walk->at;
	uint64_t device = gva + at->pci_device;
	g_autoptr(GPtrArray) users = g_ptr_array_new_with_free_func(g_free);
	struct description found = { word(walk, device + at->device_bus),
				     read_name(walk, word(walk, device + at->device_driver), at->driver_name),
				     users };

	if (!*found.driver.text)
		return;
	describe_children(walk, device, 0, &found);
	g_autoptr(GString) name = g_string_new(g_str_equal(found.driver.text, "virtio-pci")
						       ? "virtio"
						       : g_strdelimit(found.driver.text, "_", '-'));
	for (size_t i = 0; i < users->len && users->len <= MOST_USERS; i++)
		g_string_append_printf(name, " %s", (const char *)users->pdata[i]);
	for (uint64_t bar = 0; bar < BARS; bar++)
		add_resource(walk, gva + at->bars + bar * at->sizeof_resource, name->str);
}

static void add_pci_buses(struct device_walk *walk, uint64_t head, int depth)
{
	const struct device_layout *at = walk->at;

	for (uint64_t entry = head; depth < DEEPEST && list_next(walk, head, &entry);) {
		uint64_t bus = entry - at->bus_node, devices = bus + at->bus_devices;
		for (uint64_t device = devices; list_next(walk, devices, &device);)
			add_pci_device(walk, device - at->bus_list);
		add_pci_buses(walk, bus + at->bus_children, depth + 1);
	}
}

/* The leaves of /proc/ioports or /proc/iomem, but for memory, windows and what PCI has named. */
static void add_resources(struct device_walk *walk, uint64_t parent, int depth)
{
	const struct device_layout *at = walk->at;

	for (uint64_t gva = word(walk, parent + at->child);
	     gva && depth < DEEPEST && --walk->objects_left > 0; gva = word(walk, gva + at->sibling)) {
		struct name name = read_name(walk, gva, at->name);
		if (word(walk, gva + at->flags) & IORESOURCE_SYSRAM ||
		    g_regex_match_simple("^[0-9a-f]{4}:[0-9a-f]{2}:", name.text, G_REGEX_RAW, 0))
			continue;
		if (word(walk, gva + at->child))
			add_resources(walk, gva, depth + 1);
		else if (!g_regex_match_simple("^(PCI Bus|Reserved|RAM buffer|pnp )", name.text, G_REGEX_RAW,
					       0))
			add_resource(walk, gva, name.text);
	}
}

void devices_read(struct linux_reader *reader, struct note *note)
{
	const struct device_layout *at = reader->info->devices;
	struct device_walk walk = { reader, at, note, MOST_OBJECTS };

	guest_ram_keep_pages(reader->ram, true);
	if (at->pci_root_buses_gva && at->bars != NO_OFFSET)
		add_pci_buses(&walk, at->pci_root_buses_gva, 0);
	add_resources(&walk, at->ioport_resource_gva, 0);
	add_resources(&walk, at->iomem_resource_gva, 0);
	guest_ram_keep_pages(reader->ram, false);
}
