/* What the user of top is looking at, and how keys change that. */
#pragma once

#include "host/tui/dashboard.h"

struct viewport {
	struct sheet_view view; /* Its filter is the text below. */
	GString *filter;
	size_t selected, first_shown;
};

struct navigation {
	struct dashboard *dashboard; /* Owned. NULL before the first. */
	char *vm; /* The VM that is selected or open, by name, so that it stays selected as rows move. */
	bool is_open;
	enum vm_page page;
	struct viewport of_vms, of_pages[VM_PAGES];
	bool is_paused, shows_help, is_typing;
};

void navigation_init(struct navigation *navigation);
void navigation_deinit(struct navigation *navigation);

struct viewport *navigation_viewport(struct navigation *navigation);
/* NULL before the first dashboard, and for a VM that has ended. */
const struct sheet *navigation_sheet(const struct navigation *navigation);

/* The rows of navigation_sheet(). It also moves the selection into their range. */
GPtrArray *navigation_rows(struct navigation *navigation);

/* @key is an ncurses key code. Returns false if it is the one that quits. */
bool navigation_press(struct navigation *navigation, int key, size_t rows_on_screen);

extern const char navigation_help[];
