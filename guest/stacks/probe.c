#include "guest/stacks/probe.h"

#include "host/record/procfs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib/gprintf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

enum {
	RING_BYTES_PER_CPU = 4 << 20,
	MAX_RING_BYTES = 256 << 20,
	MIN_RING_BYTES = 64 << 10,
	MOST_VCPUS = 16384,
	FEWEST_SHELVES = 64,
};

__asm__(".pushsection .rodata\n"
	".balign 8\n"
	".globl sampler_object, sampler_object_end\n"
	".hidden sampler_object, sampler_object_end\n"
	"sampler_object: .incbin \"" SAMPLER_OBJECT "\"\n"
	"sampler_object_end:\n"
	".popsection");
extern const char sampler_object[], sampler_object_end[];

struct probe {
	struct bpf_object *object;
	struct ring_buffer *ring;
	struct nesting *nesting;
	struct sampler_settings settings;
	capture_sink *sink;
	void *context;
};

static int map_fd(const struct probe *probe, const char *name)
{
	return bpf_object__find_map_fd_by_name(probe->object, name);
}

static int on_capture(void *context, void *bytes, size_t size)
{
	const struct probe *probe = context;

	probe->sink(probe->context, bytes);
	return 0;
}

static struct error *explain_refusal(int code)
{
	if (code == EPERM)
		return error_new("no permission to load BPF programs. Run as root");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return error_new("the host's kernel has no BTF. It needs CONFIG_DEBUG_INFO_BTF");
	return error_from_errno(
		code, "they need BPF on an x86-64 host with Linux 5.18 or later, and this kernel refused "
		      "the program (KVMPROF_BPF_LOG=1 shows why)");
}

G_GNUC_PRINTF(2, 0) static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN ? g_vfprintf(stderr, format, arguments) : 0;
}

static void describe_host(struct sampler_settings *settings)
{
	g_autofree char *npt = procfs_read(NULL, "/sys/module/kvm_amd/parameters/npt");
	g_autofree char *ept = procfs_read(NULL, "/sys/module/kvm_intel/parameters/ept");
	bool is_amd = npt && !ept;

#ifdef __x86_64__
	is_amd |= npt && __builtin_cpu_is("amd"); /* Both are built into the kernel. */
#endif
	settings->is_amd = is_amd;
	settings->has_npt = npt && strchr("Y1", *npt);
}

void probe_set_running(struct probe *probe, bool running)
{
	probe->settings.is_running = running;
	bpf_map_update_elem(map_fd(probe, "settings"), &(uint32_t){ 0 }, &probe->settings, BPF_ANY);
}

static void set_size(const struct probe *probe, const char *map, size_t size)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(probe->object, map), (uint32_t)size);
}

static void set_autoload(const struct probe *probe, const char *program, bool is_needed)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(probe->object, program), is_needed);
}

/* At least @bytes for each CPU, as a power of two. */
static size_t ring_size(size_t bytes)
{
	return CLAMP(bytes << g_bit_storage(g_get_num_processors()), MIN_RING_BYTES, MAX_RING_BYTES);
}

struct error *probe_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
			   struct probe **ret)
{
	SCOPED(probe_release) struct probe *probe = g_new(struct probe, 1);

	libbpf_set_print(g_getenv("KVMPROF_BPF_LOG") ? print_log : NULL);
	*probe = (struct probe){ bpf_object__open_mem(sampler_object,
						      (size_t)(sampler_object_end - sampler_object), NULL),
				 .settings = *settings, .sink = sink, .context = context };
	if (!probe->object)
		return explain_refusal(errno);
	uint32_t shelves = settings->at_exits ? FEWEST_SHELVES + 2 * g_get_num_processors() : 1;
	set_size(probe, "rooms", (size_t)libbpf_num_possible_cpus());
	set_size(probe, "captures", ring_size(settings->only_nesting ? 0 : RING_BYTES_PER_CPU));
	/* An entry takes less than half the room of its sample. */
	set_size(probe, "nested_samples", ring_size(settings->perf_ring_size / 2));
	set_size(probe, "budgets", settings->at_exits ? MOST_VCPUS : 1);
	set_size(probe, "free_shelves", shelves);
	set_size(probe, "held_captures", (size_t)shelves * HELD_CAPTURES);
	set_autoload(probe, "on_sample", !settings->only_nesting);
	set_autoload(probe, "on_sample_without_stack", settings->only_nesting);
	set_autoload(probe, "on_guest_exit", settings->at_exits);
	if (bpf_object__load(probe->object))
		return explain_refusal(errno);
	for (uint32_t shelf = 1; shelf <= shelves; shelf++)
		bpf_map_update_elem(map_fd(probe, "free_shelves"), NULL, &shelf, BPF_ANY);
	describe_host(&probe->settings);
	probe_set_running(probe, false);
	probe->ring = ring_buffer__new(map_fd(probe, "captures"), on_capture, probe, NULL);
	if (!probe->ring)
		return error_from_errno(errno, "cannot map the BPF ring");
	TRY(nesting_create(map_fd(probe, "nested_samples"), &probe->nesting));
	*ret = TAKE(probe);
	return NULL;
}

