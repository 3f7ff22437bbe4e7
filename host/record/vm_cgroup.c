#include "host/record/vm_cgroup.h"

#include "host/system/procfs.h"

#include <fnmatch.h>
#include <string.h>

static bool is_one_vms(const char *parent, const char *name)
{
	static const char *const patterns[][2] = {
		{ "*", "machine-qemu*.scope" }, /* libvirt under systemd */
		{ "*", "machine-ch\\x2d*.scope" }, { "*", "*.libvirt-qemu" }, /* libvirt without it */
		{ "*", "*.libvirt-ch" },	   { "qemu.slice", "*.scope" }, /* Proxmox */
		{ "kata_overhead", "*" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
		if (!fnmatch(patterns[i][0], parent, FNM_NOESCAPE) &&
		    !fnmatch(patterns[i][1], name, FNM_NOESCAPE))
			return true;
	}
	return false;
}

static char *find_in_path(const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	size_t length = 0;

	for (size_t i = 0; names[i]; i++) {
		length += strlen(names[i]) + (i > 0);
		if (i && is_one_vms(names[i - 1], names[i]))
			return g_strndup(path, length);
	}
	return NULL;
}

/* Each line is HIERARCHY:CONTROLLERS:PATH. */
char *vm_cgroup_parse(const char *memberships)
{
	g_auto(GStrv) lines = g_strsplit(memberships, "\n", -1);
	char *found = NULL;

	for (char **line = lines; *line && !found; line++)
		found = strchr(*line, '/') ? find_in_path(strchr(*line, '/')) : NULL;
	return found;
}

char *vm_cgroup_of(int32_t pid)
{
	g_autofree char *memberships = procfs_read(NULL, "/proc/%d/cgroup", pid);

	return memberships ? vm_cgroup_parse(memberships) : NULL;
}
