#include "host/exits/pairing.h"

#include "host/perfdata/chain.h"

enum {
	MMIO_READ_BEGUN,
	MMIO_READ,
	MMIO_WRITE,

	/* No thread can migrate, run its guest on the other CPU and migrate back in less time. */
	SHORTEST_DETOUR_NS = 20000,
};

static uint32_t mark_location(struct pairing_context *context, const struct pairing *pairing,
			      enum space space, uint64_t mark)
{
	struct locations *locations = context->stacks->locations;
	struct location_key key;
	uint32_t id;

	locations_find(
		locations,
		(struct thread *)threads_at(&locations->machines->host->threads, pairing->exit.at.thread),
		space, mark, LOCATION_EXACT, &key);
	locations_add(locations, &key, 1, &id);
	return id;
}

/* Interns the exit's location. Call it late: a kvm_nested_vmexit after the exit changes the location. */
static void place(struct pairing *pairing, struct pairing_context *context)
{
	struct exit *exit = &pairing->exit;

	if (pairing->is_placed)
		return;
	pairing->is_placed = true;
	exit->at.location = locations_add_sample(context->stacks->locations, &pairing->location);
	if (!context->sink.stacks)
		return;
	exit->mark = mark_location(context, pairing, SPACE_EXIT, (uintptr_t)pairing->cause.reason->mark);
	if (!exit->has_stack && context->traces.has[TRACE_STACK])
		exit->at.callers = stacks_push(context->stacks, NO_STACK,
					       mark_location(context, pairing, SPACE_MARK, CONTEXT_CUT));
}

uint32_t pairing_stack(struct pairing *pairing, struct pairing_context *context)
{
	const struct exit *exit = &pairing->exit;

	place(pairing, context);
	if (pairing->whole_stack == NO_STACK)
		pairing->whole_stack = stacks_push(
			context->stacks, stacks_push(context->stacks, exit->at.callers, exit->at.location),
			exit->mark);
	return pairing->whole_stack;
}

/* Where records were lost, @end may belong to a later exit, so the duration is unknown. */
static uint64_t duration(const struct pairing *pairing, const struct pairing_context *context,
			 uint64_t start_ns, const struct record *end)
{
	const struct lost_intervals *lost = &context->lost;

	if (!end || end->time_ns < start_ns || lost_intervals_on_cpu(lost, pairing->exit.at.cpu, start_ns) ||
	    lost_intervals_on_cpu(lost, end->cpu, start_ns) ||
	    (end->time_ns - start_ns > SHORTEST_DETOUR_NS && lost_intervals_anywhere(lost, start_ns)))
		return NO_DURATION;
	return end->time_ns - start_ns;
}

static void deliver(struct pairing *pairing, struct pairing_context *context, struct access access,
		    struct moment start, const struct record *end)
{
	const struct exit_sink *sink = &context->sink;
	struct cause cause = pairing->cause;
	struct exit *exit = &pairing->exit;

	place(pairing, context);
	if (!sink->take || exit->time_ns < sink->start_ns || exit->time_ns > sink->end_ns)
		return;
	cause.access = access;
	exit->at.cause = causes_add(&context->causes, &cause);
	exit->duration_ns = duration(pairing, context, start.time_ns, end);
	exit->waited_ns = exit->duration_ns == NO_DURATION
				  ? 0
				  : MIN(pairing->waited_ns - start.waited_ns, exit->duration_ns);
	if (exit->fault.has_vector && context->traces.arch->vector_name)
		exit->fault.vector_name = context->traces.arch->vector_name(exit->fault.vector);
	sink->take(sink->context, exit);
}

static void end_access(struct pairing *pairing, struct pairing_context *context, const struct record *end)
{
	if (pairing->access.device)
		deliver(pairing, context, pairing->access, pairing->access_start, end);
	pairing->access.device = DEVICE_NONE;
}

