/* What standard error shows while a command waits: a line that is redrawn in place, and a note for
 * the user who interrupts it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether standard error is a terminal that can redraw a line. */
bool terminal_redraws(void);
/* Replaces the line with `text`, escaped and cut to the terminal's width. */
void terminal_show(const char *text);
/* The same, after a bar. `total` is above 0. */
void terminal_show_bar(int64_t done, int64_t total, const char *text);
void terminal_erase(void);

/* From now on SIGINT and SIGTERM print `note`, escaped, and then end the process as usual. NULL
 * withdraws it. */
void terminal_note_on_interrupt(const char *note);
