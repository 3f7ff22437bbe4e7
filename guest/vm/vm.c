#include "guest/vm/vm.h"

#include "guest/vm/sampled_kernel.h"
#include "guest/vm/vcpu_runs.h"
#include "guest/vm/waiting_samples.h"
#include "guest/vm/watchdog.h"
#include "guestmount/agent.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/elf_note.h"
#include "host/perfdata/record_encode.h"

#define LAST_WORDS (CAPTURE_UCALL | CAPTURE_TRIPLE_FAULT | CAPTURE_FAILURE_EXIT)

enum {
	MAX_QUEUED_SIZE = 32 << 20,
	SAMPLES_RESERVE = 4 << 20, /* Of that, kept from the captures that no verdict needs. */
	AWAIT_STEP_US = 2000,
	KILL_STEPS = 500,
	LONGEST_MESSAGE = 1000,
};

struct vm {
	struct vm_shared *shared;
	struct vm_facts facts;
	char *label, *limit;

	struct worker_process *worker;
	struct worker_status status; /* As of the last vm_collect(). */
	struct watchdog watchdog;
	struct result_checker *checker;
	bool has_looked, has_ended, is_given_up, has_warned;

	GByteArray *inputs; /* Those that are not sent yet. */
	GHashTable *cpus_with_loss;
	struct waiting_samples samples, exits;
	struct sampled_kernel kernel;
	struct vcpu_runs runs;
	GPtrArray *notes; /* Its own, which wait for the next vm_collect(). */
};

struct vm *vm_create(struct vm_shared *shared, int32_t pid, uint64_t since_ns, struct hypervisor_files *files)
{
	const struct guest_disks *disks = &shared->options.sources->disks;
	struct vm *vm = g_new(struct vm, 1);

	*vm = (struct vm){
		.shared = shared,
		.facts = { pid, since_ns, hypervisor_identify(pid), files },
		.checker = result_checker_create(pid, since_ns, &shared->numbers),
		.inputs = g_byte_array_new(),
		.cpus_with_loss = g_hash_table_new(NULL, NULL),
		.kernel = { shared->bpf, shared->drops, pid, ++shared->last_serial },
		.notes = note_list_create(),
	};
	vcpu_runs_init(&vm->runs);
	elf_candidates_init(&vm->facts.elfs, pid, shared->options.sources->guest_elf.path,
			    shared->options.command);
	vm->label = vm->facts.identity.name ? g_strdup(vm->facts.identity.name)
					    : g_strdup_printf("guest/%d", pid);
	if (disks->add_domain && vm->facts.identity.uuid)
		disks->add_domain(disks->context, pid, shared->options.libvirt_uri, vm->facts.identity.name,
				  vm->facts.identity.uuid);
	vm->worker = worker_process_create(&shared->options, &vm->facts, shared->workers_yield);
	message_put(vm->inputs, INPUT_POLL, since_ns, NULL, 0, NULL, 0);
	worker_process_send(vm->worker, &vm->inputs);
	return vm;
}

bool vm_try_destroy(struct vm *vm)
{
	vm->is_given_up = true;
	sampled_kernel_forget(&vm->kernel);
	worker_process_kill(vm->worker);
	if (!worker_process_status(vm->worker, false).ending)
		return false;
	worker_process_destroy(vm->worker);
	waiting_samples_deinit(&vm->samples);
	waiting_samples_deinit(&vm->exits);
	g_hash_table_unref(vm->cpus_with_loss);
	g_byte_array_unref(vm->inputs);
	result_checker_destroy(vm->checker);
	vcpu_runs_deinit(&vm->runs);
	g_ptr_array_unref(vm->notes);
	elf_candidates_deinit(&vm->facts.elfs);
	hypervisor_files_destroy(vm->facts.files);
	vm_identity_deinit(&vm->facts.identity);
	g_free(vm->label);
	g_free(vm->limit);
	g_free(vm);
	return true;
}

