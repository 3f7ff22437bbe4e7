#include "guest/capture/bpf_sampler.h"

#include "host/system/procfs.h"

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
	FEWEST_EXIT_RINGS = 64,
};

__asm__(".pushsection .rodata\n"
	".balign 8\n"
	".globl sampler_object, sampler_object_end\n"
	".hidden sampler_object, sampler_object_end\n"
	"sampler_object: .incbin \"" SAMPLER_OBJECT "\"\n"
	"sampler_object_end:\n"
	".popsection");
extern const char sampler_object[], sampler_object_end[];

struct bpf_sampler {
	struct bpf_object *object;
	struct ring_buffer *ring;
	struct nesting *nesting;
	struct sampler_settings settings;
	capture_sink *sink;
	void *context;
};

static int map_fd(const struct bpf_sampler *bpf, const char *name)
{
	return bpf_object__find_map_fd_by_name(bpf->object, name);
}

static int on_capture(void *context, void *bytes, size_t size)
{
	const struct bpf_sampler *bpf = context;

	bpf->sink(bpf->context, bytes);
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

void bpf_sampler_set_running(struct bpf_sampler *bpf, bool running)
{
	bpf->settings.is_running = running;
	bpf_map_update_elem(map_fd(bpf, "settings"), &(uint32_t){ 0 }, &bpf->settings, BPF_ANY);
}

static void set_size(const struct bpf_sampler *bpf, const char *map, size_t size)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(bpf->object, map), (uint32_t)size);
}

static void set_autoload(const struct bpf_sampler *bpf, const char *program, bool is_needed)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(bpf->object, program), is_needed);
}

/* At least @bytes for each CPU, as a power of two. */
static size_t ring_size(size_t bytes)
{
	return CLAMP(bytes << g_bit_storage(g_get_num_processors()), MIN_RING_BYTES, MAX_RING_BYTES);
}

struct error *bpf_sampler_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
				 struct bpf_sampler **ret)
{
	SCOPED(bpf_sampler_release) struct bpf_sampler *bpf = g_new(struct bpf_sampler, 1);

	libbpf_set_print(g_getenv("KVMPROF_BPF_LOG") ? print_log : NULL);
	*bpf = (struct bpf_sampler){
		bpf_object__open_mem(sampler_object, (size_t)(sampler_object_end - sampler_object), NULL),
		.settings = *settings, .sink = sink, .context = context
	};
	if (!bpf->object)
		return explain_refusal(errno);
	uint32_t exit_rings = settings->at_exits ? FEWEST_EXIT_RINGS + 2 * g_get_num_processors() : 1;
	set_size(bpf, "scratch_buffers", (size_t)libbpf_num_possible_cpus());
	set_size(bpf, "captures", ring_size(settings->only_nesting ? 0 : RING_BYTES_PER_CPU));
	/* An entry takes less than half the room of its sample. */
	set_size(bpf, "nested_samples", ring_size(settings->perf_ring_size / 2));
	set_size(bpf, "rate_limits", settings->at_exits ? MOST_VCPUS : 1);
	set_size(bpf, "free_exit_rings", exit_rings);
	set_size(bpf, "held_captures", (size_t)exit_rings * HELD_CAPTURES);
	set_autoload(bpf, "on_sample", !settings->only_nesting);
	set_autoload(bpf, "on_sample_without_stack", settings->only_nesting);
	set_autoload(bpf, "on_guest_exit", settings->at_exits);
	if (bpf_object__load(bpf->object))
		return explain_refusal(errno);
	for (uint32_t exit_ring = 1; exit_ring <= exit_rings; exit_ring++)
		bpf_map_update_elem(map_fd(bpf, "free_exit_rings"), NULL, &exit_ring, BPF_ANY);
	describe_host(&bpf->settings);
	bpf_sampler_set_running(bpf, false);
	bpf->ring = ring_buffer__new(map_fd(bpf, "captures"), on_capture, bpf, NULL);
	if (!bpf->ring)
		return error_from_errno(errno, "cannot map the BPF ring");
	TRY(nesting_create(map_fd(bpf, "nested_samples"), &bpf->nesting));
	*ret = TAKE(bpf);
	return NULL;
}

void bpf_sampler_destroy(struct bpf_sampler *bpf)
{
	g_clear_pointer(&bpf->nesting, nesting_destroy);
	ring_buffer__free(bpf->ring);
	bpf_object__close(bpf->object);
	g_free(bpf);
}

