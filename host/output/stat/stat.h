/* The outputs of `kvmprof stat report`. Write errors are left in the stream, for the caller to check. */
#pragma once

#include "host/analysis/exit_table.h"
#include "host/output/report/formats.h"

struct stat_report {
	const char *title; /* Printable. */
	struct pipeline *pipeline;
	const struct exit_profile *profile;
	const struct filter *filter;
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

/* The parts of the text. */
void stat_write_vcpus(const struct stat_report *report, FILE *out);
void stat_write_listed(const struct stat_report *report, FILE *out);
void stat_write_tree(const struct stat_report *report, FILE *out);

/* What went wrong in the guest, in words, or NULL. The caller frees it. */
char *fault_describe(const struct fault *fault);
