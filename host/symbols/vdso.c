#include "host/symbols/vdso.h"

#include "host/arch/arch.h"
#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
	MAX_VDSO_SIZE = 1 << 20,
	LOAD_ADDRESS = 1 << 27, /* Any page above vm.mmap_min_addr will do. */
};

/* A vdso's section headers come last. */
#define VDSO_SIZE(header) ((header)->e_shoff + (size_t)(header)->e_shnum * (header)->e_shentsize)

/* The least that the kernel takes for a 32-bit program. It has no code, and never runs. */
static struct error *write_32_bit_program(int fd)
{
	struct {
		Elf32_Ehdr header;
		Elf32_Phdr segment;
	} program = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = (Elf32_Half)arch_running()->compat_elf_machine,
			    .e_version = EV_CURRENT,
			    .e_entry = LOAD_ADDRESS,
			    .e_phoff = sizeof(Elf32_Ehdr),
			    .e_phentsize = sizeof(Elf32_Phdr),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_LOAD,
			     .p_vaddr = LOAD_ADDRESS,
			     .p_filesz = sizeof(program),
			     .p_memsz = sizeof(program),
			     .p_flags = PF_R },
	};

	return io_write_all(fd, &program, sizeof(program));
}

static int open_of(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

static struct error *read_32_bit_vdso(pid_t pid, struct elf_file **ret)
{
	SCOPED(fd_release) int vector = open_of(pid, "auxv"), memory = open_of(pid, "mem");
	Elf32_auxv_t entry = { 0 };
	Elf32_Ehdr header;

	for (uint64_t offset = 0; entry.a_type != AT_SYSINFO_EHDR; offset += sizeof(entry))
		TRY(io_read_at(vector, &entry, sizeof(entry), offset));
	TRY(io_read_at(memory, &header, sizeof(header), entry.a_un.a_val));
	size_t size = MIN(VDSO_SIZE(&header), MAX_VDSO_SIZE);
	g_autofree void *image = g_malloc(size);
	TRY(io_read_at(memory, image, size, entry.a_un.a_val));
	return elf_file_from_copy(image, size, ret);
}

/* Only a 32-bit process has the 32-bit vdso. Under ptrace it stops right after the exec. */
static struct error *open_32_bit(struct elf_file **ret)
{
	SCOPED(fd_release) int program = memfd_create("vdso32", MFD_CLOEXEC);
	int status;

	TRY(write_32_bit_program(program));
	pid_t pid = fork();
	if (!pid) {
		sigset_t none;
		sigemptyset(&none);
		if (!sigprocmask(SIG_SETMASK, &none, NULL) && !ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			fexecve(program, (char *[]){ "vdso32", NULL }, (char *[]){ NULL });
		_exit(1);
	}
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFSTOPPED(status))
		return error_new("this kernel does not start 32-bit programs");
	struct error *err = read_32_bit_vdso(pid, ret);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return err;
}

struct error *vdso_open_running(bool is_32_bit, struct elf_file **ret)
{
	const ElfW(Ehdr) *own =
		(const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */

	if (is_32_bit)
		return open_32_bit(ret);
	return own ? elf_file_from_copy(own, VDSO_SIZE(own), ret) : error_new("this kernel has no vdso");
}
