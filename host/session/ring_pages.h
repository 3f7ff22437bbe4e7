/* The default sizes of each CPU's perf ring. */
#pragma once

enum {
	DEFAULT_RING_PAGES = 128, /* What a user may lock without privilege. */
	LARGE_RING_PAGES = 1024, /* For exits, and for copies of stacks. */
};
