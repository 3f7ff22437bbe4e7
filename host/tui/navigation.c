#include "host/tui/navigation.h"

#include <curses.h>

enum {
	ESCAPE = 27,
	DELETE = 127,
	LONGEST_FILTER = 64,
};

const char navigation_help[] = "Up Down PgUp PgDn Home End   move\n"
			       "Enter                        open the VM\n"
			       "f  p  e  s  Tab              its functions, processes, exits or services\n"
			       "Esc                          clear the filter, or go back\n"
			       "<  >  r                      sort by another column; reverse\n"
			       "/                            filter the rows by a text\n"
			       "Space                        pause, or go on\n"
			       "?  q                         this help; quit\n"
			       "\n"
			       "Guest    the vCPUs ran the guest's code\n"
			       "KVM      the host's kernel handled their exits\n"
			       "Hyperv   the hypervisor's process did\n"
			       "Poll     the guest was idle, and KVM spun in the hope of a quick wake-up\n"
			       "Halted   the guest was idle\n"
			       "Stop     their hypervisor had paused them, or was not running them\n"
			       "Wait     they could have run, but their host CPU was busy\n"
			       "Throt    their cgroup had used up its quota\n"
			       "CPU%, Time%   of one CPU\n";

void navigation_init(struct navigation *navigation)
{
	*navigation = (struct navigation){ .of_vms = { { GUEST_COLUMN }, g_string_new(NULL) } };
	for (int page = 0; page < VM_PAGES; page++)
		navigation->of_pages[page].filter = g_string_new(NULL);
}

void navigation_deinit(struct navigation *navigation)
{
	dashboard_release(&navigation->dashboard);
	g_free(navigation->vm);
	g_string_free(navigation->of_vms.filter, TRUE);
	for (int page = 0; page < VM_PAGES; page++)
		g_string_free(navigation->of_pages[page].filter, TRUE);
}

struct viewport *navigation_viewport(struct navigation *navigation)
{
	return navigation->is_open ? &navigation->of_pages[navigation->page] : &navigation->of_vms;
}

const struct sheet *navigation_sheet(const struct navigation *navigation)
{
	if (!navigation->dashboard || !navigation->is_open)
		return navigation->dashboard ? &navigation->dashboard->vms : NULL;
	const struct vm_pages *vm = g_hash_table_lookup(navigation->dashboard->pages, navigation->vm);
	return vm ? &vm->pages[navigation->page] : NULL;
}

static const char *name_in(const GPtrArray *rows, size_t index)
{
	return ((const struct sheet_cell *)rows->pdata[index])->text;
}

GPtrArray *navigation_rows(struct navigation *navigation)
{
	const struct sheet *sheet = navigation_sheet(navigation);
	struct viewport *viewport = navigation_viewport(navigation);

	if (!sheet)
		return g_ptr_array_new();
	viewport->view.filter = viewport->filter->len ? viewport->filter->str : NULL;
	viewport->view.sort_column = MIN(viewport->view.sort_column, sheet->column_count - 1);
	GPtrArray *rows = sheet_select(sheet, &viewport->view);
	for (size_t i = 0; !navigation->is_open && i < rows->len; i++)
		viewport->selected = g_strcmp0(name_in(rows, i), navigation->vm) ? viewport->selected : i;
	viewport->selected = MIN(viewport->selected, MAX(rows->len, 1) - 1);
	if (!navigation->is_open) {
		g_free(navigation->vm);
		navigation->vm = rows->len ? g_strdup(name_in(rows, viewport->selected)) : NULL;
	}
	return rows;
}

static void type(struct navigation *navigation, int key)
{
	GString *filter = navigation_viewport(navigation)->filter;

	if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);
		g_string_truncate(filter, last ? (size_t)(last - filter->str) : 0);
	} else if (key == ESCAPE) {
		g_string_truncate(filter, 0);
	} else if (key >= ' ' && key < KEY_MIN && filter->len < LONGEST_FILTER) {
		g_string_append_c(filter, (char)key);
	}
	navigation->is_typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
}

static void step(struct navigation *navigation, ptrdiff_t rows)
{
	struct viewport *viewport = navigation_viewport(navigation);

	viewport->selected = (size_t)MAX((ptrdiff_t)viewport->selected + rows, 0);
	if (!navigation->is_open)
		g_clear_pointer(&navigation->vm, g_free);
}

static void open_page(struct navigation *navigation, enum vm_page page)
{
	navigation->is_open = navigation->vm;
	navigation->page = page;
}

static void go_back(struct navigation *navigation)
{
	GString *filter = navigation_viewport(navigation)->filter;

	navigation->is_open &= filter->len > 0;
	g_string_truncate(filter, 0);
}

static void sort_by_next(struct navigation *navigation, bool leftwards)
{
	const struct sheet *sheet = navigation_sheet(navigation);
	struct sheet_view *view = &navigation_viewport(navigation)->view;

	if (sheet)
		*view = (struct sheet_view){ (view->sort_column + (leftwards ? sheet->column_count - 1 : 1)) %
					     sheet->column_count };
}

static void command(struct navigation *navigation, int key, ptrdiff_t screenful)
{
	const struct {
		int key;
		ptrdiff_t rows;
	} moves[] = { { KEY_UP, -1 },
		      { 'k', -1 },
		      { KEY_DOWN, 1 },
		      { 'j', 1 },
		      { KEY_PPAGE, -screenful },
		      { KEY_NPAGE, screenful },
		      { KEY_HOME, INT32_MIN },
		      { KEY_END, INT32_MAX } };
	static const char page_keys[VM_PAGES] = {
		[PAGE_FUNCTIONS] = 'f', [PAGE_PROCESSES] = 'p', [PAGE_EXITS] = 'e', [PAGE_SERVICES] = 's'
	};
	const char *page_key = key == (char)key ? memchr(page_keys, key, VM_PAGES) : NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
		if (key == moves[i].key)
			step(navigation, moves[i].rows);
	}
	if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
		open_page(navigation, navigation->page);
	else if (page_key)
		open_page(navigation, (enum vm_page)(page_key - page_keys));
	else if (key == '\t')
		open_page(navigation, (navigation->page + navigation->is_open) % VM_PAGES);
	else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
		go_back(navigation);
	else if (key == '<' || key == '>')
		sort_by_next(navigation, key == '<');
	navigation_viewport(navigation)->view.reversed ^= key == 'r';
	navigation->is_paused ^= key == ' ';
	navigation->is_typing = key == '/';
	navigation->shows_help = key == '?' || key == 'h';
}

bool navigation_press(struct navigation *navigation, int key, size_t rows_on_screen)
{
	if (key == KEY_RESIZE)
		return true;
	if (navigation->is_typing)
		type(navigation, key);
	else if (navigation->shows_help)
		navigation->shows_help = false;
	else if (key == 'q')
		return false;
	else
		command(navigation, key, (ptrdiff_t)rows_on_screen);
	g_ptr_array_unref(navigation_rows(navigation));
	return true;
}