bool vms_destroy(struct vm **vms, size_t count)
{
	for (int step = 0; count && step < KILL_STEPS; step++) {
		for (size_t i = count; i--;) {
			if (vm_try_destroy(vms[i]))
				vms[i] = vms[--count];
		}
		g_usleep(count ? AWAIT_STEP_US : 0);
	}
	return !count;
}

int32_t vm_pid(const struct vm *vm)
{
	return vm->facts.pid;
}

const char *vm_label(const struct vm *vm)
{
	return vm->label;
}

const char *vm_limit(const struct vm *vm)
{
	return vm->limit;
}

const struct vm_identity *vm_identity(const struct vm *vm)
{
	return &vm->facts.identity;
}

struct hypervisor_files *vm_hypervisor_files(const struct vm *vm)
{
	return vm->facts.files;
}

static bool has_room(const struct vm *vm, size_t reserve)
{
	return vm->inputs->len + vm->status.queued_size + waiting_samples_size(&vm->samples) +
		       waiting_samples_size(&vm->exits) + reserve <
	       MAX_QUEUED_SIZE;
}

static void count_drop(const struct vm *vm, enum drop_cause cause)
{
	drop_tally_add(vm->shared->drops, (struct drop){ vm->facts.pid, cause, 1 });
}

/* The worker counts a sample that comes with no capture. An exit's capture makes a sample of its own. */
void vm_add_capture(struct vm *vm, const struct capture *capture)
{
	bool is_at_exit = (capture->flags & (CAPTURE_AT_EXIT | CAPTURE_NOTABLE)) == CAPTURE_AT_EXIT;

	vcpu_runs_add(&vm->runs, capture, vm->notes);
	result_checker_allow_time(vm->checker, capture->time_ns);
	if (capture->flags & (CAPTURE_AT_RUN | CAPTURE_AT_END))
		return;
	if (vm->is_given_up || !has_room(vm, capture->flags & LAST_WORDS ? 0 : SAMPLES_RESERVE)) {
		if (is_at_exit)
			count_drop(vm, vm->is_given_up ? DROP_EXIT_NO_KERNEL : DROP_EXIT_BEHIND);
		return;
	}
	message_put(vm->inputs, INPUT_CAPTURE, capture->time_ns, capture, sizeof(*capture) + capture->size,
		    NULL, 0);
	if (is_at_exit)
		waiting_samples_add(&vm->exits,
				    &(struct record){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_KERNEL,
						      vm->shared->exit_stack_event, capture->time_ns,
						      vm->facts.pid, (int32_t)capture->tid, capture->cpu,
						      .sample = { .ip = capture->ip,
								  .address = capture->fault_address } },
				    NULL, capture->flags & CAPTURE_NESTED);
}

void vm_add_loss(struct vm *vm, uint32_t cpu)
{
	g_hash_table_add(vm->cpus_with_loss, GUINT_TO_POINTER(cpu));
}

/* The samples of a VM whose worker is given up are cut at the next vm_collect(), with that cause. */
bool vm_add_sample(struct vm *vm, const struct record *sample, bool is_nested, const uint8_t *bytes)
{
	if (!has_room(vm, 0)) {
		vm_add_loss(vm, sample->cpu);
		return false;
	}
	struct guest_sample input = { sample->sample.ip,
				      sample->cpu,
				      (uint32_t)sample->tid,
				      (uint16_t)record_cpumode(sample),
				      bytes != NULL,
				      is_nested,
				      (uint16_t)g_hash_table_remove(vm->cpus_with_loss,
								    GUINT_TO_POINTER(sample->cpu)) };
	if (!vm->is_given_up)
		message_put(vm->inputs, INPUT_SAMPLE, sample->time_ns, &input, sizeof(input), NULL, 0);
	if (bytes)
		waiting_samples_add(&vm->samples, sample, bytes, is_nested);
	return bytes;
}

