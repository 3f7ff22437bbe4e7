#include "guestmount/domains.h"
#include "guestmount/disks.h"
#include "host/base/clock.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>
#include <sys/un.h>

static char *find_volume(void *context, const char *pool, const char *volume)
{
	return g_strdup_printf(g_str_equal(pool, "ceph") ? "%s/%s" : "/pools/%s/%s", pool, volume);
}

static struct domain *parse(const char *disks)
{
	g_autofree char *xml = g_strdup_printf(
		"<domain type='kvm'><name>a&amp;b</name><metadata><name>other</name></metadata>"
		"<memory unit='KiB'>2048</memory><devices>%s</devices></domain>",
		disks);
	struct domain *domain = g_new0(struct domain, 1);

	assert_null(domain_parse_xml(xml, &(struct volume_finder){ find_volume }, domain));
	return domain;
}

static void assert_disks(const struct domain *domain, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < domain->disks->len; i++) {
		for (const struct disk *disk = domain->disks->pdata[i]; disk; disk = disk->backing)
			g_string_append_printf(text, "%s %s%s", disk->path, disk->format,
					       disk->backing	  ? " on "
					       : disk->ends_chain ? " alone;"
								  : ";");
	}
	assert_string_equal(text->str, expected);
}

TEST(local_disks_are_taken_each_with_its_own_format_and_chain)
{
	SCOPED(domain_release)
	struct domain *domain =
		parse("<disk type='file' device='disk'><driver type='qcow2'/><source file='/top'/>"
		      "<backingStore type='volume'><format type='qcow2'/><source pool='p' volume='middle'/>"
		      "<backingStore type='file'><format type='raw'/><source file='/base'/><backingStore/>"
		      "</backingStore></backingStore><mirror><format type='vdi'/><source "
		      "file='/copy'/></mirror></disk>"
		      "<disk type='file' device='cdrom'><driver type='raw'/><source file='/iso'/></disk>"
		      "<disk type='volume'><driver type='qcow2'/><source pool='p' volume='v'/></disk>"
		      "<disk type='block' device='disk'><source dev='/dev/vg/data'/></disk>");

	assert_disks(
		domain,
		"/top qcow2 on /pools/p/middle qcow2 on /base raw alone;/pools/p/v qcow2;/dev/vg/data raw;");
	assert_string_equal(domain->name, "a&b");
	assert_int_equal(domain->memory_bytes, 2 << 20);
	assert_null(domain->skipped);
}

TEST(each_disk_that_is_skipped_is_named_with_the_reason)
{
	SCOPED(domain_release)
	struct domain *domain = parse(
		"<disk type='network'><source protocol='rbd' name='vms/x'/><target dev='vda'/></disk>"
		"<disk type='file'><source file='/luks'><encryption format='luks'/></source><target "
		"dev='vdb'/></disk>"
		"<disk type='file'><driver type='qcow2'/><source file='/top'/><backingStore type='network'>"
		"<source protocol='nbd'/></backingStore><target dev='vdc'/></disk>"
		"<disk type='volume'><source pool='ceph' volume='y'/><target dev='vdd'/></disk>"
		"<disk type='file'><source file='/swap'/><target dev='vde'/></disk>");

	assert_disks(domain, "/swap raw;");
	assert_string_equal(domain->skipped,
			    "its disk vda is not read, since it is on the network (rbd vms/x); "
			    "its disk vdb is not read, since it is encrypted; "
			    "its disk vdc is not read, since it is on the network (nbd); "
			    "its disk vdd is not read, since it is a volume with no local path (ceph/y)");
	assert_true(domain->skips_boot_disk);
}

TEST(the_boot_order_tells_which_disk_has_the_system)
{
	SCOPED(domain_release)
	struct domain *domain = parse("<disk type='network'><source protocol='rbd' name='vms/data'/></disk>"
				      "<disk type='file'><source file='/system'/><boot order='2'/></disk>");

	assert_non_null(domain->skipped);
	assert_false(domain->skips_boot_disk);
}

static void count_warning(void *count, const char *message)
{
	*(int *)count += strstr(message, "libvirt did not answer within 3 s") != NULL;
}

/* A socket that nobody accepts on is how a stopped libvirtd looks to its clients. */
TEST(a_hung_libvirt_is_asked_once_for_all_guests)
{
	g_autofree char *directory = g_dir_make_tmp("kvmprof-test.XXXXXX", NULL);
	struct sockaddr_un address = { AF_UNIX };
	SCOPED(fd_release) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	int warning_count = 0;
	const struct warnings warnings = { count_warning, &warning_count };

	g_snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
	assert_int_equal(bind(listener, &address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 16), 0);
	g_autofree char *uri = g_strconcat("qemu+unix:///system?socket=", address.sun_path, NULL);
	SCOPED(disk_budget_release) struct disk_budget *budget = disk_budget_create(SECOND_NS);
	struct disks *disks = disks_create(NULL, budget, &warnings, &warnings);
	for (int32_t pid = 1; pid <= 5; pid++) {
		struct file_source *copies;
		disks_add_domain(disks, pid, uri, "web", "5c6a3f0e-8d1b-4f57-9a41-0b7d2e9c6f13");
		assert_true(error_discard(disks_open_copies(disks, pid, &copies)));
	}
	disks_destroy(disks);
	assert_int_equal(unlink(address.sun_path) | rmdir(directory), 0);
	assert_int_equal(warning_count, 1);
	/* The connection stays open, so that libvirt's thread still waits when the test ends. */
	assert_true(accept(listener, NULL, NULL) >= 0);
	assert_true(accept(listener, NULL, NULL) < 0);
}

RUN_TESTS(cmocka_unit_test(a_hung_libvirt_is_asked_once_for_all_guests),
	  cmocka_unit_test(local_disks_are_taken_each_with_its_own_format_and_chain),
	  cmocka_unit_test(each_disk_that_is_skipped_is_named_with_the_reason),
	  cmocka_unit_test(the_boot_order_tells_which_disk_has_the_system))