static void count_halt(struct pairing *pairing, const struct pairing_context *context,
		       const struct record *entry)
{
	uint64_t ns = duration(pairing, context, pairing->start.time_ns, entry);

	ns -= MIN(pairing->waited_ns - pairing->start.waited_ns, ns);
	if (ns >= SHORT_HALT_NS || pairing->awaits_page || pairing->start.time_ns < context->sink.start_ns ||
	    pairing->start.time_ns > context->sink.end_ns)
		return;
	pairing->short_halts++;
	pairing->short_halts_ns += ns;
}

static void end_exit(struct pairing *pairing, struct pairing_context *context, const struct record *entry)
{
	if (!pairing->is_open)
		return;
	place(pairing, context);
	end_access(pairing, context, entry);
	if (pairing->exit.is_halt)
		count_halt(pairing, context, entry);
	if (!context->sink.device)
		deliver(pairing, context, pairing->cause.access, pairing->start, entry);
	pairing->is_open = false;
}

void pairing_end(struct pairing *pairing, struct pairing_context *context)
{
	end_exit(pairing, context, NULL);
}

static void locate(struct pairing *pairing, struct locations *locations, struct thread *thread,
		   uint64_t address)
{
	bool in_user = thread->guest_task && !address_is_high(address);

	locations_find(locations, thread, in_user ? SPACE_GUEST_USER : SPACE_GUEST_KERNEL, address,
		       LOCATION_EXACT, &pairing->location);
}

static struct exit_details decode_exit(const struct arch_exits *arch, struct trace trace)
{
	struct exit_details details = { 0 };

	if (arch->decode)
		arch->decode(
			&(struct exit_fields){ trace_get(trace, FIELD_REASON),
					       trace_get(trace, FIELD_REASON_CLASS),
					       trace_get(trace, FIELD_INFO1), trace_get(trace, FIELD_INFO2),
					       trace_get(trace, FIELD_INTERRUPTION),
					       trace_get(trace, FIELD_ERROR), trace_has(trace, FIELD_INFO1) },
			&details);
	return details;
}

/* An address that the CPU left undefined counts only if it lies in code. */
static void locate_exit(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
			uint64_t address, bool is_undefined)
{
	struct locations *locations = context->stacks->locations;

	locate(pairing, locations, thread, address);
	if (is_undefined && pairing->last_address && location_key_dso(&pairing->location) == DSO_UNKNOWN &&
	    !arch_in_kernel_image(context->arch, address)) {
		address = pairing->last_address;
		locate(pairing, locations, thread, address);
		pairing->exit.borrows_address = true;
		pairing->exit.has_stack = false;
		pairing->exit.at.callers = NO_STACK;
	}
	pairing->last_address = address;
}

/* The outer guest's symbols and tasks do not apply to a nested guest's exit. @mark is a call chain marker. */
static void mark_nested(struct pairing *pairing, struct locations *locations, struct thread *thread,
			uint64_t mark)
{
	thread->guest_task = NULL;
	locations_find(locations, thread, SPACE_MARK, mark, LOCATION_EXACT, &pairing->location);
	pairing->exit.at.callers = NO_STACK;
	pairing->exit.at.task = 0;
	pairing->last_address = 0;
}

/* Without kvm_nested_vmexit, any exit of a vCPU that has entered a guest of its own may be that guest's. */
static uint64_t find_nesting(struct pairing *pairing, const struct traces *traces)
{
	bool enters_guest = pairing->cause.reason->enters_guest;

	pairing->runs_guests |= enters_guest;
	if (pairing->exit.has_stack)
		return pairing->stack_is_nested ? CONTEXT_NESTED : 0;
	return pairing->runs_guests && !enters_guest && !traces->has[TRACE_NESTED] ? CONTEXT_CUT : 0;
}

static void add_access(struct pairing *pairing, struct pairing_context *context, struct access access,
		       const struct record *record)
{
	if (!pairing->cause.access.device)
		pairing->cause.access = access;
	if (access.device != context->sink.device)
		return;
	end_access(pairing, context, NULL);
	pairing->access = access;
	pairing->access_start = (struct moment){ record->time_ns, pairing->waited_ns };
}

