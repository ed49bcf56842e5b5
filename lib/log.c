#include "lib/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "lib/buf.h"
#include "lib/clock.h"

#define LOG_MESSAGE_BYTES_MAX 4096

static bool silenced;

void log_silence(void)
{
    silenced = true;
}

void log_line(const char *level, const char *format, ...)
{
    CLEANUP(buf_done) struct buf line = {0};
    char message[LOG_MESSAGE_BYTES_MAX];
    va_list arguments;

    if (silenced)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    buf_printf(&line, "%s %s: ", time_format(clock_wall_ms()).text, level);
    for (const char *at = message; *at; at++) {
        if (iscntrl((unsigned char)*at))
            buf_printf(&line, "\\x%02x", (unsigned char)*at);
        else
            buf_putc(&line, *at);
    }
    buf_putc(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
}
