/* The payloads of NOTE_QUOTA, which each start with a u32 of these. docs/format.md has their layout. */
#pragma once

/* These numbers are stored in recordings. */
enum quota_note {
	QUOTA_NOTE_CGROUP = 1,
	QUOTA_NOTE_THREAD = 2,
	QUOTA_NOTE_COUNTERS = 3,
};
