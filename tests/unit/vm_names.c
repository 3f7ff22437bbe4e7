#include "host/machine/container_id.h"
#include "host/machine/kvm_threads.h"
#include "host/record/vm_cgroup.h"
#include "host/system/display_names.h"
#include "host/system/hypervisors.h"
#include "tests/unit/unit.h"

TEST(qemu_names_are_read_as_qemu_reads_them)
{
	static const char *const cases[][2] = {
		{ "web", "web" },
		{ "guest=web,debug-threads=on", "web" },
		{ "debug-threads=on,guest=a,,b=c", "a,b=c" },
		{ "web,process=qemu-web", "web" },
		{ "process=qemu-web", NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = qemu_name_parse(cases[i][0]);
		assert_int_equal(g_strcmp0(name, cases[i][1]), 0);
	}
}

TEST(only_whole_thread_names_give_a_number)
{
	assert_int_equal(comm_vcpu_index("CPU 12/KVM"), 12);
	assert_int_equal(comm_vcpu_index("fc_vcpu 0"), 0);
	assert_int_equal(comm_vcpu_index("CPU 0/TCG"), -1);
	assert_int_equal(comm_vcpu_index("vcpu_worker"), -1);
	assert_int_equal(comm_served_tid("vhost-4711"), 4711);
	assert_int_equal(comm_served_tid("vhost-user"), -1);
}

TEST(only_a_cgroup_that_is_made_for_one_vm_is_that_vms)
{
	static const char *const cases[][2] = {
		{ "0::/machine.slice/machine-qemu\\x2d1\\x2dweb.scope/libvirt/emulator\n",
		  "/machine.slice/machine-qemu\\x2d1\\x2dweb.scope" },
		{ "5:pids:/\n4:cpu,cpuacct:/machine/qemu-1-web.libvirt-qemu/vcpu0\n",
		  "/machine/qemu-1-web.libvirt-qemu" },
		{ "0::/qemu.slice/100.scope\n", "/qemu.slice/100.scope" },
		{ "0::/user.slice/user-0.slice/session-3.scope\n", NULL },
		{ "0::/machine.slice/machine-container.scope\n", NULL },
		{ "0::/qemu.slice\n", NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *cgroup = vm_cgroup_parse(cases[i][0]);
		assert_int_equal(g_strcmp0(cgroup, cases[i][1]), 0);
	}
}

TEST(nova_s_display_name_is_the_instance_s_own_and_only_for_the_domain_s_process)
{
	static const char xml[] =
		"<domstatus state='running' pid='42'><domain><name>instance-1</name><metadata><nova:instance>"
		"<nova:flavor><nova:name>small</nova:name></nova:flavor><nova:name>a&amp;b</nova:name>"
		"</nova:instance></metadata><vcpu pid='43'/></domain></domstatus>";
	g_autofree char *name = display_name_parse(42, xml);

	assert_string_equal(name, "a&b");
	assert_null(display_name_parse(43, xml));
}

#define ID "4f1b7c0a9d3e5f68718293a4b5c6d7e8f90123456789abcdef0123456789abcd"
#define OUTER_ID "00000000000000000000000000000000000000000000000000000000000000ff"

TEST(a_container_s_id_is_read_from_each_runtime_s_cgroup)
{
	static const char *const cases[][2] = {
		{ "/system.slice/docker-" ID ".scope", ID },
		{ "/docker/" ID, ID },
		{ "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope", ID },
		{ "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID, ID },
		{ "/kubepods/burstable/pod1/crio-" ID, ID },
		{ "/machine.slice/libpod-" ID ".scope/container", ID },
		{ "/docker/" OUTER_ID "/docker/" ID "/init.scope", ID },
		{ "/machine.slice/libpod-conmon-" ID ".scope", NULL },
		{ "/docker/0" ID, NULL },
		{ "/system.slice/docker.service", NULL },
		{ "", NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *id = container_id_in(cases[i][0]);
		assert_int_equal(g_strcmp0(id, cases[i][1]), 0);
	}
}

RUN_TESTS(cmocka_unit_test(a_container_s_id_is_read_from_each_runtime_s_cgroup),
	  cmocka_unit_test(nova_s_display_name_is_the_instance_s_own_and_only_for_the_domain_s_process),
	  cmocka_unit_test(only_a_cgroup_that_is_made_for_one_vm_is_that_vms),
	  cmocka_unit_test(qemu_names_are_read_as_qemu_reads_them),
	  cmocka_unit_test(only_whole_thread_names_give_a_number))
