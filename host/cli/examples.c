#include "host/cli/examples.h"

#include <string.h>

static const struct example {
	const char *command, *purpose, *line;
} examples[] = {
	{ "", "See what this host allows", "sudo kvmprof doctor" },
	{ "", "Find out why a VM is slow", "sudo kvmprof explain --domain web" },
	{ "", "Record every VM for ten seconds", "sudo kvmprof record --duration 10" },
	{ "", "Show where their time went", "sudo kvmprof report" },

	{ "explain", "Why one domain is slow", "sudo kvmprof explain --domain web" },
	{ "explain", "The causes in a recording, for a script",
	  "kvmprof explain -i kvmprof.data --format json" },

	{ "ps", "Every guest's threads", "sudo kvmprof ps" },
	{ "ps", "Where one domain's threads are stuck",
	  "sudo kvmprof ps --domain web --stacks --wait disk,lock" },

	{ "record", "Every VM, for ten seconds", "sudo kvmprof record --duration 10" },
	{ "record", "One libvirt domain, with stacks, until Ctrl-C", "sudo kvmprof record -g --domain web" },
	{ "record", "A KVM selftest, with its exits",
	  "sudo kvmprof record --exits -- ./dirty_log_perf_test" },
	{ "record", "A pprof file each minute, of which the last day's are kept",
	  "sudo kvmprof record --every 60s -o profiles --keep 1440 --format pprof" },

	{ "report", "All that one VM costs, on both sides", "kvmprof report --vm web --sort mode,symbol" },
	{ "report", "Guests' code as a call tree, from second 2 to second 5",
	  "kvmprof report --guest -g caller --time +2,+5" },
	{ "report", "Where guests' threads waited, after record --off-cpu",
	  "kvmprof report --off-cpu -g caller" },
	{ "report", "A page with a flame graph", "kvmprof report --format html -o profile.html" },

	{ "stat", "Record every VM's exits for five seconds", "sudo kvmprof stat record --duration 5" },
	{ "stat", "Show their reasons and costs", "sudo kvmprof stat report" },
	{ "stat record", "One domain's exits", "sudo kvmprof stat record --domain web --duration 5" },
	{ "stat record", "A test program's, with the stacks that caused them",
	  "sudo kvmprof stat record -g -- ./failing_test" },
	{ "stat report", "The guest functions that exit most",
	  "kvmprof stat report --sort vm,reason,symbol" },
	{ "stat report", "Each exit that took over 500 microseconds", "kvmprof stat report --duration 500" },
	{ "stat report", "Where a guest asserted, faulted or hung", "kvmprof stat report --last 5" },
	{ "stat live", "One domain's exits, by vCPU",
	  "sudo kvmprof stat live --domain web --sort vcpu,reason" },

	{ "top", "Every VM", "sudo kvmprof top" },
	{ "top", "Three updates as text, five seconds apart", "sudo kvmprof top --stdio -d 5 -n 3" },

	{ "serve", "Metrics, for a Prometheus on this host", "sudo kvmprof serve --listen 127.0.0.1:9177" },
	{ "serve", "Profiles too", "sudo kvmprof serve --listen [::]:9177 --token-file /etc/kvmprof/token" },

	{ "script", "One guest's samples, without their stacks", "kvmprof script -G --machine web" },
	{ "script", "With source lines", "kvmprof script -F +srcline" },

	{ "diff", "What a change did", "kvmprof diff before.data after.data" },
	{ "annotate", "Where in a function the time goes", "kvmprof annotate vcpu_enter_guest" },

	{ "info", "The number of samples", "kvmprof info --format json | jq .samples" },
	{ "info", "What each process had mapped", "kvmprof info -i perf.data --maps" },

	{ "list", "Every guest", "sudo kvmprof list" },
	{ "list", "One domain, for a script", "sudo kvmprof list --domain web --format json" },

	{ "guestmount", "Save the symbols where perf kvm --guestmount can read them",
	  "sudo kvmprof guestmount /root/guests" },

	{ "buildid-list", "Only the files that have samples", "kvmprof buildid-list --with-hits" },
	{ "buildid-cache", "Keep a program before rebuilding it", "kvmprof buildid-cache --add ./my_test" },
	{ "buildid-cache", "What a recording needs and the cache lacks",
	  "kvmprof buildid-cache --missing kvmprof.data" },

	{ "doctor", "What you can record as yourself", "kvmprof doctor" },
	{ "doctor", "What root can, for a script", "sudo kvmprof doctor --format json" },
	{ 0 },
};

void examples_print(const char *command, FILE *out)
{
	const char *heading = "\nExamples:\n";

	for (const struct example *example = examples; example->command; example++) {
		if (strcmp(example->command, command) != 0)
			continue;
		fprintf(out, "%s  %s:\n    %s\n", heading, example->purpose, example->line);
		heading = "";
	}
}