void pairing_add_msr(struct pairing *pairing, struct pairing_context *context, struct access access,
		     const struct record *record)
{
	if (pairing->is_open && !pairing->cause.access.device)
		add_access(pairing, context, access, record);
}

static void begin_exit(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
		       struct trace trace)
{
	const struct record *record = trace.record;
	struct locations *locations = context->stacks->locations;
	uint64_t address = trace_get(trace, FIELD_ADDRESS);
	bool has_stack = pairing->stack_is_due && pairing->stack_address == address;
	struct exit_details details = decode_exit(context->traces.arch, trace);

	end_exit(pairing, context, NULL);
	thread->guest_task = has_stack ? pairing->stack_task : NULL;
	pairing->is_open = true;
	pairing->is_placed = pairing->has_read = false;
	pairing->whole_stack = NO_STACK;
	pairing->start = (struct moment){ record->time_ns, pairing->waited_ns };
	/* Field by field, since clearing the whole exit would be a tenth of its cost. */
	pairing->exit.at =
		(struct attributed){ thread->id, .callers = has_stack ? pairing->stack_callers : NO_STACK,
				     record->event->index, record->cpu,
				     thread->guest_task ? thread->guest_task->number : 0 };
	pairing->exit.time_ns = record->time_ns;
	pairing->exit.has_stack = has_stack;
	pairing->exit.borrows_address = false;
	pairing->exit.fault = details.fault;
	pairing->cause.reason = causes_reason(&context->causes, &context->traces, trace, &details);
	pairing->cause.access = details.access;
	pairing->cause.handler = context->traces.has[TRACE_TO_HYPERVISOR] ? HANDLER_KERNEL : HANDLER_UNKNOWN;
	pairing->cause.vcpu = thread->vcpu;
	pairing->exit.ucall = TAKE(thread->ucall);
	pairing->exit.is_halt = pairing->cause.reason->is_halt;
	if (has_stack && pairing->exit.fault.kind == FAULT_TRIPLE) {
		pairing->exit.fault.address = pairing->fault_address;
		pairing->exit.fault.has_address = pairing->fault_address;
	}
	machine_note_activity(machines_guest_of(locations->machines, thread->process), record->time_ns);
	locate_exit(pairing, context, thread, address, details.address_is_undefined);
	uint64_t nesting = find_nesting(pairing, &context->traces);
	if (nesting)
		mark_nested(pairing, locations, thread, nesting);
	if (pairing->early_access.device &&
	    !lost_intervals_on_cpu(&context->lost, record->cpu, pairing->early_ns))
		add_access(pairing, context, pairing->early_access, record);
}

static void take_stack(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
		       const struct record *sample)
{
	const struct cursor *chain = &sample->sample.callchain;

	thread->guest_task = pairing->stack_task =
		guest_tasks_find(&context->stacks->locations->machines->guest_tasks, chain_task(chain));
	pairing->stack_callers = context->sink.stacks
					 ? stacks_add_callers(context->stacks, sample, thread, NO_STACK)
					 : NO_STACK;
	pairing->stack_is_nested = chain_is_nested(chain);
	pairing->stack_address = sample->sample.ip;
	pairing->fault_address = sample->sample.address;
}

/*
 * As in perf kvm stat, an MMIO read is timed from the exit to its kvm_mmio event, and any other access from
 * its event to the entry.
 */
