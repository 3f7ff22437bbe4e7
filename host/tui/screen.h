/* top on a terminal, with ncurses. */
#pragma once

#include "host/tui/dashboard.h"

struct screen;

struct error *screen_create(struct screen **ret);
void screen_destroy(struct screen *screen); /* Gives the terminal back. */
DEFINE_RELEASE(screen)

/* Takes @dashboard over. During a pause it is dropped. */
void screen_show(struct screen *screen, struct dashboard *dashboard);

/* Acts on the keys that have come, without waiting. Returns false if the user quits. */
bool screen_read_keys(struct screen *screen);

/* @message is printable, or NULL. */
void screen_draw(struct screen *screen, const char *message);
