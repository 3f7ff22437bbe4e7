#include "host/perfdata/notes/vcpu_notes.h"
#include "host/record/recorder_state.h"
#include "host/system/hypervisors.h"

#include <poll.h>

bool recorder_read_signals(struct recorder *recorder)
{
	return signals_read(&recorder->signals) && !recorder->options->period;
}

/* A guest counts as an operating system unless it is proved to be a test program. */
static bool command_runs_system(const struct recorder *recorder)
{
	g_autoptr(GArray) vms = hypervisors_find();

	for (size_t i = 0; i < vms->len; i++) {
		int32_t pid = g_array_index(vms, int32_t, i);
		if (child_has_descendant(&recorder->child, pid) &&
		    !test_programs_has(recorder->filter.test_programs, pid))
			return true;
	}
	return false;
}

void recorder_signal_command(const struct recorder *recorder, enum ending *ending)
{
	if (!recorder->child.pid)
		return;
	if (*ending == TIME_IS_UP && command_runs_system(recorder)) {
		warnings_add(recorder->options->sources.warnings,
			     "sampling has ended. %s runs a VM, so it is left to run, and kvmprof ends when "
			     "it does",
			     recorder->options->target.command[0]);
		*ending = TIME_IS_UP_FOR_VM;
	}
	if (*ending == TIME_IS_UP || *ending == SIGNALLED)
		kill(recorder->child.pid, *ending == TIME_IS_UP ? SIGTERM : recorder->signals.to_pass_on);
}

void recorder_note_command_end(struct recorder *recorder, enum ending ending)
{
	struct end_note end = { (uint32_t)recorder->child.status, ending == TIME_IS_UP || ending == SIGNALLED,
				recorder->filter.guests->no_events };

	if (!recorder->options->target.command || (ending != TARGET_ENDED && !end.was_stopped) ||
	    !vm_watch_has_had_vm(recorder->filter.watch))
		return;
	SCOPED(note_release) struct note *note = end_note_encode(HOST_PID, recorder->end_ns, &end);
	record_filter_add_note(&recorder->filter, note);
}

int recorder_await_command(struct recorder *recorder, enum ending ending)
{
	struct child *child = &recorder->child;

	while (!child_reap(child, false)) {
		poll(&(struct pollfd){ recorder->signals.fd, POLLIN, 0 }, 1, -1);
		if (recorder_read_signals(recorder) && !child_reap(child, false))
			return 128 + SIGINT;
	}
	return ending == TIME_IS_UP && child->status == 128 + SIGTERM ? 0 : child->status;
}
