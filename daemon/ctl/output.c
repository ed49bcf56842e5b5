#include "daemon/ctl/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "lib/clock.h"

#define COLUMN_GAP 2

/* These count as printable, but reorder the text around them. */
static bool is_direction_control(wchar_t character)
{
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t escape_text(struct buf *out, const char *text, size_t length)
{
    size_t width = 0;

    for (size_t at = 0, step = 0; at < length; at += step) {
        mbstate_t state = {0};
        wchar_t character = 0;
        size_t before = out->length;

        step = mbrtowc(&character, text + at, length - at, &state);
        bool decoded = step > 0 && step <= length - at;
        if (decoded && iswprint((wint_t)character) && !is_direction_control(character)) {
            buf_append(out, text + at, step);
            width += (size_t)MAX(wcwidth(character), 0);
            continue;
        }
        if (decoded && step > 1) {
            buf_printf(out, "\\u%04x", (unsigned)character);
        } else {
            buf_printf(out, "\\x%02x", (unsigned char)text[at]);
            step = 1;
        }
        width += out->length - before;
    }
    return width;
}

static void append_value(struct buf *out, const json_t *value)
{
    if (!value || json_is_null(value))
        buf_putc(out, '-');
    else if (json_is_string(value))
        escape_text(out, json_string_value(value), json_string_length(value));
    else if (json_is_real(value))
        buf_printf(out, "%.15g", json_real_value(value));
    else
        json_append(out, value);
}

char *show_value(const json_t *value)
{
    struct buf text = {0};

    append_value(&text, value);
    return buf_take(&text);
}

char *show_size(const json_t *bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = json_number_value(bytes);
    size_t unit = 0;

    if (!json_is_integer(bytes))
        return show_value(bytes);
    for (; amount >= 1024; unit++)
        amount /= 1024;
    return xasprintf("%.*f %s", unit > 0, amount, units[unit]);
}

char *show_time(const json_t *epoch_ms)
{
    if (!json_is_integer(epoch_ms))
        return show_value(epoch_ms);
    return xstrdup(time_format(json_integer_value(epoch_ms)).text);
}

char *show_version_time(const json_t *version)
{
    CLEANUP(freep) char *time = show_time(json_object_get(version, "timestamp"));
    bool of_file = text_equal(json_get_text(version, "timestamp_source"), "file");

    return xasprintf("%s%s", time, of_file ? " (file)" : "");
}

char *show_list(const json_t *values)
{
    struct buf text = {0};
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;

    json_array_foreach (values, index, value) {
        buf_puts(&text, index > 0 ? ", " : "");
        append_value(&text, value);
    }
    json_object_foreach ((json_t *)values, key, value) {
        buf_printf(&text, "%s%s=", text.length > 0 ? ", " : "", key);
        append_value(&text, value);
    }
    if (text.length == 0)
        buf_putc(&text, '-');
    return buf_take(&text);
}

char *show_count(const json_t *count, const char *noun)
{
    CLEANUP(freep) char *number = show_value(count);

    return xasprintf("%s %s%s", number, noun, json_integer_value(count) == 1 ? "" : "s");
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}

void print_json_line(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
}

int flush_output(struct error *err)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set(err, ERR_INTERNAL, "cannot write the output: %s", strerror(errno));
    return 0;
}

struct grid grid_with_titles(const char *const *titles)
{
    struct grid grid = {0};

    for (; *titles; titles++, grid.columns++) {
        bool numbers = **titles == '>';
        grid.right_aligned |= numbers ? BIT(grid.columns) : 0;
        grid_add(&grid, xstrdup(*titles + numbers));
    }
    return grid;
}

void grid_add(struct grid *grid, char *cell)
{
    text_list_add(&grid->cells, cell);
}

void grid_add_pair(struct grid *grid, const char *label, char *value)
{
    grid_add(grid, xstrdup(label));
    grid_add(grid, value);
}

/* Leaves the cell in `shown`, and returns its width. */
static size_t render(struct buf *shown, const char *cell)
{
    buf_truncate(shown, 0);
    return escape_text(shown, cell, strlen(cell));
}

void grid_print(const struct grid *grid)
{
    CLEANUP(freep) size_t *widths = xcalloc(grid->columns, sizeof(*widths));
    CLEANUP(buf_done) struct buf shown = {0};

    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t width = render(&shown, grid->cells.items[i]);
        widths[i % grid->columns] = MAX(widths[i % grid->columns], width);
    }
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t column = i % grid->columns;
        int slack = (int)(widths[column] - render(&shown, grid->cells.items[i]));
        int before = grid->right_aligned & BIT(column) ? slack : 0;

        printf("%*s%s", before, "", buf_text(&shown));
        if (column + 1 < grid->columns)
            printf("%*s", slack - before + COLUMN_GAP, "");
        else
            putchar('\n');
    }
}

void grid_done(struct grid *grid)
{
    text_list_done(&grid->cells);
}
