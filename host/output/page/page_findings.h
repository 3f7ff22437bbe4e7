/* The findings at the top of the page. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* Their texts are in the pool, and so outlive each recording's diagnosis. */
struct page_findings {
	GArray *findings; /* struct finding */
	GPtrArray *gaps;
	bool has_any;
};

void page_findings_init(struct page_findings *all);
void page_findings_deinit(struct page_findings *all);
void page_findings_add(struct page_findings *all, const struct report_input *input, bool with_host);
/* Adds nothing unless one of the recordings was diagnosed. */
void page_findings_describe(struct page_findings *all, json_t *data);
