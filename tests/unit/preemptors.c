#include "host/record/targets/preemptors.h"

#include "tests/unit/records.h"

enum {
	VCPU = 7
};

static bool is_the_vcpu(void *context, int32_t id)
{
	return id == VCPU;
}

static void ignore(void *context, int32_t pid, uint64_t time_ns)
{
}

static void add(struct preemptors *preemptors, struct record record)
{
	preemptors_add_record(preemptors, &record);
}

static struct preemptors *create(void)
{
	struct preemptors *preemptors = preemptors_create(
		test_event(), &(struct preemptor_hooks){ is_the_vcpu, is_the_vcpu, ignore });

	add(preemptors, exec_record(1, 11, "a"));
	add(preemptors, exec_record(1, 12, "b"));
	add(preemptors, exec_record(1, 13, "c"));
	return preemptors;
}

static void preempt(struct preemptors *preemptors, uint64_t time_ns, uint32_t cpu, int32_t from, int32_t to)
{
	add(preemptors,
	    (struct record){ PERF_RECORD_SWITCH_CPU_WIDE,
			     PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, test_event(),
			     time_ns, from, from, cpu, .task = { .pid = to, .tid = to } });
}

static void assert_named(struct preemptors *preemptors, const char *expected)
{
	g_autoptr(GByteArray) out = g_byte_array_new();

	preemptors_end_drain(preemptors, out);
	assert_records(out, expected);
	preemptors_destroy(preemptors);
}

/* One CPU's records are drained after another's. */
TEST(only_what_runs_on_the_cpu_that_a_vcpu_waits_for_is_named)
{
	struct preemptors *preemptors = create();

	preempt(preemptors, 10, 0, 13, 11);
	preempt(preemptors, 30, 0, 11, VCPU);
	preempt(preemptors, 15, 1, 13, 12);
	preemptors_add_wakeup(preemptors, 20, VCPU, 0);
	preempt(preemptors, 25, 1, 12, 13);
	assert_named(preemptors, "20 name 11 a, ");
}

TEST(a_vcpu_that_is_preempted_and_migrated_waits_behind_both_cpus_threads)
{
	struct preemptors *preemptors = create();

	preempt(preemptors, 5, 1, 0, 12);
	preempt(preemptors, 10, 0, VCPU, 11);
	preemptors_add_migration(preemptors, 20, VCPU, 1);
	preempt(preemptors, 30, 0, 11, 13);
	assert_named(preemptors, "10 name 11 a, 20 name 12 b, ");
}

TEST(a_named_pid_that_execs_loses_its_name_and_gets_the_new_one_only_as_a_preemptor)
{
	struct preemptors *preemptors = create();

	preempt(preemptors, 10, 0, VCPU, 11);
	preempt(preemptors, 20, 0, 11, VCPU);
	add(preemptors, exec_record(30, 11, "unseen"));
	add(preemptors, exec_record(40, 11, "cc1"));
	add(preemptors, fork_record(45, 14, 11));
	preempt(preemptors, 50, 0, VCPU, 11);
	preempt(preemptors, 60, 0, 11, 14);
	assert_named(preemptors, "10 name 11 a, 30 exec 11 :11, 50 name 11 cc1, 60 name 14 cc1, ");
}

RUN_TESTS(cmocka_unit_test(only_what_runs_on_the_cpu_that_a_vcpu_waits_for_is_named),
	  cmocka_unit_test(a_vcpu_that_is_preempted_and_migrated_waits_behind_both_cpus_threads),
	  cmocka_unit_test(a_named_pid_that_execs_loses_its_name_and_gets_the_new_one_only_as_a_preemptor))
