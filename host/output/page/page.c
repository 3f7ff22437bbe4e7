/* The HTML page, and the data that its script reads. script/data.js describes that. */

#include "host/analysis/named_stacks.h"
#include "host/analysis/timeline.h"
#include "host/base/bytes.h"
#include "host/output/diff/diff_formats.h"
#include "host/output/diff/diff_mismatches.h"
#include "host/output/json_values.h"
#include "host/output/page/page_changes.h"
#include "host/output/page/page_findings.h"
#include "host/output/page/page_owners.h"
#include "host/output/page/page_tracks.h"
#include "host/output/page/page_vcpu_totals.h"

#include <zlib.h>

/* The Makefile joins the page's scripts into one file. */
#define EMBED(name, file)                                                                       \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_style, "host/output/page/style.css");
EMBED(page_body, "host/output/page/body.html");
EMBED(page_script, PAGE_SCRIPT);

struct page {
	const struct report *report;
	bool is_diff;
	const char *one_event; /* In a diff, the name that stands for both sides' events, or NULL. */
	struct named_stacks stacks; /* Under an event, a VM and a process. */
	struct intern unresolved; /* The reasons why samples have no name. The first is NULL. */
	struct intern entries; /* (node and bin, mode and unresolved reason), with a struct counts. */
	json_t *recordings, *hosts, *vcpu_totals;
	struct tracks tracks;
	struct page_findings findings;
	uint64_t bin_ns;
};

static bool names_have_hosts(const struct page *page)
{
	return page->report->inputs.count > 1 && !page->is_diff;
}

/* The node of a sample's event, VM and process. */
static uint32_t add_root(struct page *page, const struct report_input *input, const struct bucket *bucket)
{
	const char *machine, *process,
		*event = page->one_event
				 ? page->one_event
				 : names_format(input->pipeline->names, "%s", bucket_event(input, bucket));
	const char *vm = page_vm_name(input, &bucket->sample, names_have_hosts(page));

	sample_owner(input->pipeline, &bucket->sample, &machine, &process);
	return named_stacks_add_label(
		&page->stacks,
		named_stacks_add_label(&page->stacks, named_stacks_add_label(&page->stacks, NO_NODE, event),
				       vm),
		process);
}

/* What an entry has of its bucket. */
struct place {
	uint32_t node, mode, unresolved_reason;
};

static struct place find_place(struct page *page, const struct report_input *input,
			       const struct bucket *bucket)
{
	const struct frame *frame = names_frame(input->pipeline->names, bucket->sample.location);
	const char *reason = frame->unresolved_reason;

	return (struct place){
		named_stacks_add(&page->stacks, &bucket->sample, add_root(page, input, bucket)), frame->mode,
		reason ? intern_add(&page->unresolved, &(uint64_t){ (uintptr_t)reason }) : 0
	};
}

static void put_key(struct place place, uint32_t bin, uint64_t *key)
{
	key[0] = intern_pair(place.node, bin);
	key[1] = intern_pair(place.mode, place.unresolved_reason);
}

/* In a diff, the bin is the side. */
static void add_side(struct page *page, const struct report_input *input)
{
	FOR_EACH_BUCKET (bucket, input) {
		uint64_t key[2];
		put_key(find_place(page, input, bucket), (uint32_t)(input - page->report->inputs.at), key);
		counts_add((struct counts *)intern_value(&page->entries, intern_add(&page->entries, key)),
			   bucket->counts);
	}
}

static void add_bins(struct page *page, const struct report_input *input)
{
	const struct profile *profile = input->profile;
	g_autofree struct place *places = g_new(struct place, profile->buckets->len);

	for (size_t i = 0; i < profile->buckets->len; i++)
		places[i] = find_place(page, input, profile_bucket(profile, i));
	for (size_t next = 0; next < profile->binned->len;) {
		uint64_t keys[BATCH_SAMPLES][2];
		struct counts counts[BATCH_SAMPLES];
		uint32_t ids[BATCH_SAMPLES], count = 0;
		for (; next < profile->binned->len && count < BATCH_SAMPLES; next++) {
			const struct binned_counts *binned =
				&g_array_index(profile->binned, struct binned_counts, next);
			if (profile->bucket_of_row[binned->row] == NO_BUCKET)
				continue;
			put_key(places[profile->bucket_of_row[binned->row]], binned->bin, keys[count]);
			counts[count++] = binned->counts;
		}
		intern_add_batch(&page->entries, *keys, count, ids);
		for (size_t i = 0; i < count; i++)
			counts_add((struct counts *)intern_value(&page->entries, ids[i]), counts[i]);
	}
}

