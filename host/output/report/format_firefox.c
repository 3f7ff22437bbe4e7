/* The Firefox Profiler's "Gecko" format, which it upgrades as it loads. Each vCPU and thread is a track. */
#include "host/analysis/named_stacks.h"
#include "host/analysis/timeline.h"
#include "host/output/json_values.h"
#include "host/output/report/formats.h"
#include "host/perfdata/event_names.h"

enum {
	GECKO_VERSION = 24
};

struct track {
	const char *name, *process;
	int32_t pid, tid;
	GArray *samples; /* Indexes into the timeline's. */
};

static void track_clear(void *pointer)
{
	g_array_unref(((struct track *)pointer)->samples);
}

/* A vCPU keeps its track when another thread takes it over. */
static GArray *make_tracks(const struct report_input *input, bool several_events)
{
	const struct pipeline *pipeline = input->pipeline;
	GArray *tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
	SCOPED(intern_deinit) struct intern keys;

	g_array_set_clear_func(tracks, track_clear);
	intern_init(&keys, 2, 0);
	for (guint i = 0; i < input->timeline->samples->len; i++) {
		const struct attributed *at =
			&g_array_index(input->timeline->samples, struct timed_sample, i).at;
		const struct thread *thread = pipeline_thread(pipeline, at);
		const struct machine *vm = pipeline_vm(pipeline, at);
		bool is_vcpu = vm && thread->vcpu != NO_VCPU;
		const struct guest_task *waiter =
			vm && pipeline->has_waits ? pipeline_task(pipeline, at) : NULL;
		int32_t tid = waiter ? waiter->tid : thread->tid;
		uint32_t id = intern_add(
			&keys,
			(uint64_t[]){ is_vcpu || waiter ? (uintptr_t)vm : (uintptr_t)thread->comm,
				      intern_pair(at->event, is_vcpu && !waiter ? thread->vcpu : tid) });
		if (id == tracks->len) {
			const char *name = waiter    ? waiter->comm
					   : is_vcpu ? names_format(pipeline->names, "%s vCPU %d", vm->label,
								    thread->vcpu)
						     : thread->comm;
			struct track track = {
				several_events ? names_format(pipeline->names, "%s (%s)", name,
							      pipeline_event(pipeline, at->event)->name)
					       : name,
				vm			? vm->label
				: thread->process->comm ? thread->process->comm
							: thread->comm,
				vm ? vm->pid : thread->process->pid,
				tid,
				g_array_new(FALSE, FALSE, sizeof(guint)),
			};
			g_array_append_val(tracks, track);
		}
		g_array_append_val(g_array_index(tracks, struct track, id).samples, i);
	}
	return tracks;
}

static void write_json(json_t *value, const char *after, FILE *out)
{
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
	fputs(after, out);
}

static void write_samples(const struct report_input *input, const struct track *track,
			  struct named_stacks *stacks, FILE *out)
{
	fputs("\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"eventDelay\":2},\"data\":[", out);
	for (size_t i = 0; i < track->samples->len; i++) {
		const struct timed_sample *sample =
			&g_array_index(input->timeline->samples, struct timed_sample,
				       g_array_index(track->samples, guint, i));
		const char *comm = pipeline_guest_comm(input->pipeline, &sample->at);
		uint32_t node = named_stacks_add(
			stacks, &sample->at, comm ? named_stacks_add_label(stacks, NO_NODE, comm) : NO_NODE);
		fprintf(out, "%s[%u,%.3f,0]", i ? "," : "", node,
			(double)(sample->time_ns - input->pipeline->recording->first_sample_ns) / 1e6);
	}
	fputs("]},", out);
}

