#include "proto/path.h"

#include <ctype.h>

#include "lib/location.h"
#include "lib/uri.h"
#include "proto/log_name.h"

#define URI_PUNCTUATION "-_.!~*'();/:@&=+$,%"
#define QUOTED_BYTES_MAX 300

/* With its colon; 0 if there is no scheme. */
static size_t scheme_length(struct span uri)
{
    if (uri.length == 0 || !isalpha((unsigned char)uri.data[0]))
        return 0;
    for (size_t i = 1; i < uri.length; i++) {
        char byte = uri.data[i];
        if (byte == ':')
            return i + 1;
        if (!isalnum((unsigned char)byte) && byte != '+' && byte != '-' && byte != '.')
            break;
    }
    return 0;
}

/* Decodes the byte at *at and steps over it. `%00` stays, so that a key is a string. */
static char take_decoded(struct span uri, size_t *at)
{
    const char *text = uri.data + *at;

    if (*text == '%' && uri.length - *at >= 3) {
        int high = hex_digit(text[1]);
        int low = hex_digit(text[2]);
        if (high >= 0 && low >= 0 && high + low > 0) {
            *at += 3;
            return (char)(high * 16 + low);
        }
    }
    ++*at;
    return *text;
}

/* Appends the decoded path without its empty and `.` segments. */
static void append_segments(struct buf *out, struct span path)
{
    char *start = buf_reserve(out, path.length);
    char *segment = start;
    char *end = start;

    for (size_t at = 0; at < path.length;) {
        char byte = take_decoded(path, &at);
        if (byte == '/' && (end == segment || (end == segment + 1 && *segment == '.'))) {
            end = segment;
            continue;
        }
        *end++ = byte;
        if (byte == '/')
            segment = end;
    }
    buf_commit(out, (size_t)(end - start));
}

/* Whether `uri` is its own key, as nearly all are. False is always safe. */
static bool is_plain(struct span uri)
{
    const char *end = uri.data + uri.length;

    if (uri.length == 0 || uri.data[0] == '/' || uri.data[0] == '.' ||
        memchr(uri.data, '%', uri.length) || memchr(uri.data, ':', uri.length))
        return false;
    for (const char *at = uri.data; (at = memchr(at, '/', (size_t)(end - at)));)
        if (++at == end || *at == '/' || *at == '.')
            return false;
    return true;
}

/* Writes the scheme and slashes that an absolute `uri` has or takes from the table. Returns how
 * many of its bytes that covers. */
static size_t append_root(struct buf *out, const char *table, struct span uri)
{
    size_t used = scheme_length(uri);

    if (used > 0) {
        buf_append(out, uri.data, used);
    } else if (uri.length > 1 && uri.data[1] == '/') {
        buf_append(out, table, scheme_length(span_of(table)));
    } else {
        const char *authority = strstr(table, "://");
        size_t length = authority ? (size_t)(authority - table) + strlen("://") : 0;
        buf_append(out, table, length + strcspn(table + length, "/"));
    }
    while (used < uri.length && uri.data[used] == '/')
        buf_putc(out, uri.data[used++]);
    return used;
}

struct file_key path_key(const char *table, struct span uri, struct buf *scratch)
{
    if (is_plain(uri))
        return (struct file_key){.text = uri};

    buf_truncate(scratch, 0);
    if (uri.length == 0 || (uri.data[0] != '/' && scheme_length(uri) == 0)) {
        append_segments(scratch, uri);
        return (struct file_key){.text = span_of_buf(scratch)};
    }

    CLEANUP(freep) char *location = NULL;
    struct error ignored;
    size_t used = append_root(scratch, table, uri);
    append_segments(scratch, (struct span){uri.data + used, uri.length - used});
    if (location_parse(buf_text(scratch), &location, &ignored) < 0)
        return (struct file_key){.text = uri, .foreign = true};

    const char *inside = location_relative(table, location);
    buf_truncate(scratch, 0);
    buf_puts(scratch, inside ? inside : location);
    return (struct file_key){.text = span_of_buf(scratch), .foreign = !inside};
}

static int refuse(struct span uri, const char *reason, struct error *err)
{
    return error_set(err, ERR_INVALID_COMMIT, "path '%.*s' %s",
                     (int)MIN(uri.length, QUOTED_BYTES_MAX), uri.data, reason);
}

