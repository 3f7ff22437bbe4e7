/* A domain's disks as libvirt's test driver gives them. */
#include "guestmount/disks.h"
#include "guestmount/domains.h"
#include "host/base/clock.h"
#include "tests/unit/unit.h"

#define UUID "11111111-2222-3333-4444-555555555555"

struct node {
	char *path, *uri;
};

static void node_deinit(struct node *node)
{
	unlink(node->path);
	g_free(node->path);
	g_free(node->uri);
}

static struct node node_with(const char *disks)
{
	g_autofree char *xml = g_strdup_printf(
		"<node><domain type='test'><name>web</name><uuid>" UUID "</uuid><memory>8192</memory>"
		"<os><type>hvm</type></os><devices>%s</devices></domain>"
		"<pool type='dir'><name>images</name><target><path>/pool</path></target>"
		"<volume type='file'><name>web.img</name><capacity>1024</capacity></volume></pool></node>",
		disks);
	struct node node;

	close(g_file_open_tmp(NULL, &node.path, NULL));
	assert_true(g_file_set_contents(node.path, xml, -1, NULL));
	node.uri = g_strconcat("test://", node.path, NULL);
	return node;
}

TEST(a_volume_is_found_in_its_pool)
{
	SCOPED(node_deinit)
	struct node node = node_with(
		"<disk type='volume'><source pool='images' volume='web.img'/><target dev='vda'/></disk>");
	SCOPED(domain_release) struct domain *domain = NULL;

	assert_null(domain_find_running(node.uri, "web", UUID, &domain));
	assert_int_equal(domain->disks->len, 1);
	assert_string_equal(((struct disk *)domain->disks->pdata[0])->path, "/pool/web.img");
}

static void collect(void *text, const char *message)
{
	g_string_append_printf(text, "%s\n", message);
}

TEST(a_system_on_the_network_is_named_once_and_starts_no_appliance_for_the_local_swap)
{
	SCOPED(node_deinit)
	struct node node = node_with(
		"<disk type='network'><source protocol='rbd' name='vms/web'/><target dev='vda'/></disk>"
		"<disk type='file'><source file='/bin/true'/><target dev='vdb'/></disk>");
	g_autoptr(GString) messages = g_string_new(NULL);
	struct warnings warnings = { collect, messages };
	SCOPED(disk_budget_release) struct disk_budget *budget = disk_budget_create(SECOND_NS);
	struct disks *disks = disks_create(NULL, budget, &warnings, &warnings);

	disks_add_domain(disks, 30, node.uri, "web", UUID);
	struct file_source *files = disks_open(disks, 30);
	assert_string_equal(messages->str, "");
	for (int i = 0; i < 2; i++) {
		SCOPED(error_release)
		struct error *err = files->methods->open(files, "/bin/app", &(int){ -1 });
		assert_non_null(strstr(error_message(err), "rbd vms/web"));
	}
	assert_string_equal(messages->str,
			    "web: its disk vda is not read, since it is on the network (rbd vms/web)\n");
	file_source_destroy(files);
	disks_destroy(disks);
}

RUN_TESTS(cmocka_unit_test(a_volume_is_found_in_its_pool),
	  cmocka_unit_test(a_system_on_the_network_is_named_once_and_starts_no_appliance_for_the_local_swap))
