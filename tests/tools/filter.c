/*
 * usage: filter MILLISECONDS [PAUSE_MS]
 * Loads a BPF program named "spinner", waits for the pause, and has the kernel run it for that much CPU time.
 */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	ROUNDS = 2000,
	REPEATS = 100,
};

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = ROUNDS },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE | BPF_K, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .prog_name = "spinner" },
			      run;
	static char packet[64];
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.license = (uintptr_t) "MIT";
	long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0)
		err(1, "cannot load the program");
	usleep(argc > 2 ? 1000 * strtol(argv[2], NULL, 10) : 0);
	run.test.prog_fd = program;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = REPEATS;
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
			err(1, "cannot run the program");
	}
	return 0;
}
