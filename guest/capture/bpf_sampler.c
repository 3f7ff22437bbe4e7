#include "guest/capture/bpf_sampler.h"

#include "guest/capture/kvm_features.h"
#include "host/system/procfs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sampler.skel.h>
#include <signal.h>
#include <sys/ioctl.h>

enum {
	RING_BYTES_PER_CPU = 4 << 20,
	MAX_RING_BYTES = 256 << 20,
	MIN_RING_BYTES = 64 << 10,
	MOST_VCPUS = 16384,
	MOST_VCPUS_OF_A_GUEST = 4096,
	FEWEST_EXIT_RINGS = 64,
};

#define MAP_FD(bpf, name) bpf_map__fd((bpf)->skeleton->maps.name)

struct bpf_sampler {
	struct sampler_bpf *skeleton;
	struct ring_buffer *ring;
	struct sample_marks *marks;
	capture_sink *sink;
	void *context;
	const struct event *counts_event;
	int links[TRACED_EVENTS]; /* To the events that are counted, or 0. */
};

static int on_capture(void *context, void *bytes, size_t size)
{
	const struct bpf_sampler *bpf = context;

	bpf->sink(bpf->context, bytes);
	return 0;
}

static struct error *explain_refusal(int code)
{
	g_autofree char *lockdown = procfs_read(NULL, "/sys/kernel/security/lockdown");

	if (lockdown && strstr(lockdown, "[confidentiality]"))
		return error_new("the host's kernel is locked down for confidentiality, which keeps BPF from "
				 "reading it. Boot with lockdown=integrity");
	if (code == EPERM)
		return error_new("no permission to load BPF programs. Run as root");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return error_new("the host's kernel has no BTF. It needs CONFIG_DEBUG_INFO_BTF");
	if (!access("/sys/module/kvm/initstate", F_OK) && access("/sys/kernel/btf/kvm", R_OK))
		return error_new("the host's kernel does not describe the types of KVM's modules. The "
				 "sampler needs %s, and CONFIG_DEBUG_INFO_BTF_MODULES",
				 sampler_requirement);
	return error_from_errno(code,
				"they need BPF on %s, and this kernel refused "
				"the program (KVMPROF_BPF_LOG=1 shows why)",
				sampler_requirement);
}

void bpf_sampler_set_running(struct bpf_sampler *bpf, bool running)
{
	bpf->skeleton->bss->is_running = running;
}

void bpf_sampler_thin(struct bpf_sampler *bpf, uint32_t one_in)
{
	bpf->skeleton->data->takes_one_in = one_in;
}

/* At least @bytes for each CPU, as a power of two. */
static uint32_t ring_size(size_t bytes)
{
	return (uint32_t)CLAMP(bytes << g_bit_storage(g_get_num_processors()), MIN_RING_BYTES,
			       MAX_RING_BYTES);
}

static void configure(struct sampler_bpf *skeleton, const struct sampler_settings *settings)
{
	bool at_exits = settings->at_exits || settings->at_notable_exits;
	uint32_t exit_rings = at_exits ? FEWEST_EXIT_RINGS + 2 * g_get_num_processors() : 1;
	bool at_samples = !settings->only_marks && !settings->only_slots,
	     captures = at_samples || settings->at_runs;

	skeleton->rodata->settings = *settings;
	skeleton->rodata->settings.page_bits = g_bit_storage((gulong)getpagesize()) - 1;
	skeleton->rodata->features = kvm_features_probe();
	bpf_map__set_max_entries(skeleton->maps.scratch_buffers,
				 captures ? (uint32_t)libbpf_num_possible_cpus() : 1);
	if (!captures) {
		bpf_map__set_max_entries(skeleton->maps.guests, 1);
		bpf_map__set_max_entries(skeleton->maps.cpu_areas, 1);
		bpf_map__set_max_entries(skeleton->maps.slot_verdicts, 1);
	}
	bpf_map__set_max_entries(skeleton->maps.captures, ring_size(captures ? RING_BYTES_PER_CPU : 0));
	/* A struct marked_sample takes less room than its perf sample, and half of the ring is for frames. */
	bpf_map__set_max_entries(skeleton->maps.marked_samples,
				 ring_size((1 + at_samples) * settings->perf_ring_size));
	bpf_map__set_max_entries(skeleton->maps.rate_limits, settings->at_runs ? MOST_VCPUS : 1);
	bpf_map__set_max_entries(skeleton->maps.free_exit_rings, exit_rings);
	bpf_map__set_max_entries(skeleton->maps.held_captures, exit_rings * HELD_CAPTURES);
	bpf_program__set_autoload(skeleton->progs.on_sample, at_samples);
	bpf_program__set_autoload(skeleton->progs.on_sample_without_stack, settings->only_marks);
	bpf_program__set_autoload(skeleton->progs.on_guest_exit, at_exits);
	bpf_program__set_autoattach(skeleton->progs.list_slots, false);
	bpf_program__set_autoload(skeleton->progs.on_run, settings->at_runs);
	bpf_program__set_autoload(skeleton->progs.on_thread_end, at_exits);
	bpf_map__set_autocreate(skeleton->maps.exit_counters, settings->counted_ns);
	bpf_program__set_autoload(skeleton->progs.on_kvm_event, settings->counted_ns);
	bpf_program__set_autoload(skeleton->progs.on_switch, settings->counted_ns);
	bpf_program__set_autoload(skeleton->progs.on_rename, settings->counted_ns);
	bpf_program__set_autoload(skeleton->progs.on_timer, settings->counted_ns);
}