struct nesting *bpf_sampler_nesting(const struct bpf_sampler *bpf)
{
	return bpf->nesting;
}

static struct error *attach(const struct bpf_sampler *bpf, const char *name, int fd)
{
	int program = bpf_program__fd(bpf_object__find_program_by_name(bpf->object, name));

	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program)
		       ? error_from_errno(errno, "cannot attach the BPF program")
		       : NULL;
}

struct error *bpf_sampler_attach(const struct bpf_sampler *bpf, int fd)
{
	return attach(bpf, bpf->settings.only_nesting ? "on_sample_without_stack" : "on_sample", fd);
}

struct error *bpf_sampler_attach_to_exits(const struct bpf_sampler *bpf, int fd)
{
	return attach(bpf, "on_guest_exit", fd);
}

static void empty_exit_ring(const struct bpf_sampler *bpf, uint32_t tid, struct drop_tally *drops)
{
	struct exit_rate_limit limit = { 0 };
	struct held_capture held;

	bpf_map_lookup_elem(map_fd(bpf, "rate_limits"), &tid, &limit);
	bpf_map_delete_elem(map_fd(bpf, "rate_limits"), &tid);
	for (uint64_t number = limit.held - MIN(limit.held, HELD_CAPTURES); number < limit.held; number++) {
		if (!bpf_map_lookup_elem(map_fd(bpf, "held_captures"),
					 &(uint32_t){ held_place(limit.exit_ring, number) }, &held) &&
		    held.capture.flags && held.capture.size <= HELD_BYTES) {
			--*(held.capture.flags & CAPTURE_OVER_RATE ? &limit.over_rate : &limit.no_room);
			bpf->sink(bpf->context, &held.capture);
		}
	}
	if (limit.exit_ring)
		bpf_map_update_elem(map_fd(bpf, "free_exit_rings"), NULL, &limit.exit_ring, BPF_ANY);
	drop_tally_add(drops, (struct drop){ (int32_t)limit.pid, DROP_EXIT_RATE, limit.over_rate });
	drop_tally_add(drops, (struct drop){ (int32_t)limit.pid, DROP_EXIT_BEHIND, limit.no_room });
	drop_tally_add(drops, (struct drop){ (int32_t)limit.pid, DROP_EXIT_NO_KERNEL, limit.unknown });
}

void bpf_sampler_take_held(const struct bpf_sampler *bpf, bool all, struct drop_tally *drops)
{
	g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t tid, *last = NULL; !bpf_map_get_next_key(map_fd(bpf, "rate_limits"), last, &tid);
	     last = &tid) {
		if (all || (kill((pid_t)tid, 0) && errno == ESRCH))
			g_array_append_val(ended, tid);
	}
	for (size_t i = 0; i < ended->len; i++)
		empty_exit_ring(bpf, g_array_index(ended, uint32_t, i), drops);
}

void bpf_sampler_wait(const struct bpf_sampler *bpf, int timeout_ms)
{
	struct epoll_event event;

	epoll_wait(ring_buffer__epoll_fd(bpf->ring), &event, 1, timeout_ms);
}

void bpf_sampler_drain(const struct bpf_sampler *bpf)
{
	ring_buffer__consume(bpf->ring);
}

struct error *bpf_sampler_describe_guest(const struct bpf_sampler *bpf, int32_t pid,
					 const struct guest_settings *settings, const GArray *areas)
{
	for (size_t i = 0; i < areas->len; i++) {
		const struct cpu_area *area = &g_array_index(areas, struct cpu_area, i);
		if (bpf_map_update_elem(map_fd(bpf, "cpu_areas"),
					&(struct vcpu_key){ (uint32_t)pid, area->apic_id }, &area->offset,
					BPF_ANY))
			return error_from_errno(errno, "cannot tell the BPF sampler of its vCPUs");
	}
	return bpf_map_update_elem(map_fd(bpf, "guests"), &pid, settings, BPF_ANY)
		       ? error_from_errno(errno, "cannot tell the BPF sampler of its kernel")
		       : NULL;
}

void bpf_sampler_forget_guest(const struct bpf_sampler *bpf, int32_t pid, const GArray *areas)
{
	bpf_map_delete_elem(map_fd(bpf, "guests"), &pid);
	for (size_t i = 0; i < areas->len; i++)
		bpf_map_delete_elem(map_fd(bpf, "cpu_areas"),
				    &(struct vcpu_key){ (uint32_t)pid,
							g_array_index(areas, struct cpu_area, i).apic_id });
}
