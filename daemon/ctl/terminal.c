#include "daemon/ctl/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/ctl/output.h"

#define ERASE_LINE "\r\033[K"
#define COLUMNS_DEFAULT 80
#define BAR_COLUMNS 20

static bool line_shown;
static char interrupt_note[2 * ERROR_MESSAGE_BYTES_MAX];

bool terminal_redraws(void)
{
    return isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

static size_t terminal_columns(void)
{
    struct winsize size = {0};

    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                           : COLUMNS_DEFAULT;
}

void terminal_show(const char *text)
{
    CLEANUP(buf_done) struct buf line = {0};
    size_t columns = terminal_columns();
    size_t width = 0;

    /* A line that wraps cannot be erased. */
    for (size_t step = 0; *text; text += step) {
        size_t before = line.length;
        step = (size_t)MAX(mblen(text, MB_CUR_MAX), 1);
        width += escape_text(&line, text, step);
        if (width >= columns) {
            buf_truncate(&line, before);
            break;
        }
    }
    fprintf(stderr, ERASE_LINE "%s", buf_text(&line));
    line_shown = true;
}

void terminal_show_bar(int64_t done, int64_t total, const char *text)
{
    int percent = (int)(100 * (double)MIN(MAX(done, 0), total) / (double)total);
    char bar[BAR_COLUMNS + 1] = "";

    memset(bar, '-', BAR_COLUMNS);
    memset(bar, '#', (size_t)percent * BAR_COLUMNS / 100);
    CLEANUP(freep) char *line = xasprintf("[%s] %3d%% %s", bar, percent, text);
    terminal_show(line);
}

void terminal_erase(void)
{
    if (line_shown)
        fputs(ERASE_LINE, stderr);
    line_shown = false;
}

/* Dying of the signal tells a shell to stop its script too. */
static void interrupted(int number)
{
    UNUSED ssize_t written = write(STDERR_FILENO, interrupt_note, strlen(interrupt_note));

    signal(number, SIG_DFL);
    raise(number);
}

void terminal_note_on_interrupt(const char *note)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    CLEANUP(buf_done) struct buf shown = {0};
    struct sigaction action = {.sa_handler = note ? interrupted : SIG_DFL};
    struct sigaction before;
    sigset_t mask;

    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        sigaddset(&action.sa_mask, numbers[i]);
    sigprocmask(SIG_BLOCK, &action.sa_mask, &mask);
    if (note) {
        escape_text(&shown, note, strlen(note));
        snprintf(interrupt_note, sizeof(interrupt_note), "%sdeltactl: %s\n",
                 terminal_redraws() ? ERASE_LINE : "", buf_text(&shown));
    }
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}