struct error *bpf_sampler_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
				 struct bpf_sampler **ret)
{
	SCOPED(bpf_sampler_release) struct bpf_sampler *bpf = g_new(struct bpf_sampler, 1);

	if (!g_getenv("KVMPROF_BPF_LOG"))
		libbpf_set_print(NULL);
	*bpf = (struct bpf_sampler){ sampler_bpf__open(), .sink = sink, .context = context };
	if (!bpf->skeleton)
		return explain_refusal(errno);
	configure(bpf->skeleton, settings);
	if (sampler_bpf__load(bpf->skeleton))
		return explain_refusal(errno);
	for (uint32_t ring = 1; ring <= bpf_map__max_entries(bpf->skeleton->maps.free_exit_rings); ring++)
		bpf_map_update_elem(MAP_FD(bpf, free_exit_rings), NULL, &ring, BPF_ANY);
	bpf->ring = ring_buffer__new(MAP_FD(bpf, captures), on_capture, bpf, NULL);
	if (!bpf->ring)
		return error_from_errno(errno, "cannot map the BPF ring");
	TRY(sample_marks_create(MAP_FD(bpf, marked_samples), &bpf->marks));
	*ret = TAKE(bpf);
	return NULL;
}

void bpf_sampler_destroy(struct bpf_sampler *bpf)
{
	for (size_t i = 0; i < TRACED_EVENTS; i++) {
		if (bpf->links[i])
			close(bpf->links[i]);
	}
	g_clear_pointer(&bpf->marks, sample_marks_destroy);
	ring_buffer__free(bpf->ring);
	sampler_bpf__destroy(bpf->skeleton);
	g_free(bpf);
}

struct sample_marks *bpf_sampler_marks(const struct bpf_sampler *bpf)
{
	return bpf->marks;
}

struct error *bpf_sampler_open_slots(const struct bpf_sampler *bpf, struct kvm_slots **ret)
{
	SCOPED(bpf_sampler_release) struct bpf_sampler *own = NULL;

	if (!bpf) {
		TRY(bpf_sampler_create(&(struct sampler_settings){ .only_slots = true }, NULL, NULL, &own));
		bpf = own;
	}
	*ret = kvm_slots_create(bpf_program__fd(bpf->skeleton->progs.list_slots), MAP_FD(bpf, slot_verdicts));
	return NULL;
}

struct error *bpf_sampler_attach(const struct bpf_sampler *bpf, int fd)
{
	const struct sampler_bpf *skeleton = bpf->skeleton;
	const struct bpf_program *program = skeleton->rodata->settings.only_marks
						    ? skeleton->progs.on_sample_without_stack
						    : skeleton->progs.on_sample;

	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program))
		       ? error_from_errno(errno, "cannot attach the BPF program")
		       : NULL;
}

/* libbpf's own way to attach would enable the event. */
struct error *bpf_sampler_attach_counter(struct bpf_sampler *bpf, const struct event *event, int fd,
					 uint32_t cpu)
{
	if (!event->is_counted) {
		bpf->counts_event = event;
		return bpf_map_update_elem(MAP_FD(bpf, counts_events), &cpu, &fd, BPF_ANY)
			       ? error_from_errno(errno, "cannot give the BPF program its output")
			       : NULL;
	}
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = event->index);
	int link = bpf_link_create(bpf_program__fd(bpf->skeleton->progs.on_kvm_event), fd, BPF_PERF_EVENT,
				   &options);
	if (link < 0)
		return error_from_errno(errno, "cannot attach the BPF program to %s", event->name);
	bpf->links[event->index % TRACED_EVENTS] = link;
	return NULL;
}

