/* memherd top: the terminal and its keys. */
#include "memherd/cli/cli.h"
#include "terminal.h"
#include "top_screen.h"

#include <curses.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REFRESH_MSEC 1000
#define PIPE_COLUMNS 160
#define ALL_THE_WAY 1000000

static bool has_unicode(void)
{
    return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

static void choose_looks(chtype *looks)
{
    static const short colours[MH_STYLES] = {
        [MH_STYLE_HOT] = COLOR_RED,
        [MH_STYLE_COLD] = COLOR_CYAN,
        [MH_STYLE_ALERT] = COLOR_YELLOW,
    };
    looks[MH_STYLE_HEADING] = A_REVERSE;
    looks[MH_STYLE_CHOSEN] = A_BOLD | A_UNDERLINE;
    looks[MH_STYLE_FAINT] = A_DIM;
    looks[MH_STYLE_ALERT] = A_BOLD;
    if (!mh_terminal_has_colour() || !has_colors() || start_color() == ERR)
        return;
    short background = use_default_colors() == ERR ? COLOR_BLACK : -1;
    for (int style = 0; style < MH_STYLES; style++)
        if (colours[style] && init_pair((short)style, colours[style], background) != ERR)
            looks[style] |= (chtype)COLOR_PAIR(style);
}

static void show(struct mh_top_view *view, const chtype *looks)
{
    MH_AUTO(mh_published_clear) struct mh_published published;
    mh_published_read(&published);
    MH_AUTO(mh_canvas_clear) struct mh_canvas canvas = { .columns = COLS, .has_unicode = has_unicode() };
    mh_top_draw(&published, view, LINES, &canvas);
    erase();
    MH_EACH(span, canvas.spans) {
        attrset((int)looks[span->style]);
        mvaddstr(span->row, span->column, span->text);
    }
    refresh();
}

/* Returns whether to go on. */
static bool obey(struct mh_top_view *view, int key)
{
    const struct {
        int keys[2];
        int steps;
    } moves[] = {
        { { KEY_DOWN, 'j' }, 1 },           { { KEY_UP, 'k' }, -1 },
        { { KEY_NPAGE, ' ' }, view->page }, { { KEY_PPAGE, 'b' }, -view->page },
        { { KEY_END, 'G' }, ALL_THE_WAY },  { { KEY_HOME, 'g' }, -ALL_THE_WAY },
    };
    for (size_t i = 0; i < MH_COUNT(moves); i++)
        if (key == moves[i].keys[0] || key == moves[i].keys[1])
            view->steps = moves[i].steps;
    if (key == 's')
        view->order = (view->order + 1) % MH_TOP_ORDERS;
    /* A terminal that has hung up gives no keys, at once and for ever. */
    return key != 'q' && key != 'Q' && isatty(STDIN_FILENO);
}

static int print_once(void)
{
    MH_AUTO(mh_published_clear) struct mh_published published;
    if (mh_published_read(&published) == 0) {
        int columns = mh_terminal_columns();
        MH_AUTO(mh_canvas_clear)
        struct mh_canvas canvas = { .columns = columns ? columns : PIPE_COLUMNS,
                                    .has_unicode = has_unicode() };
        mh_top_draw(&published, &(struct mh_top_view){ 0 }, 0, &canvas);
        mh_canvas_print(&canvas);
    }
    return mh_published_verdict(&published);
}

int mh_cli_top(int argc, char **argv)
{
    if (!mh_cli_takes_only(argc, argv, 0))
        return MH_EXIT_USAGE;
    const char *type = getenv("TERM");
    bool is_live = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && type && strcmp(type, "dumb") != 0;
    SCREEN *screen = is_live ? newterm(NULL, stdout, stdin) : NULL;
    if (!screen)
        return print_once();

    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    timeout(REFRESH_MSEC);
    chtype looks[MH_STYLES] = { 0 };
    choose_looks(looks);
    struct mh_top_view view = { 0 };
    do
        show(&view, looks);
    while (obey(&view, getch()));
    endwin();
    delscreen(screen);
    return MH_EXIT_OK;
}
