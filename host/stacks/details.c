#include "host/stacks/details.h"

#include "host/perfdata/guest_waits.h"
#include "host/stacks/attributed.h"

static const uint64_t nothing[DETAIL_COUNT] = {
	[DETAIL_DATA_LOCATION] = NO_LOCATION, [DETAIL_TARGET_LOCATION] = NO_LOCATION
};

void details_init(struct details *details, struct locations *locations)
{
	*details = (struct details){ .locations = locations };
	intern_init(&details->table, DETAIL_COUNT, 0);
	intern_add(&details->table, nothing);
}

void details_deinit(struct details *details)
{
	intern_deinit(&details->table);
}

uint32_t details_add_location(struct details *details, const struct record *sample, struct thread *thread,
			      uint64_t address, enum location_kind kind)
{
	struct location_key key;
	uint32_t location;

	locations_find_modeless(details->locations, thread, sample_space(sample), address, kind, &key);
	locations_add(details->locations, &key, 1, &location);
	return location;
}

uint32_t details_add(struct details *details, const struct record *sample, struct thread *thread,
		     const struct branch *branch)
{
	const struct sample_extras *extras = record_extras(sample);
	bool has_data = details->wanted & DETAIL(DETAIL_DATA_LOCATION) && sample->sample.address &&
			!event_has_waits(sample->event);
	uint64_t row[DETAIL_COUNT] = {
		[DETAIL_CGROUP] = extras->cgroup,
		[DETAIL_DATA_LOCATION] = has_data
						 ? details_add_location(details, sample, thread,
									sample->sample.address, LOCATION_DATA)
						 : NO_LOCATION,
		[DETAIL_PHYSICAL_ADDRESS] = extras->physical_address,
		[DETAIL_PAGE_SIZE] = extras->data_page_size,
		[DETAIL_DATA_SOURCE] = extras->data_source,
		[DETAIL_WEIGHT] = extras->weight,
		[DETAIL_WAIT] =
			event_has_waits(sample->event) ? wait_details_unpack(sample->sample.address).kind : 0,
		[DETAIL_TARGET_LOCATION] = NO_LOCATION,
	};

	if (branch) {
		row[DETAIL_TARGET_LOCATION] =
			details_add_location(details, sample, thread, branch->to, LOCATION_EXACT);
		row[DETAIL_PREDICTION] = branch->mispredicted ? PREDICTION_WRONG
					 : branch->predicted  ? PREDICTION_RIGHT
							      : PREDICTION_UNKNOWN;
		row[DETAIL_CYCLES] = branch->cycles;
	}
	for (unsigned detail = 0; detail < DETAIL_COUNT; detail++)
		row[detail] = details->wanted & DETAIL(detail) ? row[detail] : nothing[detail];
	if (memcmp(row, intern_row(&details->table, details->last), sizeof(row)) != 0)
		details->last = intern_add(&details->table, row);
	return details->last;
}
