/* The parts of the page's data that are about vCPUs: their states over time, and their exits. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

struct tracks {
	struct intern keys, exit_rows;
	GPtrArray *all;
	bool with_host;
	json_t *rows, *bins; /* Of exits. */
};

void page_tracks_init(struct tracks *tracks, bool with_host);
void page_tracks_deinit(struct tracks *tracks);
void page_tracks_add(struct tracks *tracks, const struct report_input *input, const struct filter *filter);
/* Adds "states", "tracks", "exitRows" and "exitBins". */
void page_tracks_describe(struct tracks *tracks, json_t *data);
/* After that, and in the same order: a byte for each track, bin and state. */
void page_tracks_put_shares(const struct tracks *tracks, uint64_t bin_ns, GByteArray *out);
