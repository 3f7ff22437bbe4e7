#include "host/tui/screen.h"

#include "host/base/text.h"
#include "host/tui/navigation.h"

#include <curses.h>
#include <locale.h>

/* Above the rows: the title, a line about the page, and the headings. Below: a message and the keys. */
enum {
	LINES_ABOVE = 3,
	LINES_BELOW = 2,
	ESCAPE_DELAY_MS = 50,
};

struct screen {
	SCREEN *terminal;
	struct navigation navigation;
};

struct error *screen_create(struct screen **ret)
{
	setlocale(LC_CTYPE, "");
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return error_new("this terminal is not known: set TERM, or give --stdio");
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	*ret = g_new(struct screen, 1);
	(*ret)->terminal = terminal;
	navigation_init(&(*ret)->navigation);
	return NULL;
}

void screen_destroy(struct screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	navigation_deinit(&screen->navigation);
	g_free(screen);
}

void screen_show(struct screen *screen, struct dashboard *dashboard)
{
	struct navigation *navigation = &screen->navigation;

	if (navigation->is_paused) {
		dashboard_destroy(dashboard);
		return;
	}
	dashboard_release(&navigation->dashboard);
	navigation->dashboard = dashboard;
}

static size_t rows_on_screen(void)
{
	return (size_t)MAX(LINES - LINES_ABOVE - LINES_BELOW, 1);
}

bool screen_read_keys(struct screen *screen)
{
	for (int key; (key = getch()) != ERR;) {
		if (!navigation_press(&screen->navigation, key, rows_on_screen()))
			return false;
	}
	return true;
}

static void draw_line(int line, attr_t look, const char *text)
{
	g_autofree char *fitted = text_shorten(text, (size_t)MAX(COLS, 4));

	mvaddstr(line, 0, fitted);
	mvchgat(line, 0, -1, look, 0, NULL);
}

static void draw_sheet(struct navigation *navigation, const struct sheet *sheet, const GPtrArray *rows)
{
	struct viewport *viewport = navigation_viewport(navigation);
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	g_autofree char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	viewport->first_shown =
		CLAMP(viewport->first_shown,
		      viewport->selected - MIN(viewport->selected, rows_on_screen() - 1), viewport->selected);
	for (size_t i = viewport->first_shown; i < rows->len && shown->len < rows_on_screen(); i++)
		g_ptr_array_add(shown, rows->pdata[i]);
	sheet_write(sheet, shown, &viewport->view, (size_t)COLS, out);
	fclose(out);
	char *rest = text;
	draw_line(LINES_ABOVE - 1, A_BOLD, strsep(&rest, "\n"));
	for (size_t i = 0; i < shown->len; i++)
		draw_line(LINES_ABOVE + (int)i,
			  viewport->first_shown + i == viewport->selected ? A_REVERSE : A_NORMAL,
			  strsep(&rest, "\n"));
}

static void draw_page(struct navigation *navigation)
{
	static const char *const tabs[] = { "[functions]  processes   exits   services",
					    " functions  [processes]  exits   services",
					    " functions   processes  [exits]  services",
					    " functions   processes   exits  [services]" };
	g_autoptr(GPtrArray) rows = navigation_rows(navigation);
	const struct sheet *sheet = navigation_sheet(navigation);
	g_autofree char *heading =
		navigation->is_open ? g_strdup_printf("%s:  %s", navigation->vm, tabs[navigation->page])
				    : g_strdup("");

	draw_line(1, A_NORMAL, heading);
	if (sheet)
		draw_sheet(navigation, sheet, rows);
	else if (navigation->is_open)
		draw_line(LINES_ABOVE, A_NORMAL, "This VM has ended. Esc goes back.");
}

static void draw_help(void)
{
	g_auto(GStrv) lines = g_strsplit(navigation_help, "\n", -1);

	for (int i = 0; lines[i] && i + 2 < LINES - LINES_BELOW; i++)
		draw_line(i + 2, A_NORMAL, lines[i]);
}

static char *status_line(struct navigation *navigation)
{
	g_autofree char *filter = text_printable(navigation_viewport(navigation)->filter->str);

	if (navigation->shows_help)
		return g_strdup("Any key goes back");
	if (navigation->is_typing)
		return g_strdup_printf("Filter: %s_", filter);
	return g_strdup_printf("%s%s%s%s  < > sort  / filter  Space pause  ? help  q quit",
			       *filter ? "Filter: " : "", filter, *filter ? "  " : "",
			       navigation->is_open ? "Tab page  Esc back" : "Enter open");
}

void screen_draw(struct screen *screen, const char *message)
{
	struct navigation *navigation = &screen->navigation;
	const struct dashboard *dashboard = navigation->dashboard;
	g_autofree char *title = g_strconcat(navigation->is_paused ? "PAUSED  " : "",
					     dashboard ? dashboard->title : "Looking for guests...", NULL);
	g_autofree char *status = status_line(navigation);

	erase();
	draw_line(0, A_NORMAL, title);
	if (navigation->shows_help)
		draw_help();
	else
		draw_page(navigation);
	const struct vm_pages *vm =
		dashboard && navigation->vm ? g_hash_table_lookup(dashboard->pages, navigation->vm) : NULL;
	draw_line(LINES - 2, A_NORMAL, vm && vm->waiting ? vm->waiting : message ? message : "");
	draw_line(LINES - 1, A_REVERSE, status);
	refresh();
}
