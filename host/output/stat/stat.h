/* The outputs of `kvmprof stat report`. Write errors are left in the stream, for the caller to check. */
#pragma once

#include "host/analysis/exits/exit_table.h"
#include "host/output/report/formats.h"
#include "host/output/stat/verdict_text.h"

#include <jansson.h>

struct stat_report {
	const char *title; /* Printable. */
	struct pipeline *pipeline;
	const struct exit_profile *profile;
	const struct filter *filter;
	const GArray *verdicts; /* Or NULL. */
	struct key_list keys;
	bool keys_are_given;
	enum exit_ranking ranking;
	enum device device; /* Accesses to it are counted instead of exits. */
	enum tree_order tree;
	uint64_t elapsed_ns, lost;
	size_t columns;
	double percent_limit;
	bool all_unresolved;
};

void stat_text(const struct stat_report *report, FILE *out);
void stat_csv(const struct stat_report *report, FILE *out);
void stat_json(const struct stat_report *report, FILE *out);
void stat_folded(const struct stat_report *report, FILE *out);

/* For a recording that has verdicts, and no exits. */
void stat_text_verdicts(const struct stat_report *report, FILE *out);
void stat_json_verdicts(const struct stat_report *report, FILE *out);

json_t *stat_describe_disks(const struct stat_report *report);

/* The parts of the text. */
void stat_write_vcpus(const struct stat_report *report, FILE *out);
void stat_write_disks(const struct stat_report *report, FILE *out);
void stat_write_listed(const struct stat_report *report, FILE *out);
void stat_write_tree(const struct stat_report *report, FILE *out);