static json_t *describe_frames(const struct named_stacks *stacks)
{
	json_t *names = json_array(), *files = json_array(), *kinds = json_array();

	for (uint32_t id = 0; id < stacks->frames.count; id++) {
		struct named_frame frame = named_stacks_frame(stacks, id);
		json_array_append_new(names, json_string(frame.name));
		json_array_append_new(files, json_string(frame.dso ? frame.dso : ""));
		json_array_append_new(kinds, json_integer((json_int_t)frame.kind));
	}
	return json_pack("{so so so}", "names", names, "files", files, "kinds", kinds);
}

static json_t *describe_recording(const struct report_input *input)
{
	const struct recording *recording = input->pipeline->recording;
	uint64_t all;

	pipeline_sampled_events(input->pipeline, &all);
	return json_pack("{ss ss? so so so so so so}", "title", input->title, "host",
			 recording->metadata.hostname, "samples", json_count(input->profile->total.samples),
			 "allSamples", json_count(all), "lost", json_count(recording->lost), "ns",
			 json_count(recording->last_sample_ns - recording->first_sample_ns), "startNs",
			 json_count(input->start_ns - recording->first_sample_ns), "endNs",
			 json_count(input->end_ns - recording->first_sample_ns));
}

static void add_input(struct page *page, const struct report_input *input)
{
	struct report_input of_waits = *input;

	named_stacks_begin(&page->stacks, input->pipeline);
	(page->is_diff ? add_side : add_bins)(page, input);
	of_waits.profile = input->waits;
	if (input->waits)
		add_bins(page, &of_waits);
	json_array_append_new(page->recordings, describe_recording(input));
	json_array_append_new(page->hosts, page_host(input, names_have_hosts(page)));
	if (page->is_diff)
		return;
	page->bin_ns = input->timeline->bins.width_ns;
	page_tracks_add(&page->tracks, input, page->report->filter);
	page_vcpu_totals_add(page->vcpu_totals, page->report, input);
	page_findings_add(&page->findings, input, names_have_hosts(page));
}

static json_t *describe(struct page *page)
{
	const struct report *report = page->report;
	g_autoptr(GPtrArray) warnings =
		page->is_diff ? diff_warnings(report) : report_inputs_caveats(report->inputs, true);
	g_autofree char *filter = filter_describe(report->filter);
	json_t *kinds = json_array(), *unresolved = json_pack("[s]", "");

	for (uint64_t kind = 0; kind < KIND_COUNT; kind++)
		json_array_append_new(kinds, json_string(frame_kind_name(kind)));
	for (uint32_t id = 1; id < page->unresolved.count; id++)
		json_array_append_new(unresolved,
				      json_string(intern_pointer(*intern_row(&page->unresolved, id))));
	json_t *data = json_pack("{sb sO ss so so so so si si si so}", "isDiff", page->is_diff, "recordings",
				 page->recordings, "filter", filter, "warnings", json_texts(warnings),
				 "kinds", kinds, "gaps", unresolved, "frames", describe_frames(&page->stacks),
				 "nodes", page->stacks.nodes.count, "entries", page->entries.count, "bins",
				 page->is_diff ? 2 : TIME_BINS, "binNs", json_count(page->bin_ns));
	json_object_set(data, "hosts", page->hosts);
	if (page->is_diff) {
		json_object_set_new(data, "changes", page_changes(report, page->one_event));
	} else {
		page_tracks_describe(&page->tracks, data);
		json_object_set(data, "vcpuTotals", page->vcpu_totals);
		page_findings_describe(&page->findings, data);
	}
	return data;
}

/* Returns where the next goes. */
static uint8_t *put_word(uint8_t *at, uint64_t word)
{
	uint32_t stored = GUINT32_TO_LE((uint32_t)MIN(word, UINT32_MAX));

	return mempcpy(at, &stored, sizeof(stored));
}

static uint8_t *add_words(GByteArray *out, size_t count)
{
	guint start = out->len;

	return g_byte_array_set_size(out, start + (guint)(count * sizeof(uint32_t)))->data + start;
}

