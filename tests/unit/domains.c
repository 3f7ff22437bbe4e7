#include "guestmount/domains.h"
#include "tests/unit/unit.h"

TEST(only_local_disks_are_taken_each_with_its_own_format)
{
	static const char xml[] =
		"<domain type='kvm'><name>a&amp;b</name><metadata><name>other</name></metadata><memory "
		"unit='KiB'>2048</memory><devices>"
		"<disk type='file' device='disk'><driver type='qcow2'/><source file='/top'/>"
		"<backingStore type='file'><format type='raw'/><source file='/base'/></backingStore></disk>"
		"<disk type='file' device='cdrom'><driver type='raw'/><source file='/iso'/></disk>"
		"<disk type='network' device='disk'><driver type='raw'/><source protocol='rbd' "
		"name='pool/x'/></disk>"
		"<disk type='block' device='disk'><source dev='/dev/vg/data'/></disk></devices></domain>";
	SCOPED(domain_release) struct domain *domain = g_new0(struct domain, 1);
	g_autoptr(GString) disks = g_string_new(NULL);

	assert_null(domain_parse_xml(xml, domain));
	for (size_t i = 0; i < domain->disks->len; i++) {
		const struct disk *disk = domain->disks->pdata[i];
		g_string_append_printf(disks, "%s %s;", disk->path, disk->format);
	}
	assert_string_equal(domain->name, "a&b");
	assert_int_equal(domain->memory_bytes, 2 << 20);
	assert_string_equal(disks->str, "/top qcow2;/dev/vg/data raw;");
}

RUN_TESTS(cmocka_unit_test(only_local_disks_are_taken_each_with_its_own_format))