void vm_stop_capturing(struct vm *vm)
{
	sampled_kernel_settle(&vm->kernel);
	sampled_kernel_forget(&vm->kernel);
	vm->kernel.bpf = NULL;
}

void vm_add_input(struct vm *vm, enum input_kind kind, const void *payload, size_t size)
{
	vm->has_ended |= kind == INPUT_END;
	vm->status.is_idle = false;
	if (!vm->is_given_up && ((kind != INPUT_POLL && kind != INPUT_WAITS) || has_room(vm, 0)))
		message_put(vm->inputs, kind, now_ns(), payload, size, NULL, 0);
}

static struct error *take_chain(struct vm *vm, struct waiting_samples *samples, struct cursor payload,
				const struct guest_sink *sink)
{
	const struct waiting_sample *sample = waiting_samples_oldest(samples);
	struct chain_result result;
	struct chain chain;

	if (!sample || !cursor_copy(&payload, &result, sizeof(result)) || !cpumode_is_guest(result.cpumode) ||
	    (result.drop_cause > DROP_BESIDE_LOSS && result.drop_cause != DROP_NO_TYPES))
		return error_new("gave a call chain that no sample waits for");
	TRY(result_checker_pass_chain(vm->checker, cursor_rest(&payload), &chain));
	if (samples == &vm->exits && result.drop_cause && result.drop_cause != DROP_NO_TYPES)
		count_drop(vm, DROP_EXIT_NO_KERNEL);
	else if (samples == &vm->samples && (result.drop_cause || !sample->is_nested))
		sampled_kernel_count(&vm->kernel, sample->time_ns, &result);
	waiting_samples_finish(samples, result.cpumode, &chain, sink);
	return NULL;
}

/* It is dated now, and not by the worker, so that it keeps the order of perf's rounds. */
static struct error *take_wait(struct vm *vm, struct cursor payload, const struct guest_sink *sink)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct wait_result result;
	struct chain chain;

	if (!vm->shared->waits_event || !cursor_copy(&payload, &result, sizeof(result)))
		return error_new("gave a wait that was not asked for");
	TRY(result_checker_pass_chain(vm->checker, cursor_rest(&payload), &chain));
	struct record sample = {
		PERF_RECORD_SAMPLE,
		PERF_RECORD_MISC_GUEST_KERNEL,
		vm->shared->waits_event,
		vm->shared->end_ns ? vm->shared->end_ns : now_ns(),
		vm->facts.pid,
		vm->facts.pid,
		NO_CPU,
		.sample = { chain.count > 1 && !address_is_marker(chain.words[1]) ? chain.words[1] : 0,
			    result.period_ns, result.details }
	};
	if (result.has_woken)
		count_drop(vm, DROP_WOKEN);
	record_encode_sample(&sample, chain.words, chain.count, bytes);
	sink->add_sample(sink->context, &sample, bytes->data, bytes->len);
	return NULL;
}

static void take_health(const struct vm *vm, struct cursor payload, const struct guest_sink *sink)
{
	uint32_t health = cursor_u32(&payload);

	if (sink->add_health && health < HEALTH_STATES)
		sink->add_health(sink->context, vm->facts.pid, (enum guest_health)health,
				 cursor_string(&payload));
}

/* A guest gets one warning, whatever it does, and one more for a limit. */
static void warn_once(struct vm *vm, const char *message)
{
	if (!vm->has_warned)
		warnings_add(vm->shared->options.warnings, "%s: %.*s", vm->label, LONGEST_MESSAGE, message);
	vm->has_warned = true;
}

static void take_settings(struct vm *vm, struct cursor payload)
{
	SCOPED(error_release)
	struct error *err = error_wrap(sampled_kernel_set(&vm->kernel, payload),
				       "its samples will have no stacks or processes");

	if (err)
		warn_once(vm, error_message(err));
}