void bpf_sampler_plan_counting(const struct bpf_sampler *bpf, const struct event_list *events,
			       const struct traces *traces)
{
	for (uint32_t i = 0; i < events->events->len; i++) {
		if (!event_list_at(events, i)->is_counted)
			continue;
		struct traced_event traced =
			exit_plan_event(traces, event_list_at(events, i), bpf->counts_event);
		bpf_map_update_elem(MAP_FD(bpf, traced_events), &i, &traced, BPF_ANY);
	}
}

struct error *bpf_sampler_attach_to_kvm(const struct bpf_sampler *bpf)
{
	return sampler_bpf__attach(bpf->skeleton)
		       ? error_from_errno(errno, "cannot attach to KVM's tracepoints")
		       : NULL;
}

static void empty_exit_ring(const struct bpf_sampler *bpf, uint32_t tid, drop_counter *count, void *context)
{
	struct exit_rate_limit limit = { 0 };
	struct held_capture held;

	bpf_map_lookup_elem(MAP_FD(bpf, rate_limits), &tid, &limit);
	bpf_map_delete_elem(MAP_FD(bpf, rate_limits), &tid);
	for (uint64_t number = limit.held - MIN(limit.held, HELD_CAPTURES); number < limit.held; number++) {
		if (!bpf_map_lookup_elem(MAP_FD(bpf, held_captures),
					 &(uint32_t){ held_place(limit.exit_ring, number) }, &held) &&
		    held.capture.flags && held.capture.size <= HELD_BYTES) {
			--*(held.capture.flags & CAPTURE_OVER_RATE ? &limit.over_rate : &limit.no_room);
			bpf->sink(bpf->context, &held.capture);
		}
	}
	if (limit.exit_ring)
		bpf_map_update_elem(MAP_FD(bpf, free_exit_rings), NULL, &limit.exit_ring, BPF_ANY);
	if (!bpf->skeleton->rodata->settings.at_exits)
		return;
	count(context, (int32_t)limit.pid, DROP_EXIT_RATE, limit.over_rate);
	count(context, (int32_t)limit.pid, DROP_EXIT_BEHIND, limit.no_room);
	count(context, (int32_t)limit.pid, DROP_EXIT_NO_KERNEL, limit.unknown);
}

void bpf_sampler_take_held(const struct bpf_sampler *bpf, bool all, drop_counter *count)
{
	g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t tid, *last = NULL; !bpf_map_get_next_key(MAP_FD(bpf, rate_limits), last, &tid);
	     last = &tid) {
		if (all || (kill((pid_t)tid, 0) && errno == ESRCH))
			g_array_append_val(ended, tid);
	}
	for (size_t i = 0; i < ended->len; i++)
		empty_exit_ring(bpf, g_array_index(ended, uint32_t, i), count, bpf->context);
}

void bpf_sampler_drain(const struct bpf_sampler *bpf)
{
	ring_buffer__consume(bpf->ring);
}

int bpf_sampler_fd(const struct bpf_sampler *bpf)
{
	return ring_buffer__epoll_fd(bpf->ring);
}

struct error *bpf_sampler_describe_guest(const struct bpf_sampler *bpf, int32_t pid,
					 const struct guest_settings *settings, const struct cpu_area *areas,
					 size_t count)
{
	if (count > MOST_VCPUS_OF_A_GUEST)
		return error_new("its kernel claims %zu CPUs, more than KVM allows", count);
	for (size_t i = 0; i < count; i++) {
		struct vcpu_key key = { (uint32_t)pid, areas[i].vcpu_id };
		if (bpf_map_update_elem(MAP_FD(bpf, cpu_areas), &key, &areas[i].offset, BPF_ANY))
			return error_from_errno(errno, "cannot tell the BPF sampler of its vCPUs");
	}
	return bpf_map_update_elem(MAP_FD(bpf, guests), &pid, settings, BPF_ANY)
		       ? error_from_errno(errno, "cannot tell the BPF sampler of its kernel")
		       : NULL;
}

void bpf_sampler_forget_guest(const struct bpf_sampler *bpf, int32_t pid, const struct cpu_area *areas,
			      size_t count)
{
	bpf_map_delete_elem(MAP_FD(bpf, guests), &pid);
	for (size_t i = 0; i < count; i++)
		bpf_map_delete_elem(MAP_FD(bpf, cpu_areas),
				    &(struct vcpu_key){ (uint32_t)pid, areas[i].vcpu_id });
}
