/* The Firefox Profiler's "Gecko" format, which it upgrades as it loads. Each vCPU and thread is a track. */
#include "host/analysis/timeline.h"
#include "host/output/json_values.h"
#include "host/output/report/firefox_tables.h"
#include "host/output/report/formats.h"
#include "host/perfdata/event_names.h"

enum {
	GECKO_VERSION = 24
};

struct track {
	const char *name, *process;
	int32_t pid, tid;
	struct track_sample *samples;
	size_t count;
};

static void track_clear(void *pointer)
{
	g_free(((struct track *)pointer)->samples);
}

/* A vCPU keeps its track when another thread takes it over. */
static uint32_t track_of(GArray *tracks, struct intern *keys, const struct pipeline *pipeline,
			 const struct attributed *at, bool several_events)
{
	const struct thread *thread = pipeline_thread(pipeline, at);
	const struct machine *vm = pipeline_vm(pipeline, at);
	bool is_vcpu = vm && thread->vcpu != NO_VCPU;
	const struct guest_task *waiter = vm && pipeline->has_waits ? pipeline_task(pipeline, at) : NULL;
	int32_t tid = waiter ? waiter->tid : thread->tid;
	uint32_t id = intern_add(
		keys, (uint64_t[]){ is_vcpu || waiter ? (uintptr_t)vm : (uintptr_t)thread->comm,
				    intern_pair(at->event, is_vcpu && !waiter ? thread->vcpu : tid) });

	if (id < tracks->len)
		return id;
	const char *name = waiter    ? waiter->comm
			   : is_vcpu ? names_format(pipeline->names, "%s vCPU %d", vm->label, thread->vcpu)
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
	};
	g_array_append_val(tracks, track);
	return id;
}

/* Where the samples of a bucket go. */
struct placing {
	uint32_t track_plus_one; /* 0 if they are left out. */
	uint32_t node;
};

/* By the rows of the input's profile. */
static struct placing *place_buckets(const struct report_input *input, struct named_stacks *stacks,
				     GArray *tracks, bool several_events)
{
	const struct profile *profile = input->profile;
	g_autofree struct placing *placings = g_new(struct placing, profile->buckets->len);
	struct placing *by_row = g_new0(struct placing, profile->table.count);
	SCOPED(intern_deinit) struct intern keys;
	const struct attributed *batch[MOST_INTERN_PATHS];
	uint32_t nodes[MOST_INTERN_PATHS];

	intern_init(&keys, 2, 0);
	for (size_t first = 0, count; (count = MIN(profile->buckets->len - first, MOST_INTERN_PATHS));
	     first += count) {
		const struct bucket *buckets = profile_bucket(profile, first);
		for (size_t i = 0; i < count; i++)
			locations_prefetch(&input->pipeline->locations, buckets[i].sample.location);
		for (size_t i = 0; i < count; i++) {
			batch[i] = &buckets[i].sample;
			const char *comm = pipeline_guest_comm(input->pipeline, batch[i]);
			nodes[i] = comm ? named_stacks_add_label(stacks, NO_NODE, comm) : NO_NODE;
		}
		named_stacks_add_batch(stacks, batch, count, nodes);
		for (size_t i = 0; i < count; i++) {
			uint32_t id = track_of(tracks, &keys, input->pipeline, batch[i], several_events);
			g_array_index(tracks, struct track, id).count += buckets[i].counts.samples;
			placings[first + i] = (struct placing){ id + 1, nodes[i] };
		}
	}
	for (uint32_t row = 0; row < profile->table.count; row++) {
		if (profile->bucket_of_row[row] != NO_BUCKET)
			by_row[row] = placings[profile->bucket_of_row[row]];
	}
	return by_row;
}

static GArray *make_tracks(const struct report_input *input, struct named_stacks *stacks, bool several_events)
{
	const GArray *all = input->timeline->samples;
	GArray *tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
	g_autofree struct placing *placings = place_buckets(input, stacks, tracks, several_events);

	g_array_set_clear_func(tracks, track_clear);
	for (size_t i = 0; i < tracks->len; i++) {
		struct track *track = &g_array_index(tracks, struct track, i);
		track->samples = g_new(struct track_sample, track->count);
		track->count = 0;
	}
	for (size_t i = 0; i < all->len; i++) {
		const struct timed_sample *sample = &g_array_index(all, struct timed_sample, i);
		struct placing placing = placings[sample->row];
		__builtin_prefetch(
			&placings[g_array_index(all, struct timed_sample, MIN(i + 16, all->len - 1)).row]);
		if (!placing.track_plus_one)
			continue;
		struct track *track = &g_array_index(tracks, struct track, placing.track_plus_one - 1);
		track->samples[track->count++] =
			(struct track_sample){ sample->time_ns - input->pipeline->recording->first_sample_ns,
					       placing.node };
	}
	return tracks;
}

static void write_json(json_t *value, const char *after, FILE *out)
{
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
	fputs(after, out);
}

/* Tracks must differ in their tids, and those of several hosts in their pids. */
static void write_heading(const struct report *report, const struct report_input *input,
			  const struct track *track, size_t number, GHashTable *tids, FILE *out)
{
	bool merged = report->inputs.count > 1;
	json_t *tid = g_hash_table_add(tids, GINT_TO_POINTER(track->tid))
			      ? json_integer(track->tid)
			      : json_sprintf("%d.%zu", track->tid, number);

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
	/* Those of the inputs that are still to be read come later. */
	g_autoptr(GPtrArray) events = report_inputs_events(report->inputs);
	size_t written = 0;

	fputs("{\"libs\":[],\"processes\":[],\"pausedRanges\":[],\"threads\":[", out);
	READ_EACH_INPUT (input, report->inputs) {
		report_input_add_events(input, events);
		SCOPED(named_stacks_deinit) struct named_stacks stacks;
		named_stacks_init(&stacks, BY_MODE_AND_FILE | (report->frames_have_lines ? BY_LINE : 0));
		named_stacks_begin(&stacks, input->pipeline);
		g_autoptr(GArray) tracks = make_tracks(input, &stacks, events->len > 1);
		SCOPED(firefox_tables_release) struct firefox_tables *tables = firefox_tables_create(&stacks);
		for (size_t i = 0; i < tracks->len; i++) {
			const struct track *track = &g_array_index(tracks, struct track, i);
			fputs(written ? ",\n" : "\n", out);
			write_heading(report, input, track, written++, tids, out);
			firefox_tables_write(tables, track->samples, track->count, out);
			fputc('}', out);
		}
	}
	fputs("],\n\"meta\":", out);
	write_json(make_meta(report, events), "}\n", out);
}