/* With no sampler the VM is only being inspected, and the caller tells of it. */
static void take_limit(struct vm *vm, const char *limit)
{
	if (vm->limit)
		return;
	vm->limit = g_strndup(limit, LONGEST_MESSAGE);
	if (vm->shared->bpf)
		warnings_add(vm->shared->options.warnings, "%s: %s", vm->label, vm->limit);
}

static void take_file(struct cursor payload, const struct guest_sink *sink)
{
	const char *path = cursor_string(&payload);

	if (sink->add_file)
		sink->add_file(sink->context, path, cursor_rest(&payload));
}

static struct error *take_elf(const struct vm *vm, struct cursor payload, const struct guest_sink *sink)
{
	const GPtrArray *paths = vm->facts.elfs.paths;
	uint32_t index = cursor_u32(&payload);
	struct cursor rest = cursor_rest(&payload);
	struct elf_note elf;

	if (index >= paths->len || !paths->pdata[index] ||
	    !elf_note_decode(
		    &(struct note){ .payload = &(GByteArray){ (uint8_t *)rest.data, (guint)rest.size } },
		    &elf))
		return error_new("gave a file that it was not offered");
	elf.path = paths->pdata[index];
	SCOPED(note_release) struct note *note = elf_note_encode(vm->facts.pid, vm->facts.since_ns - 1, &elf);
	sink->add_note(sink->context, note);
	return NULL;
}

static struct error *take_result(struct vm *vm, struct message *result, const struct guest_sink *sink)
{
	switch (result->kind) {
	case RESULT_CHAIN:
		return take_chain(vm, &vm->samples, result->payload, sink);
	case RESULT_EXIT_CHAIN:
		return take_chain(vm, &vm->exits, result->payload, sink);
	case RESULT_NOTE:
		return result_checker_pass_note(vm->checker, result->time_ns, now_ns(), result->payload,
						sink);
	case RESULT_SETTINGS:
		take_settings(vm, result->payload);
		return NULL;
	case RESULT_WARNING:
		warn_once(vm, cursor_string(&result->payload));
		return NULL;
	case RESULT_LIMIT:
		take_limit(vm, cursor_string(&result->payload));
		return NULL;
	case RESULT_BACKLOG_DROP:
		count_drop(vm, DROP_BACKLOG);
		return NULL;
	case RESULT_COMPARISON:
		sp_comparison_add(&vm->shared->comparison, result->payload);
		return NULL;
	case RESULT_GUEST_ELF:
		return take_elf(vm, result->payload, sink);
	case RESULT_WAIT:
		return take_wait(vm, result->payload, sink);
	case RESULT_HEALTH:
		take_health(vm, result->payload, sink);
		return NULL;
	case RESULT_FILE:
		take_file(result->payload, sink);
		return NULL;
	}
	return error_new("gave a result of an unknown kind");
}

static struct error *take_results(struct vm *vm, const struct guest_sink *sink)
{
	g_autoptr(GByteArray) results = worker_process_receive(vm->worker);
	struct cursor cur = results ? cursor_make(results->data, results->len, false) : (struct cursor){ 0 };

	for (struct message result; message_next(&cur, &result);)
		TRY(take_result(vm, &result, sink));
	return cur.overrun ? error_new("gave a result that is cut short") : NULL;
}

static void cut_all(struct vm *vm, struct waiting_samples *samples, enum drop_cause cause,
		    const struct guest_sink *sink)
{
	struct chain chain;

	for (const struct waiting_sample *sample; (sample = waiting_samples_oldest(samples));) {
		uint16_t cpumode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
		chain.count = 0;
		chain_add_uncaptured(&chain, cpumode_marker(cpumode), sample->ip, sample->is_nested);
		count_drop(vm, cause);
		waiting_samples_finish(samples, cpumode, &chain, sink);
	}
}

