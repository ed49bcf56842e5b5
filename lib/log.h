/* One line a message on standard error, from any thread, as text or JSON. Control characters are
 * escaped, so that users' text cannot forge a line. Never pass a secret. */
#pragma once

#include "lib/json.h"

/* The numbers are syslog's. */
enum log_level {
    LEVEL_ERROR = 3,
    LEVEL_WARNING = 4,
    LEVEL_INFO = 6,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* Takes `fields`: an object of what an operator would filter by, or NULL. */
void log_fields(enum log_level level, json_t *fields, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_info(...) log_fields(LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warning(...) log_fields(LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_error(...) log_fields(LEVEL_ERROR, NULL, __VA_ARGS__)

/* Sets a member to the start of `text`, whatever its bytes. It does nothing for NULL. */
void log_field_set(json_t *fields, const char *key, const char *text);

/* Also finds out whether standard error is the journal, which wants a priority and no time. */
void log_set_format(enum log_format format);
enum log_format log_get_format(void);

/* Gives every later line the field `job`. For a process that has one thread so far. */
void log_set_job(const char *id);

/* Drops every later message. For tests that provoke faults by the thousand. */
void log_silence(void);
