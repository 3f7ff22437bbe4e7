/* The kinds of NOTE_QUOTA payload. Each starts with its kind as a u32; docs/format.md has the rest. */
#pragma once

/* These numbers are stored in recordings. */
enum quota_note {
	QUOTA_NOTE_CGROUP = 1,
	QUOTA_NOTE_THREAD = 2,
	QUOTA_NOTE_COUNTERS = 3,
};
