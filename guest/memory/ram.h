/* A guest's RAM by guest-physical address, over a source that can read its hypervisor's memory. */
#pragma once

#include "guest/capture/capture.h"
#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	GUEST_PAGE = 4096, /* The smallest. Larger ones are read in parts of this size. */
	SMALLEST_EXTRA_BLOCK = 128 << 20, /* Below it lie video memory and malloc's arenas. */
	MAX_RAM_READ = 2 << 20,
	KEPT_PAGES = 48,
	HINTED_PAGES = 24,
};

struct ram_slot {
	uint64_t gpa, hva, size;
};

enum ram_state {
	RAM_WHOLE,
	RAM_PARTLY_ABSENT, /* Some of its pages are not resident. */
	RAM_UNREADABLE,
	RAM_FORBIDDEN,
};

struct ram_source {
	/* Appends a struct ram_slot for each of KVM's that is RAM. It fails with ENOTSUP if KVM cannot be
	 * asked. */
	struct error *(*list_slots)(void *context, GArray *slots);
	/* Appends a struct ram_slot with no gpa for each map that could be RAM, the highest first. */
	struct error *(*list_blocks)(void *context, GArray *blocks);
	/* At most MAX_RAM_READ bytes. What cannot be read is left as it is in @buffer. */
	enum ram_state (*read)(void *context, uint64_t hva, void *buffer, size_t size);
	void *context;
	/* @size bytes from each, at most MAX_RAM_READ in all, at the cost of one read. It may be NULL. */
	void (*read_many)(void *context, const uint64_t *hvas, size_t count, size_t size, void *buffer);
	/* Asks KVM now. It may be NULL. */
	struct vcpu_paging (*read_paging)(void *context);
};

struct guest_ram {
	struct ram_source source;
	GArray *slots; /* The layout in use. */
	char *why_guessed; /* NULL if those are KVM's own. */
	GArray *blocks; /* What a layout is guessed from. */
	bool may_be_stale; /* The next read outside all slots asks KVM again, and clears this. */
	uint64_t bytes_read;
	bool met_absent_page, met_refusal;

	bool keeps_pages;
	bool went_beyond_hints; /* A page was fetched after those of guest_ram_keep_hinted(). */
	uint64_t kept_reads, hinted_read;
	struct kept_page {
		uint64_t hva, last_read; /* Both 0 while it is unused. */
		enum ram_state state;
		uint8_t bytes[GUEST_PAGE];
	} kept[KEPT_PAGES];
};

struct error *guest_ram_create(struct ram_source source, struct guest_ram **ret);
void guest_ram_destroy(struct guest_ram *ram);
DEFINE_RELEASE(guest_ram)

/* Whether one of @blocks has all of that range. */
bool ram_blocks_hold(const GArray *blocks, uint64_t hva, uint64_t size);

/* Takes up the memory that was plugged in or taken out. A layout that is guessed stays. */
void guest_ram_refresh(struct guest_ram *ram);
/* Drops each slot that holds none of @gpas (uint64_t). */
void guest_ram_keep_slots(struct guest_ram *ram, const GArray *gpas);

/*
 * Each read is a round trip to the recorder. While @keeps, a small read fetches its whole page and later ones
 * may be served from that, so reading the same place twice does not show whether the guest has changed it.
 */
void guest_ram_keep_pages(struct guest_ram *ram, bool keeps);

/* The pages that some reads have needed, and are likely to need when they are made again. */
struct page_hints {
	size_t count;
	uint64_t hvas[HINTED_PAGES];
};

/* Bytes that would show it if other pages had changed, as they were just before and just after those were
 * read. */
struct witness {
	uint64_t gpa;
	size_t size;
	void *before, *after;
};

/* Starts keeping pages, and fetches those of @hints and both copies of @witness in one round trip. */
void guest_ram_keep_hinted(struct guest_ram *ram, const struct page_hints *hints,
			   const struct witness *witness);
/* Fetches in one round trip those of these pages that are not kept yet. */
void guest_ram_keep_many(struct guest_ram *ram, const uint64_t *gpas, size_t count);
/* The kept pages that have been read since. */
struct page_hints guest_ram_hints(const struct guest_ram *ram);

/* Returns false if any part is outside RAM or not resident. Such parts read as zeros. */
bool guest_ram_read(struct guest_ram *ram, uint64_t gpa, void *buffer, size_t size);
/* Reads @size bytes at each of @gpas in one round trip, and never from kept pages. What cannot be read is
 * zeros. */
void guest_ram_read_many(struct guest_ram *ram, const uint64_t *gpas, size_t count, size_t size,
			 void *buffer);