static void cut_waiting(struct vm *vm, const struct guest_sink *sink)
{
	cut_all(vm, &vm->samples, DROP_WORKER_ENDED, sink);
	cut_all(vm, &vm->exits, DROP_EXIT_NO_KERNEL, sink);
}

/* With no worker, a reboot would go unseen and leave wrong names. So the kernel's symbols end here too. */
void vm_give_up(struct vm *vm, const char *did, const struct guest_sink *sink)
{
	g_autofree char *problem =
		g_strdup_printf("its worker %s, so the rest of its samples have no names", did);

	if (vm->is_given_up)
		return;
	vm->is_given_up = true;
	worker_process_kill(vm->worker);
	sampled_kernel_forget(&vm->kernel);
	g_free(g_byte_array_steal(vm->inputs, NULL));
	vm->status.queued_size = 0;
	warnings_add(vm->shared->options.warnings, "%s: %s", vm->label, problem);
	result_checker_end_kernel(vm->checker, problem, sink);
	cut_waiting(vm, sink);
}

static uint64_t oldest_taken_ns(const struct waiting_samples *samples)
{
	const struct waiting_sample *oldest = waiting_samples_oldest(samples);

	return oldest ? oldest->taken_ns : UINT64_MAX;
}

uint64_t vm_collect(struct vm *vm, const struct guest_sink *sink)
{
	for (size_t i = 0; i < vm->notes->len; i++)
		sink->add_note(sink->context, vm->notes->pdata[i]);
	g_ptr_array_set_size(vm->notes, 0);
	worker_process_send(vm->worker, &vm->inputs);
	vm->status = worker_process_status(vm->worker, false);
	if (vm->is_given_up) {
		cut_waiting(vm, sink);
		return UINT64_MAX;
	}
	SCOPED(error_release) struct error *err = take_results(vm, sink);
	uint64_t oldest_ns = MIN(oldest_taken_ns(&vm->samples), oldest_taken_ns(&vm->exits));
	vm->has_looked |= vm->status.is_idle;
	if (err || vm->status.ending)
		vm_give_up(vm, err ? error_message(err) : vm->status.ending, sink);
	else if (vm->status.is_idle && oldest_ns != UINT64_MAX)
		vm_give_up(vm, "left samples without a call chain", sink);
	else if (vm->status.is_idle && vm->has_ended)
		sampled_kernel_settle(&vm->kernel);
	return vm->is_given_up ? UINT64_MAX : oldest_ns;
}

void vm_check_worker(struct vm *vm, const struct guest_sink *sink)
{
	if (vm->is_given_up)
		return;
	struct worker_status status = worker_process_status(vm->worker, true);
	const char *fault =
		watchdog_check(&vm->watchdog, &status, now_ns(), vm->has_ended,
			       vm->shared->options.may_ask_agent ? AGENT_TOTAL_SECONDS * SECOND_NS : 0);
	if (fault)
		vm_give_up(vm, fault, sink);
}

struct vm_state vm_state(const struct vm *vm)
{
	if (vm->is_given_up)
		return (struct vm_state){ true, true, vm->has_ended, .bytes_read = vm->status.bytes_read };
	return (struct vm_state){ vm->status.is_idle && !vm->inputs->len,
				  vm->has_looked,
				  vm->has_ended,
				  vm->status.holds_disks,
				  vm->status.waiting_stacks,
				  vm->status.bytes_read };
}

void vm_hurry(struct vm *vm)
{
	worker_process_hurry(vm->worker);
}

void vm_lend_disks(struct vm *vm)
{
	worker_process_lend_disks(vm->worker);
	vm->status = worker_process_status(vm->worker, false);
}

void vm_await(struct vm *vm, const struct guest_sink *sink)
{
	for (vm_collect(vm, sink); !vm_state(vm).is_idle; vm_collect(vm, sink)) {
		g_usleep(AWAIT_STEP_US);
		vm_check_worker(vm, sink);
	}
}
