/* What the user of top is looking at, and how keys change that. */
#pragma once

#include "host/tui/dashboard.h"

struct place {
	struct sheet_view view; /* Its filter is the text below. */
	GString *filter;
	size_t selected, first_shown;
};

struct navigation {
	struct dashboard *dashboard; /* Owned. NULL before the first. */
	char *vm; /* The one that is selected, or open. It stays so as the rows move. */
	bool is_open;
	enum vm_page page;
	struct place of_vms, of_pages[VM_PAGES];
	bool is_paused, shows_help, is_typing;
};

void navigation_init(struct navigation *navigation);
void navigation_deinit(struct navigation *navigation);

struct place *navigation_place(struct navigation *navigation);
/* NULL before the first dashboard, and for a VM that has ended. */
const struct sheet *navigation_sheet(const struct navigation *navigation);

/* The rows of that sheet. It also brings the selection among them. */
GPtrArray *navigation_rows(struct navigation *navigation);

/* @key is ncurses'. Returns false for the one that quits. */
bool navigation_press(struct navigation *navigation, int key, size_t rows_on_screen);

extern const char navigation_help[];
