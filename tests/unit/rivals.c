#include "host/record/rivals.h"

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

static void add(struct rivals *rivals, struct record record)
{
	rivals_add_record(rivals, &record);
}

static struct rivals *create(void)
{
	struct rivals *rivals =
		rivals_create(test_event(), &(struct rival_hooks){ is_the_vcpu, is_the_vcpu, ignore });

	add(rivals, exec_record(1, 11, "a"));
	add(rivals, exec_record(1, 12, "b"));
	add(rivals, exec_record(1, 13, "c"));
	return rivals;
}

static void preempt(struct rivals *rivals, uint64_t time_ns, uint32_t cpu, int32_t from, int32_t to)
{
	add(rivals,
	    (struct record){ PERF_RECORD_SWITCH_CPU_WIDE,
			     PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, test_event(),
			     time_ns, from, from, cpu, .task = { .pid = to, .tid = to } });
}

static void assert_named(struct rivals *rivals, const char *expected)
{
	g_autoptr(GByteArray) out = g_byte_array_new();

	rivals_end_drain(rivals, out);
	assert_records(out, expected);
	rivals_destroy(rivals);
}

/* One CPU's records are drained after another's. */
TEST(only_what_runs_on_the_cpu_that_a_vcpu_waits_for_is_named)
{
	struct rivals *rivals = create();

	preempt(rivals, 10, 0, 13, 11);
	preempt(rivals, 30, 0, 11, VCPU);
	preempt(rivals, 15, 1, 13, 12);
	rivals_add_wakeup(rivals, 20, VCPU, 0);
	preempt(rivals, 25, 1, 12, 13);
	assert_named(rivals, "20 name 11 a, ");
}

TEST(a_vcpu_that_is_preempted_and_migrated_waits_behind_both_cpus_threads)
{
	struct rivals *rivals = create();

	preempt(rivals, 5, 1, 0, 12);
	preempt(rivals, 10, 0, VCPU, 11);
	rivals_add_migration(rivals, 20, VCPU, 1);
	preempt(rivals, 30, 0, 11, 13);
	assert_named(rivals, "10 name 11 a, 20 name 12 b, ");
}

TEST(a_named_pid_that_execs_loses_its_name_and_gets_the_new_one_only_as_a_rival)
{
	struct rivals *rivals = create();

	preempt(rivals, 10, 0, VCPU, 11);
	preempt(rivals, 20, 0, 11, VCPU);
	add(rivals, exec_record(30, 11, "unseen"));
	add(rivals, exec_record(40, 11, "cc1"));
	add(rivals, fork_record(45, 14, 11));
	preempt(rivals, 50, 0, VCPU, 11);
	preempt(rivals, 60, 0, 11, 14);
	assert_named(rivals, "10 name 11 a, 30 exec 11 :11, 50 name 11 cc1, 60 name 14 cc1, ");
}

RUN_TESTS(cmocka_unit_test(only_what_runs_on_the_cpu_that_a_vcpu_waits_for_is_named),
	  cmocka_unit_test(a_vcpu_that_is_preempted_and_migrated_waits_behind_both_cpus_threads),
	  cmocka_unit_test(a_named_pid_that_execs_loses_its_name_and_gets_the_new_one_only_as_a_rival))
