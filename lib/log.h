/* One line a message on standard error, from any thread. Control characters are escaped, so that
 * users' text cannot forge a line. Never pass a secret. */
#pragma once

#include "lib/alloc.h"

void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

/* Drops every later message. For tests that provoke faults by the thousand. */
void log_silence(void);