void probe_destroy(struct probe *probe)
{
	g_clear_pointer(&probe->nesting, nesting_destroy);
	ring_buffer__free(probe->ring);
	bpf_object__close(probe->object);
	g_free(probe);
}

struct nesting *probe_nesting(const struct probe *probe)
{
	return probe->nesting;
}

static struct error *attach(const struct probe *probe, const char *name, int fd)
{
	int program = bpf_program__fd(bpf_object__find_program_by_name(probe->object, name));

	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program)
		       ? error_from_errno(errno, "cannot attach the BPF program")
		       : NULL;
}

struct error *probe_attach(const struct probe *probe, int fd)
{
	return attach(probe, probe->settings.only_nesting ? "on_sample_without_stack" : "on_sample", fd);
}

struct error *probe_attach_to_exits(const struct probe *probe, int fd)
{
	return attach(probe, "on_guest_exit", fd);
}

static void empty_shelf(const struct probe *probe, uint32_t tid, struct drop_tally *drops)
{
	struct exit_budget budget = { 0 };
	struct held_capture held;

	bpf_map_lookup_elem(map_fd(probe, "budgets"), &tid, &budget);
	bpf_map_delete_elem(map_fd(probe, "budgets"), &tid);
	for (uint64_t number = budget.held - MIN(budget.held, HELD_CAPTURES); number < budget.held;
	     number++) {
		if (!bpf_map_lookup_elem(map_fd(probe, "held_captures"),
					 &(uint32_t){ held_place(budget.shelf, number) }, &held) &&
		    held.capture.flags && held.capture.size <= HELD_BYTES) {
			--*(held.capture.flags & CAPTURE_OVER_RATE ? &budget.over_rate : &budget.no_room);
			probe->sink(probe->context, &held.capture);
		}
	}
	if (budget.shelf)
		bpf_map_update_elem(map_fd(probe, "free_shelves"), NULL, &budget.shelf, BPF_ANY);
	drop_tally_add(drops, (struct drop){ (int32_t)budget.pid, DROP_EXIT_RATE, budget.over_rate });
	drop_tally_add(drops, (struct drop){ (int32_t)budget.pid, DROP_EXIT_BEHIND, budget.no_room });
	drop_tally_add(drops, (struct drop){ (int32_t)budget.pid, DROP_EXIT_NO_KERNEL, budget.unknown });
}

void probe_take_held(const struct probe *probe, bool all, struct drop_tally *drops)
{
	g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t tid, *last = NULL; !bpf_map_get_next_key(map_fd(probe, "budgets"), last, &tid);
	     last = &tid) {
		if (all || (kill((pid_t)tid, 0) && errno == ESRCH))
			g_array_append_val(ended, tid);
	}
	for (size_t i = 0; i < ended->len; i++)
		empty_shelf(probe, g_array_index(ended, uint32_t, i), drops);
}

void probe_wait(const struct probe *probe, int timeout_ms)
{
	struct epoll_event event;

	epoll_wait(ring_buffer__epoll_fd(probe->ring), &event, 1, timeout_ms);
}

void probe_drain(const struct probe *probe)
{
	ring_buffer__consume(probe->ring);
}

struct error *probe_describe_guest(const struct probe *probe, int32_t pid,
				   const struct guest_settings *settings, const GArray *areas)
{
	for (size_t i = 0; i < areas->len; i++) {
		const struct cpu_area *area = &g_array_index(areas, struct cpu_area, i);
		if (bpf_map_update_elem(map_fd(probe, "cpu_areas"),
					&(struct vcpu_key){ (uint32_t)pid, area->apic_id }, &area->offset,
					BPF_ANY))
			return error_from_errno(errno, "cannot tell the BPF sampler of its vCPUs");
	}
	return bpf_map_update_elem(map_fd(probe, "guests"), &pid, settings, BPF_ANY)
		       ? error_from_errno(errno, "cannot tell the BPF sampler of its kernel")
		       : NULL;
}

void probe_forget_guest(const struct probe *probe, int32_t pid, const GArray *areas)
{
	bpf_map_delete_elem(map_fd(probe, "guests"), &pid);
	for (size_t i = 0; i < areas->len; i++)
		bpf_map_delete_elem(map_fd(probe, "cpu_areas"),
				    &(struct vcpu_key){ (uint32_t)pid,
							g_array_index(areas, struct cpu_area, i).apic_id });
}
