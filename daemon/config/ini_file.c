/* inih splits keys from values. It is fed one line at a time, which tells us the line of each.
 * Three things are done here instead: section titles, because inih does not report an empty
 * section; comments after a value, because it knows no quotes; and line ends. */
#include "daemon/config/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "lib/text.h"

#define BLANKS " \t"

/* What comes along when text is copied from a web page, and cannot be seen in an editor. */
static const struct {
    const char *bytes;
    const char *name;
} lookalikes[] = {
    {"\u00A0", "a no-break space"},
    {"\u200B", "a zero-width space"},
    {"\u201C", "a curly quote"},
    {"\u2018", "a curly quote"},
    {BYTE_ORDER_MARK, "a byte order mark"},
};

struct inih_options {
    bool multiline;
    bool inline_comments;
    bool no_value;
    bool use_stack;
    int max_line;
    int initial_alloc;
};

static struct inih_options swap_inih_options(struct inih_options wanted)
{
    struct inih_options before = {ini_allow_multiline, ini_allow_inline_comments,
                                  ini_allow_no_value,  ini_use_stack,
                                  ini_max_line,        ini_initial_alloc};

    ini_allow_multiline = wanted.multiline;
    ini_allow_inline_comments = wanted.inline_comments;
    ini_allow_no_value = wanted.no_value;
    ini_use_stack = wanted.use_stack;
    ini_max_line = wanted.max_line;
    ini_initial_alloc = wanted.initial_alloc;
    return before;
}

static int keep_pair(void *context, UNUSED const char *section, const char *key, const char *value)
{
    struct ini_entry *entry = context;

    entry->key = xstrdup(key);
    entry->value = xstrdup(value);
    return 1;
}

static bool split_pair(const char *line, struct ini_entry *entry)
{
    /* inih wants room for a line end and a terminator. */
    int room = (int)strlen(line) + 3;
    struct inih_options before =
        swap_inih_options((struct inih_options){.max_line = room, .initial_alloc = room});
    int result = ini_parse_string(line, keep_pair, entry);

    swap_inih_options(before);
    return result == 0 && entry->key && *entry->key;
}

static bool is_comment_mark(char character)
{
    return character == ';' || character == '#';
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, BLANKS);
    return *text == '\0' || is_comment_mark(*text);
}

int ini_check_characters(const char *text, struct error *err)
{
    if (!utf8_valid(text, strlen(text)))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "this line is not UTF-8; save the file as such");
    for (size_t i = 0; i < ARRAY_LEN(lookalikes); i++)
        if (strstr(text, lookalikes[i].bytes))
            return error_set(err, ERR_INVALID_ARGUMENT, "this line has %s; type it again",
                             lookalikes[i].name);
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return error_set(err, ERR_INVALID_ARGUMENT, "this line has a control character");
    return 0;
}

static int strip_quotes(struct ini_entry *entry, struct error *err)
{
    char *value = entry->value;
    char *close = strchr(value + 1, *value);

    if (!close)
        return error_set(err, ERR_INVALID_ARGUMENT, "the value's quote is not closed");
    if (!is_blank_or_comment(close + 1))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "text follows the closing quote; quote the whole value, with the kind of "
                         "quote that it does not contain");
    entry->maybe_cut = close[1] != '\0' && close[strlen(close) - 1] == *value;
    *close = '\0';
    memmove(value, value + 1, (size_t)(close - value));
    return 0;
}

static void strip_comment(struct ini_entry *entry)
{
    for (char *at = entry->value; *at; at++) {
        if (is_comment_mark(*at) && (at == entry->value || isblank((unsigned char)at[-1]))) {
            *at = '\0';
            text_trim(entry->value);
            entry->maybe_cut = true;
            return;
        }
    }
}

static int add_entry(struct ini_file *file, const char *text, unsigned line, struct error *err)
{
    if (file->count == 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "expected a section first, such as [server]");

    struct ini_section *section = &file->sections[file->count - 1];
    section->entries =
        array_grow(section->entries, section->count, &section->capacity, sizeof(*section->entries));
    struct ini_entry *entry = &section->entries[section->count++];
    *entry = (struct ini_entry){.line = line};

    if (!split_pair(text, entry))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "expected 'key = value'; a value cannot go on over several lines");
    if (*entry->value != '"' && *entry->value != '\'')
        strip_comment(entry);
    else if (strip_quotes(entry, err) < 0)
        return -1;
    return ini_check_characters(entry->key, err) < 0 ? -1 : ini_check_characters(entry->value, err);
}

static int add_section(struct ini_file *file, char *text, unsigned line, struct error *err)
{
    char *close = strchr(text, ']');

    if (!close || !is_blank_or_comment(close + 1))
        return error_set(err, ERR_INVALID_ARGUMENT, "expected [section] alone on its line");
    *close = '\0';
    char *title = text_trim(text + 1);
    if (strlen(title) > INI_TITLE_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "a section's title has at most %d characters; choose a shorter name",
                         INI_TITLE_BYTES_MAX);
    if (ini_check_characters(title, err) < 0)
        return -1;

    size_t kind_length = strcspn(title, BLANKS);
    char *name = text_trim(title + kind_length);
    size_t name_length = strlen(name);
    bool quoted = name_length > 2 && name[0] == '"' && name[name_length - 1] == '"';

    file->sections =
        array_grow(file->sections, file->count, &file->capacity, sizeof(*file->sections));
    file->sections[file->count++] = (struct ini_section){
        .line = line,
        .kind = xmemdup(title, kind_length),
        .name = *name ? xmemdup(name + quoted, name_length - 2 * (size_t)quoted) : NULL,
    };
    return 0;
}

/* Reads to the end rather than by size, so that a pipe works too. */
int ini_read_text(const char *path, struct buf *text, struct error *err)
{
    const size_t step = 64 * KIB;
    FILE *stream = fopen(path, "re");

    if (!stream)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s", strerror(errno));
    while (!feof(stream) && !ferror(stream) && text->length <= INI_FILE_BYTES_MAX)
        buf_commit(text, fread(buf_reserve(text, step), 1, step, stream));
    int failure = ferror(stream) ? errno : 0;
    fclose(stream);

    if (failure != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s", strerror(failure));
    if (text->length > INI_FILE_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "it is larger than %zu MiB",
                         INI_FILE_BYTES_MAX / MIB);
    if (strlen(buf_text(text)) != text->length)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "it has NUL bytes, as UTF-16 does; save it as UTF-8");
    return 0;
}

int ini_file_read(struct ini_file *file, const char *path, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};

    file->path = path;
    if (ini_read_text(path, &text, err) < 0)
        return error_wrap(err, "cannot read %s", path);

    const char *at = text_after(buf_text(&text), BYTE_ORDER_MARK);
    if (!at)
        at = buf_text(&text);
    for (unsigned number = 1; *at; number++) {
        size_t length = strcspn(at, "\r\n");
        CLEANUP(freep) char *copy = xmemdup(at, length);
        char *line = text_trim(copy);

        at += length;
        at += *at == '\r';
        at += *at == '\n';
        if (is_blank_or_comment(line))
            continue;
        if ((*line == '[' ? add_section(file, line, number, err)
                          : add_entry(file, line, number, err)) < 0)
            return ini_file_blame(file, number, err);
    }
    return 0;
}

void ini_file_done(struct ini_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        struct ini_section *section = &file->sections[i];
        for (size_t j = 0; j < section->count; j++) {
            free(section->entries[j].key);
            free(section->entries[j].value);
        }
        free(section->entries);
        free(section->kind);
        free(section->name);
    }
    free(file->sections);
    *file = (struct ini_file){0};
}
