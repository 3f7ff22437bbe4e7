#include "host/output/page/page_tracks.h"

#include "host/analysis/timeline.h"
#include "host/output/json_values.h"
#include "host/output/page/page_owners.h"
#include "host/perfdata/event_names.h"

#include <math.h>

enum {
	WHOLE = 100, /* A bin's shares are percentages. */
	MOST_TRACKS = 512,
};

struct track {
	const char *vm;
	int32_t vcpu;
	double ns[TIME_BINS][STATE_COUNT];
};

/* NULL beyond the limit. */
static struct track *track_of(struct tracks *tracks, const struct report_input *input,
			      const struct attributed *sample)
{
	const char *name = page_vm_name(input, sample, tracks->with_host);
	int32_t vcpu = pipeline_thread(input->pipeline, sample)->vcpu;
	uint32_t id = intern_add(&tracks->keys, (uint64_t[]){ (uintptr_t)name, (uint32_t)vcpu });

	if (id == tracks->all->len && id < MOST_TRACKS) {
		struct track *track = g_new0(struct track, 1);
		track->vm = name;
		track->vcpu = vcpu;
		g_ptr_array_add(tracks->all, track);
	}
	return id < tracks->all->len ? tracks->all->pdata[id] : NULL;
}

static void add_measured(struct tracks *tracks, const struct report_input *input, const struct filter *filter)
{
	const GPtrArray *vcpus = input->pipeline->exits->vcpus;

	for (size_t i = 0; i < vcpus->len; i++) {
		const struct vcpu *vcpu = vcpus->pdata[i];
		const struct thread *thread = vcpu->time.thread;
		if (!vcpu->binned_ns || !thread_vm(thread) ||
		    !filter_accepts_thread(filter, input->pipeline, thread))
			continue;
		struct track *track =
			track_of(tracks, input, &(struct attributed){ thread->id, NO_LOCATION });
		for (int bin = 0; track && bin < TIME_BINS; bin++) {
			for (int state = 0; state < STATE_COUNT; state++)
				track->ns[bin][state] += vcpu->binned_ns[bin][state];
		}
	}
}

/* Without exits, a clock's samples tell when a vCPU ran, and on which side. */
static void add_sampled(struct tracks *tracks, const struct report_input *input)
{
	static const enum vcpu_state states[MODE_COUNT] = { STATE_GUEST, STATE_GUEST, STATE_KVM,
							    STATE_HYPERVISOR };
	const struct pipeline *pipeline = input->pipeline;
	const struct profile *profile = input->profile;
	const char *clock = NULL;
	g_autofree struct lane {
		struct track *track;
		enum vcpu_state state;
	} *lanes = g_new0(struct lane, profile->buckets->len);

	for (size_t i = 0; i < profile->buckets->len; i++) {
		const struct bucket *bucket = profile_bucket(profile, i);
		const struct attributed *sample = &bucket->sample;
		if (!clock && event_is_clock(bucket_event(input, bucket)))
			clock = bucket_event(input, bucket);
		if (pipeline_vm(pipeline, sample) && pipeline_thread(pipeline, sample)->vcpu != NO_VCPU &&
		    clock == bucket_event(input, bucket))
			lanes[i] =
				(struct lane){ track_of(tracks, input, sample),
					       states[names_frame(pipeline->names, sample->location)->mode] };
	}
	for (size_t i = 0; i < profile->binned->len; i++) {
		const struct binned_counts *binned = &g_array_index(profile->binned, struct binned_counts, i);
		uint32_t bucket = profile->bucket_of_row[binned->row];
		if (bucket != NO_BUCKET && lanes[bucket].track)
			lanes[bucket].track->ns[binned->bin][lanes[bucket].state] +=
				(double)binned->counts.period;
	}
}

static int compare_tracks(const void *left, const void *right)
{
	const struct track *a = *(struct track *const *)left, *b = *(struct track *const *)right;

	return a->vm != b->vm ? strverscmp(a->vm, b->vm) : (a->vcpu > b->vcpu) - (a->vcpu < b->vcpu);
}