/* The profiler takes "function (in file)" apart. */
static void write_tables(const struct named_stacks *stacks, FILE *out)
{
	json_t *strings = json_array();

	fputs("\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[", out);
	for (uint32_t node = 0; node < stacks->nodes.count; node++) {
		if (named_stacks_caller(stacks, node) == NO_NODE)
			fprintf(out, "%s[null,%u]", node ? "," : "", named_stacks_frame_id(stacks, node));
		else
			fprintf(out, ",[%u,%u]", named_stacks_caller(stacks, node),
				named_stacks_frame_id(stacks, node));
	}
	fputs("]},\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,\"innerWindowID\":2,"
	      "\"implementation\":3,"
	      "\"optimizations\":4,\"line\":5,\"column\":6,\"category\":7,\"subcategory\":8},\"data\":[",
	      out);
	for (uint32_t id = 0; id < stacks->frames.count; id++) {
		struct named_frame frame = named_stacks_frame(stacks, id);
		json_array_append_new(
			strings, json_sprintf("%s (in %s)", frame.name, frame.dso ? frame.dso : "kvmprof"));
		fprintf(out, "%s[%u,false,0,null,null,null,null,%u,0]", id ? "," : "", id,
			(unsigned)frame.kind);
	}
	fputs("]},\"stringTable\":", out);
	write_json(strings, "}", out);
}

/* Tracks must differ in their tids, and those of several hosts in their pids. */
static void write_track(const struct report *report, const struct report_input *input,
			const struct track *track, size_t number, GHashTable *tids, FILE *out)
{
	SCOPED(named_stacks_deinit) struct named_stacks stacks;
	bool merged = report->inputs.count > 1;
	json_t *tid = g_hash_table_add(tids, GINT_TO_POINTER(track->tid))
			      ? json_integer(track->tid)
			      : json_sprintf("%d.%zu", track->tid, number);

	named_stacks_init(&stacks, BY_MODE_AND_FILE | (report->frames_have_lines ? BY_LINE : 0));
	named_stacks_begin(&stacks, input->pipeline);
	fputs("{\"name\":", out);
	write_json(json_string(track->name), ",\"processName\":", out);
	write_json(merged ? json_sprintf("%s on %s", track->process, report_input_host(input))
			  : json_string(track->process),
		   ",\"pid\":", out);
	write_json(merged ? json_sprintf("%d.%td", track->pid, input - report->inputs.at)
			  : json_integer(track->pid),
		   ",\"tid\":", out);
	write_json(tid,
		   ",\"processType\":\"default\",\"registerTime\":0,\"unregisterTime\":null,"
		   "\"markers\":{\"schema\":{\"name\":0,\"startTime\":1,\"endTime\":2,\"phase\":3,"
		   "\"category\":4,\"data\":5},\"data\":[]},",
		   out);
	write_samples(input, track, &stacks, out);
	write_tables(&stacks, out);
}

static json_t *make_meta(const struct report *report, const GPtrArray *events)
{
	static const char *const colours[KIND_COUNT] = { "green",  "lightblue", "orange",
							 "yellow", "purple",	"grey" };
	const struct report_input *first = report->inputs.at;
	struct counts total = report_inputs_total(report->inputs);
	bool is_timed = events->len == 1 && event_is_timed(events->pdata[0]) && total.period;
	json_t *categories = json_array();

	for (uint64_t kind = 0; kind < KIND_COUNT; kind++)
		json_array_append_new(categories,
				      json_pack("{ss ss s[s]}", "name", frame_kind_name(kind), "color",
						colours[kind], "subcategories", "Other"));
	return json_pack("{si sf sf sn si si si si si ss sb so s[]}", "version", GECKO_VERSION, "interval",
			 is_timed ? (double)total.period / (double)total.samples / 1e6 : 1.0, "startTime",
			 (double)report_input_time_of_day(first, first->summary.first_ns) / 1e6,
			 "shutdownTime", "processType", 0, "stackwalk", 1, "debug", 0, "gcpoison", 0,
			 "asyncstack", 0, "product", "kvmprof", "presymbolicated", true, "categories",
			 categories, "markerSchema");
}

void format_firefox(const struct report *report, FILE *out)
{
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) events = g_ptr_array_new();
	size_t written = 0;

	fputs("{\"libs\":[],\"processes\":[],\"pausedRanges\":[],\"threads\":[", out);
	READ_EACH_INPUT (input, report->inputs) {
		g_ptr_array_unref(events);
		events = report_inputs_events(report->inputs);
		g_autoptr(GArray) tracks = make_tracks(input, events->len > 1);
		for (size_t i = 0; i < tracks->len; i++) {
			fputs(written ? ",\n" : "\n", out);
			write_track(report, input, &g_array_index(tracks, struct track, i), written++, tids,
				    out);
		}
	}
	fputs("],\n\"meta\":", out);
	write_json(make_meta(report, events), "}\n", out);
}
