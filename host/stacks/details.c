#include "host/stacks/details.h"

#include "host/stacks/attributed.h"

static const uint64_t nothing[DETAIL_COUNT] = {
	[DETAIL_DATA_SITE] = NO_SITE, [DETAIL_TARGET_SITE] = NO_SITE
};

void details_init(struct details *details, struct sites *sites)
{
	*details = (struct details){ .sites = sites };
	intern_init(&details->table, DETAIL_COUNT, 0);
	intern_add(&details->table, nothing);
}

void details_deinit(struct details *details)
{
	intern_deinit(&details->table);
}

uint32_t details_add_site(struct details *details, const struct record *sample, struct thread *thread,
			  uint64_t address, enum site_kind kind)
{
	struct site_key key;
	uint32_t site;

	sites_locate_modeless(details->sites, thread, sample_space(sample), address, kind, &key);
	sites_add(details->sites, &key, 1, &site);
	return site;
}

uint32_t details_add(struct details *details, const struct record *sample, struct thread *thread,
		     const struct branch *branch)
{
	const struct sample_extras *extras = record_extras(sample);
	bool has_data = details->wanted & DETAIL(DETAIL_DATA_SITE) && sample->sample.address;
	uint64_t row[DETAIL_COUNT] = {
		[DETAIL_CGROUP] = extras->cgroup,
		[DETAIL_DATA_SITE] = has_data ? details_add_site(details, sample, thread,
								 sample->sample.address, SITE_DATA)
					      : NO_SITE,
		[DETAIL_PHYSICAL_ADDRESS] = extras->physical_address,
		[DETAIL_PAGE_SIZE] = extras->data_page_size,
		[DETAIL_DATA_SOURCE] = extras->data_source,
		[DETAIL_WEIGHT] = extras->weight,
		[DETAIL_TIME_BIN] = time_bin_of(&details->bins, sample->time_ns),
		[DETAIL_TARGET_SITE] = NO_SITE,
	};

	if (branch) {
		row[DETAIL_TARGET_SITE] = details_add_site(details, sample, thread, branch->to, SITE_EXACT);
		row[DETAIL_PREDICTION] = branch->mispredicted ? PREDICTION_WRONG
					 : branch->predicted  ? PREDICTION_RIGHT
							      : PREDICTION_UNKNOWN;
		row[DETAIL_CYCLES] = branch->cycles;
	}
	for (unsigned detail = 0; detail < DETAIL_COUNT; detail++)
		row[detail] = details->wanted & DETAIL(detail) ? row[detail] : nothing[detail];
	return intern_add(&details->table, row);
}