static void put_shares(const struct track *track, uint64_t width_ns, GByteArray *out)
{
	uint8_t shares[TIME_BINS][STATE_COUNT];

	for (int bin = 0; bin < TIME_BINS; bin++) {
		double sum = 0;
		for (int state = 0; state < STATE_COUNT; state++)
			sum += track->ns[bin][state];
		for (int state = 0; state < STATE_COUNT; state++)
			shares[bin][state] =
				(uint8_t)lround(WHOLE * (track->ns[bin][state] / MAX(sum, (double)width_ns)));
	}
	g_byte_array_append(out, *shares, sizeof(shares));
}

static void add_exits(const struct report_input *input, bool with_host, struct intern *known, json_t *rows,
		      json_t *bins)
{
	const struct key *reason = key_find("reason"), *detail = key_find("target"),
			 *culprit = key_find("culprit");

	for (size_t i = 0; i < input->timeline->exits->len; i++) {
		const struct binned_exits *exits =
			&g_array_index(input->timeline->exits, struct binned_exits, i);
		const char *vm = page_vm_name(input, &exits->at, with_host),
			   *why = reason->value(input->pipeline, &exits->at),
			   *what = detail->value(input->pipeline, &exits->at),
			   *who = culprit->value(input->pipeline, &exits->at);
		uint32_t id = intern_add(known, (uint64_t[]){ (uintptr_t)vm, (uintptr_t)why, (uintptr_t)what,
							      (uintptr_t)who });
		if (id == json_array_size(rows))
			json_array_append_new(rows,
					      json_pack("{ss ss ss ss sb}", "vm", vm, "reason", why, "detail",
							what, "culprit", who, "isHalt", exits->is_halt));
		json_array_append_new(bins,
				      json_pack("[iiooooo]", id, exits->bin, json_count(exits->count),
						json_count(exits->timed), json_count(exits->total_ns),
						json_count(exits->max_ns), json_count(exits->waited_ns)));
	}
}

void page_tracks_init(struct tracks *tracks, bool with_host)
{
	*tracks = (struct tracks){ .all = g_ptr_array_new_with_free_func(g_free),
				   .with_host = with_host,
				   .rows = json_array(),
				   .bins = json_array() };
	intern_init(&tracks->keys, 2, 0);
	intern_init(&tracks->exit_rows, 4, 0);
}

void page_tracks_deinit(struct tracks *tracks)
{
	g_ptr_array_unref(tracks->all);
	intern_deinit(&tracks->keys);
	intern_deinit(&tracks->exit_rows);
	json_decref(tracks->rows);
	json_decref(tracks->bins);
}

void page_tracks_add(struct tracks *tracks, const struct report_input *input, const struct filter *filter)
{
	if (input->pipeline->exits && input->pipeline->exits->context.traces.has[TRACE_ENTRY])
		add_measured(tracks, input, filter);
	else
		add_sampled(tracks, input);
	add_exits(input, tracks->with_host, &tracks->exit_rows, tracks->rows, tracks->bins);
}

void page_tracks_describe(struct tracks *tracks, json_t *data)
{
	json_t *states = json_array(), *described = json_array();

	g_ptr_array_sort(tracks->all, compare_tracks);
	for (size_t i = 0; i < tracks->all->len; i++) {
		const struct track *track = tracks->all->pdata[i];
		json_array_append_new(described, json_pack("{ss si}", "vm", track->vm, "vcpu", track->vcpu));
	}
	for (int state = 0; state < STATE_COUNT; state++)
		json_array_append_new(states, json_string(vcpu_state_names[state].name));
	json_object_update_new(data, json_pack("{so so si sO sO}", "states", states, "tracks", described,
					       "tracksLeftOut", tracks->keys.count - tracks->all->len,
					       "exitRows", tracks->rows, "exitBins", tracks->bins));
}

void page_tracks_put_shares(const struct tracks *tracks, uint64_t bin_ns, GByteArray *out)
{
	for (size_t i = 0; i < tracks->all->len; i++)
		put_shares(tracks->all->pdata[i], bin_ns, out);
}