/* URL parsers drop control characters and outer spaces, and may read `\` as `/`. */
int path_check_confined(struct span uri, struct error *err)
{
    size_t length = 0;
    size_t dots = 0;

    if (uri.length == 0 || uri.data[0] == ' ' || uri.data[0] == '\\')
        return refuse(uri, "is empty, or starts with a space or a backslash", err);
    for (size_t at = 0; at <= uri.length;) {
        if (at < uri.length && (unsigned char)uri.data[at] < ' ')
            return refuse(uri, "has a control character", err);
        char byte = '/';
        if (at < uri.length)
            byte = take_decoded(uri, &at);
        else
            at++;

        if (byte != '/' && byte != '\\') {
            length++;
            dots += byte == '.';
        } else if (length == 2 && dots == 2) {
            return refuse(uri, "has a '..' segment", err);
        } else {
            length = dots = 0;
        }
    }
    return 0;
}

/* Java's URI takes any character beyond ASCII but the controls and spaces. */
static bool is_wide_space_or_control(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] == 0xC2)
        return bytes[1] <= 0xA0;
    if (bytes[0] == 0xE2 && bytes[1] == 0x80)
        return bytes[2] <= 0x8A || bytes[2] == 0xA8 || bytes[2] == 0xA9 || bytes[2] == 0xAF;
    return text_after(text, "\u1680") || text_after(text, "\u205F") || text_after(text, "\u3000");
}

static int check_uri_syntax(struct span uri, struct error *err)
{
    size_t scheme = scheme_length(uri);

    for (const char *at = uri.data; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte < 0x80 ? !isalnum(byte) && !strchr(URI_PUNCTUATION, byte)
                        : is_wide_space_or_control(at))
            return error_set(err, ERR_INVALID_COMMIT,
                             "path '%.*s' is not a URI: write its byte %zu as %%%02X",
                             QUOTED_BYTES_MAX, uri.data, (size_t)(at - uri.data) + 1, byte);
    }
    if (scheme > 0 ? uri.data[scheme] != '/' : uri.data[strcspn(uri.data, ":/")] == ':')
        return refuse(uri, "is not a URI: write a ':' before the first '/' as %3A", err);
    return 0;
}

int path_check_writable(const char *table, const char *uri, struct error *err)
{
    struct span text = span_of(uri);

    if (text.length > PATH_BYTES_MAX)
        return error_set(err, ERR_INVALID_COMMIT, "a path has at most %d bytes, not %zu",
                         PATH_BYTES_MAX, text.length);
    if (path_check_confined(text, err) < 0 || check_uri_syntax(text, err) < 0)
        return -1;

    const char *rest = uri + scheme_length(text);
    if (rest == uri && text_after(uri, "//"))
        return refuse(text, "names a host without a scheme", err);
    rest += strspn(rest, "/");
    CLEANUP(freep) char *decoded = uri_decode(rest, strlen(rest));
    if (!decoded || !utf8_valid(decoded, strlen(decoded)))
        return refuse(text, "is not a URI: it has an invalid escape; write a '%' as %25", err);
    for (const char *at = decoded; *at; at++)
        if (iscntrl((unsigned char)*at))
            return refuse(text, "has a control character, which delta-rs cannot read", err);
    if (path_has_segment(decoded, "") || path_has_segment(decoded, "."))
        return refuse(text, "has an empty or '.' segment", err);
    if (path_has_segment(decoded, LOG_FOLDER))
        return refuse(text, "is inside " LOG_FOLDER, err);

    CLEANUP(buf_done) struct buf scratch = {0};
    if (path_key(table, text, &scratch).text.length == 0)
        return refuse(text, "is the table itself", err);
    return 0;
}

void foreign_paths_note(struct foreign_paths *paths, struct file_key key)
{
    if (!key.foreign)
        return;
    CLEANUP(freep) char *text = xmemdup(key.text.data, key.text.length);

    if (!map_put(&paths->seen, text, paths))
        text_list_add(&paths->list, TAKE(text));
}

struct text_list foreign_paths_take(struct foreign_paths *paths)
{
    struct text_list list = paths->list;

    paths->list = (struct text_list){0};
    return list;
}

void foreign_paths_done(struct foreign_paths *paths)
{
    text_list_done(&paths->list);
    map_done(&paths->seen);
}
