#include "lib/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/text.h"

#define LOG_MESSAGE_BYTES_MAX 4096
#define FIELD_BYTES_MAX 1024

static const char *const level_names[] = {
    [LEVEL_ERROR] = "error", [LEVEL_WARNING] = "warning", [LEVEL_INFO] = "info"};

static bool silenced;
static atomic_bool as_json;
static atomic_bool to_journal;
static char job[64];

void log_silence(void)
{
    silenced = true;
}

/* The variable is inherited, so it counts only if it names the stream that this process has. */
static bool stderr_is_journal(void)
{
    struct stat status;

    if (fstat(STDERR_FILENO, &status) < 0)
        return false;
    CLEANUP(freep)
    char *stream = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(getenv("JOURNAL_STREAM"), stream);
}

void log_set_format(enum log_format format)
{
    as_json = format == LOG_FORMAT_JSON;
    to_journal = stderr_is_journal();
}

enum log_format log_get_format(void)
{
    return as_json ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT;
}

void log_set_job(const char *id)
{
    snprintf(job, sizeof(job), "%s", id);
}

void log_field_set(json_t *fields, const char *key, const char *text)
{
    if (!text)
        return;
    CLEANUP(freep) char *start = xmemdup(text, strnlen(text, FIELD_BYTES_MAX));
    utf8_repair(start);
    json_object_set_new(fields, key, json_string(start));
}

static bool is_one_word(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("\"=\\", *at))
            return false;
    return *text != '\0';
}

static void put_text(struct buf *line, enum log_level level, const char *message, json_t *fields)
{
    const char *key;
    json_t *value;

    if (!to_journal)
        buf_printf(line, "%s ", time_format(clock_wall_ms()).text);
    buf_printf(line, "%s: ", level_names[level]);
    for (const char *at = message; *at; at++) {
        if (iscntrl((unsigned char)*at))
            buf_printf(line, "\\x%02x", (unsigned char)*at);
        else
            buf_putc(line, *at);
    }
    json_object_foreach (fields, key, value) {
        buf_printf(line, " %s=", key);
        if (json_is_string(value) && is_one_word(json_string_value(value)))
            buf_puts(line, json_string_value(value));
        else
            json_append(line, value);
    }
}

static void put_json(struct buf *line, enum log_level level, const char *message, json_t *fields)
{
    json_auto_t *object = json_pack("{ss ss ss}", "time", time_format(clock_wall_ms()).text,
                                    "level", level_names[level], "message", message);

    json_object_update_missing(object, fields);
    json_append(line, object);
}

void log_fields(enum log_level level, json_t *fields, const char *format, ...)
{
    json_auto_t *all = fields ? fields : json_object();
    CLEANUP(buf_done) struct buf line = {0};
    char message[LOG_MESSAGE_BYTES_MAX];
    va_list arguments;

    if (silenced)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    utf8_repair(message);

    if (*job)
        log_field_set(all, "job", job);
    if (to_journal)
        buf_printf(&line, "<%d>", level);
    (as_json ? put_json : put_text)(&line, level, message, all);
    buf_putc(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
}