static void take_access(struct pairing *pairing, struct pairing_context *context, struct trace trace)
{
	enum trace_kind kind = trace.layout->kind;
	uint64_t flag = kind == TRACE_FAST_MMIO ? MMIO_WRITE : trace_get(trace, FIELD_FLAG);
	enum device device = kind == TRACE_PORT ? DEVICE_PORT : kind == TRACE_MSR ? DEVICE_MSR : DEVICE_MMIO;
	struct access access = { device, device == DEVICE_MMIO ? flag == MMIO_WRITE : flag,
				 trace_get(trace, FIELD_ADDRESS) };

	if (kind == TRACE_MSR && context->traces.arch->decode_msr)
		access = context->traces.arch->decode_msr(access.address);
	if (device != DEVICE_MMIO || flag == MMIO_WRITE) {
		add_access(pairing, context, access, trace.record);
		return;
	}
	if (!pairing->cause.access.device)
		pairing->cause.access = access;
	if (device != context->sink.device || flag != MMIO_READ)
		return;
	end_access(pairing, context, NULL);
	deliver(pairing, context, access, pairing->start, pairing->has_read ? NULL : trace.record);
	pairing->has_read = true;
}

static void take_detail(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
			struct trace trace)
{
	struct fault *fault = &pairing->exit.fault;

	switch (trace.layout->kind) {
	case TRACE_PORT:
	case TRACE_MMIO:
	case TRACE_FAST_MMIO:
	case TRACE_MSR:
		take_access(pairing, context, trace);
		break;
	case TRACE_HYPERCALL:
		pairing->cause.access =
			(struct access){ DEVICE_HYPERCALL, .address = trace_get(trace, FIELD_ADDRESS) };
		break;
	case TRACE_WAIT:
		pairing->cause.access =
			(struct access){ DEVICE_WAIT, .address = trace_get(trace, FIELD_ADDRESS) };
		pairing->exit.is_halt = !pairing->cause.access.address;
		break;
	case TRACE_TO_HYPERVISOR:
		if ((int32_t)trace_get(trace, FIELD_ERROR) >= 0)
			pairing->cause.handler = HANDLER_HYPERVISOR;
		break;
	case TRACE_INJECTION:
		if (fault->kind == FAULT_NONE || fault->kind == FAULT_MEMORY)
			*fault = (struct fault){ FAULT_INJECTED, (uint8_t)trace_get(trace, FIELD_REASON),
						 true, trace_get(trace, FIELD_FLAG),
						 .error = trace_get(trace, FIELD_ERROR) };
		break;
	case TRACE_GUEST_FAULT:
		*fault = (struct fault){ FAULT_MEMORY, .has_error = true, .has_address = true,
					 .error = trace_get(trace, FIELD_ERROR),
					 .address = trace_get(trace, FIELD_ADDRESS) };
		break;
	case TRACE_NESTED:
		if (!pairing->exit.has_stack || pairing->stack_is_nested)
			mark_nested(pairing, context->stacks->locations, thread, CONTEXT_NESTED);
		break;
	default:
		break;
	}
}

void pairing_step(struct pairing *pairing, struct pairing_context *context, struct thread *thread,
		  struct trace trace)
{
	enum trace_kind kind = trace.layout->kind;

	if (kind == TRACE_STACK) {
		take_stack(pairing, context, thread, trace.record);
	} else if (kind == TRACE_EXIT) {
		begin_exit(pairing, context, thread, trace);
	} else if (kind == TRACE_ENTRY) {
		pairing->cause.vcpu = pairing->cause.vcpu == NO_VCPU ? thread->vcpu : pairing->cause.vcpu;
		end_exit(pairing, context, thread->vcpu == pairing->cause.vcpu ? trace.record : NULL);
	} else if (pairing->is_open &&
		   !lost_intervals_on_cpu(&context->lost, trace.record->cpu, pairing->exit.time_ns)) {
		take_detail(pairing, context, thread, trace);
	}

	/* On AMD, Linux 6.1 handles an IPI's write to its MSR before it traces the exit. */
	if (kind == TRACE_MSR && !pairing->is_open && trace_has(trace, FIELD_FLAG)) {
		pairing->early_access = (struct access){ DEVICE_MSR, trace_get(trace, FIELD_FLAG),
							 trace_get(trace, FIELD_ADDRESS) };
		pairing->early_ns = trace.record->time_ns;
	} else if (kind != TRACE_STACK) {
		pairing->early_access.device = DEVICE_NONE;
	}
	pairing->stack_is_due = kind == TRACE_STACK;
}