/* A column at a time, which compresses best. */
static GByteArray *encode(struct page *page)
{
	const struct intern *entries = &page->entries;
	json_auto_t *data = describe(page);
	g_autofree char *text = json_dumps(data, JSON_COMPACT);
	GByteArray *out = g_byte_array_new();

	put_word(add_words(out, 1), strlen(text));
	bytes_put(out, text, strlen(text));
	bytes_align(out, 0);
	uint8_t *at = add_words(out, 2 * (size_t)page->stacks.nodes.count + 6 * (size_t)entries->count);
	for (uint32_t node = 0; node < page->stacks.nodes.count; node++)
		at = put_word(at, node - named_stacks_caller(&page->stacks, node));
	for (uint32_t node = 0; node < page->stacks.nodes.count; node++)
		at = put_word(at, named_stacks_frame_id(&page->stacks, node));
	for (uint32_t id = 0; id < entries->count; id++)
		at = put_word(at, *intern_row(entries, id) >> 32);
	for (uint32_t id = 0; id < entries->count; id++)
		at = put_word(at, (uint32_t)*intern_row(entries, id));
	for (uint32_t id = 0; id < entries->count; id++)
		at = put_word(at, intern_row(entries, id)[1] >> 32);
	for (uint32_t id = 0; id < entries->count; id++)
		at = put_word(at, (uint32_t)intern_row(entries, id)[1]);
	for (uint32_t id = 0; id < entries->count; id++)
		at = put_word(at, intern_value(entries, id)[0]);
	for (uint32_t id = 0; id < entries->count; id++) {
		union {
			float number;
			uint32_t bits;
		} period = { (float)intern_value(entries, id)[1] };
		at = put_word(at, period.bits);
	}
	if (!page->is_diff)
		page_tracks_put_shares(&page->tracks, page->bin_ns, out);
	return out;
}

static char *pack(const GByteArray *plain)
{
	uLongf size = compressBound(plain->len);
	g_autofree uint8_t *packed = g_malloc(size);

	if (compress2(packed, &size, plain->data, plain->len, Z_BEST_SPEED) != Z_OK)
		g_error("zlib has run out of memory");
	return g_base64_encode(packed, size);
}

static char *script_digest(void)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const uint8_t *)page_script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* Two recordings of one event each are compared, whatever their events are called. */
static const char *one_event_of(const struct report *report)
{
	g_autoptr(GPtrArray) before = report_inputs_events(side_of(report->inputs, BEFORE));
	g_autoptr(GPtrArray) after = report_inputs_events(side_of(report->inputs, AFTER));

	return before->len == 1 && after->len == 1 ? after->pdata[0] : NULL;
}

/* No name appears in the page but as base64, and its policy lets nothing but its own script run or load. */
static void page_write(const struct report *report, bool is_diff, FILE *out)
{
	json_auto_t *recordings = json_array(), *hosts = json_array(),
		    *vcpu_totals = page_vcpu_totals_create();
	struct page page = { report,
			     is_diff,
			     is_diff ? one_event_of(report) : NULL,
			     .recordings = recordings,
			     .hosts = hosts,
			     .vcpu_totals = vcpu_totals };

	named_stacks_init(&page.stacks,
			  (is_diff ? BY_MODE : BY_MODE_AND_FILE) | (report->frames_have_lines ? BY_LINE : 0));
	intern_init(&page.unresolved, 1, 0);
	intern_add(&page.unresolved, &(uint64_t){ 0 });
	intern_init(&page.entries, 2, 2);
	page_tracks_init(&page.tracks, names_have_hosts(&page));
	page_findings_init(&page.findings);
	READ_EACH_INPUT (input, report->inputs)
		add_input(&page, input);
	g_autoptr(GByteArray) plain = encode(&page);
	g_autofree char *data = pack(plain), *digest = script_digest();
	fprintf(out,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
		"'unsafe-inline'; script-src 'sha256-%s'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, "
		"initial-scale=1\">\n<title>kvmprof</title>\n"
		"<style>\n%s</style>\n%s<script type=\"application/octet-stream\" "
		"id=\"data\">%s</script>\n<script>%s</script>\n</html>\n",
		digest, page_style, page_body, data, page_script);
	page_findings_deinit(&page.findings);
	page_tracks_deinit(&page.tracks);
	intern_deinit(&page.entries);
	intern_deinit(&page.unresolved);
	named_stacks_deinit(&page.stacks);
}

void format_html(const struct report *report, FILE *out)
{
	page_write(report, false, out);
}

void diff_html(const struct report *report, FILE *out)
{
	page_write(report, true, out);
}
