/* What deltactl prints. Names, paths and properties are users' text, so nothing in them may reach a
 * terminal as a control character. */
#pragma once

#include "lib/json.h"
#include "lib/text.h"

/* Appends `length` bytes, with those that are not printable as `\xNN` or `\uNNNN`. Returns how many
 * columns they take. It needs a UTF-8 locale. */
size_t escape_text(struct buf *out, const char *text, size_t length);

/* These return text that the caller frees. An absent or null value is "-". */
char *show_value(const json_t *value);
char *show_size(const json_t *bytes);
char *show_time(const json_t *epoch_ms);
/* The `timestamp` of a reply about a version, marked if it is only the time of the log's file. */
char *show_version_time(const json_t *version);
/* An array as `a, b`; an object as `k=v, l=w`. */
char *show_list(const json_t *values);
/* Such as "1 file" or "3 files". */
char *show_count(const json_t *count, const char *noun);

void print_json(const json_t *value);
void print_json_line(const json_t *value);
/* Fails if anything printed so far could not be written. */
int flush_output(struct error *err);

/* Aligned columns. Cells are added row by row. */
struct grid {
    size_t columns;
    unsigned right_aligned; /* a BIT() for each such column */
    struct text_list cells;
};

/* `titles` ends with NULL. A title that starts with '>' marks a column of numbers. */
struct grid grid_with_titles(const char *const *titles);
/* Takes ownership of `cell`. */
void grid_add(struct grid *grid, char *cell);
/* A row of a grid with two columns. Takes ownership of `value`. */
void grid_add_pair(struct grid *grid, const char *label, char *value);
void grid_print(const struct grid *grid);
void grid_done(struct grid *grid);
